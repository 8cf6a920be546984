package edge

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-lambda-go/events"
)

// maxPayload is the most that Lambda carries, each way.
const maxPayload = 6 << 20

// FunctionURL is a buffered function URL with no authentication, as an http.Handler.
type FunctionURL struct {
	Domain string
	Invoke func(ctx context.Context, event []byte) ([]byte, error)
}

func (f FunctionURL) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Host != f.Domain {
		http.Error(w, `{"Message":null}`, http.StatusForbidden)
		return
	}
	event, err := eventOf(r)
	if err != nil || len(event) > maxPayload {
		http.Error(w, `{"Message":"Request too long"}`, http.StatusRequestEntityTooLarge)
		return
	}
	payload, err := f.Invoke(r.Context(), event)
	var answer events.LambdaFunctionURLResponse
	if err == nil {
		err = json.Unmarshal(payload, &answer)
	}
	body := []byte(answer.Body)
	if err == nil && answer.IsBase64Encoded {
		body, err = base64.StdEncoding.DecodeString(answer.Body)
	}
	if err != nil || answer.StatusCode == 0 || len(payload) > maxPayload {
		http.Error(w, "Internal Server Error", http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	for name, value := range answer.Headers {
		w.Header().Set(name, value)
	}
	for _, cookie := range answer.Cookies {
		w.Header().Add("Set-Cookie", cookie)
	}
	w.WriteHeader(answer.StatusCode)
	_, _ = w.Write(body) // the caller may have gone
}

// edgeAddress is the source that a function sees. Nothing is ever sent to it.
const edgeAddress = "192.0.2.1"

func eventOf(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxPayload))
	if err != nil {
		return nil, err
	}
	event := events.LambdaFunctionURLRequest{
		Version: "2.0", RawPath: r.URL.EscapedPath(), RawQueryString: r.URL.RawQuery,
		Body: string(body), Headers: map[string]string{},
	}
	event.RequestContext.DomainName, event.RequestContext.TimeEpoch = r.Host, time.Now().UnixMilli()
	event.RequestContext.HTTP = events.LambdaFunctionURLRequestContextHTTPDescription{
		Method: r.Method, Path: r.URL.Path, Protocol: "HTTP/1.1", SourceIP: edgeAddress, UserAgent: r.UserAgent(),
	}
	for name, values := range r.Header {
		event.Headers[strings.ToLower(name)] = strings.Join(values, ",")
	}
	// The hop from CloudFront is HTTPS, whatever the viewer used.
	event.Headers["host"], event.Headers["x-forwarded-proto"] = r.Host, "https"
	if cookies := event.Headers["cookie"]; cookies != "" {
		event.Cookies = strings.Split(cookies, "; ")
		delete(event.Headers, "cookie")
	}
	kind := r.Header.Get("Content-Type")
	if len(body) > 0 && !strings.HasPrefix(kind, "text/") && !strings.HasPrefix(kind, "application/json") {
		event.Body, event.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), true
	}
	return json.Marshal(event)
}
