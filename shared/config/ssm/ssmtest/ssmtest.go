// Package ssmtest is a stand-in for the calls that the vault and make deploy make to SSM.
package ssmtest

import (
	"encoding/json"
	"net/http"
	"path"
	"strings"
	"sync"
)

// Parameter is one stored parameter.
type Parameter struct{ Type, Value string }

// Server is an http.Handler that speaks SSM's protocol.
type Server struct {
	mu         sync.Mutex
	parameters map[string]Parameter
}

// New returns a server with no parameters.
func New() *Server { return &Server{parameters: map[string]Parameter{}} }

// Set stores a plain parameter, or with an empty value removes it.
func (s *Server) Set(name, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parameters[name] = Parameter{Type: "String", Value: value}
	if value == "" {
		delete(s.parameters, name)
	}
}

// Get returns a parameter, or the zero one.
func (s *Server) Get(name string) Parameter {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.parameters[name]
}

// Before answers the requests that are for SSM, and gives the others to next.
func (s *Server) Before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("X-Amz-Target"), "AmazonSSM.") {
			s.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Parameter
		Name, Path                string
		Overwrite, WithDecryption bool
	}
	var out struct {
		Error      string                  `json:"__type,omitempty"`
		Parameter  Parameter               `json:",omitzero"`
		Parameters []struct{ Name string } `json:",omitempty"`
	}
	malformed := json.NewDecoder(r.Body).Decode(&in) != nil
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, exists := s.parameters[in.Name]
	switch call := strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AmazonSSM."); {
	case malformed || call == "PutParameter" && in.Value == "":
		out.Error = "ValidationException"
	case call == "PutParameter" && exists && !in.Overwrite:
		out.Error = "ParameterAlreadyExists"
	case call == "PutParameter":
		s.parameters[in.Name] = in.Parameter
	case call == "GetParametersByPath":
		for name := range s.parameters {
			if path.Dir(name) == path.Clean(in.Path) {
				out.Parameters = append(out.Parameters, struct{ Name string }{name})
			}
		}
	case call != "GetParameter" && call != "DeleteParameter":
		out.Error = "UnknownOperationException"
	case !exists:
		out.Error = "ParameterNotFound"
	case call == "DeleteParameter":
		delete(s.parameters, in.Name)
	case stored.Type == "SecureString" && !in.WithDecryption:
		out.Parameter = Parameter{stored.Type, "ciphertext"}
	default:
		out.Parameter = stored
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	if out.Error != "" {
		w.WriteHeader(http.StatusBadRequest)
	}
	_ = json.NewEncoder(w).Encode(out) // the client reports a failed write
}
