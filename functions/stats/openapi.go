package stats

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"reflect"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/api"
)

// document is the part of OpenAPI 3.1 that the master uses.
type document struct {
	OpenAPI string `json:"openapi"`
	Info    struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	} `json:"info"`
	Servers    []server                        `json:"servers"`
	Paths      map[string]map[string]operation `json:"paths"` // by path, then method
	Components struct {
		Schemas         map[string]*jsonschema.Schema        `json:"schemas"`
		SecuritySchemes map[routes.Credential]securityScheme `json:"securitySchemes"`
	} `json:"components"`
}

type server struct {
	URL string `json:"url"`
}

type operation struct {
	Summary     string                           `json:"summary"`
	Security    []map[routes.Credential][]string `json:"security,omitempty"`
	Parameters  []parameter                      `json:"parameters,omitempty"`
	RequestBody *body                            `json:"requestBody,omitempty"`
	Responses   map[string]body                  `json:"responses"`
}

type parameter struct {
	Name        string             `json:"name"`
	In          string             `json:"in"`
	Description string             `json:"description,omitempty"`
	Required    bool               `json:"required,omitempty"`
	Schema      *jsonschema.Schema `json:"schema"`
}

type body struct {
	Description string             `json:"description"`
	Required    bool               `json:"required,omitempty"`
	Content     map[string]content `json:"content"`
}

type content struct {
	Schema *jsonschema.Schema `json:"schema"`
}

type securityScheme struct {
	Type        string `json:"type"`
	Description string `json:"description"`
	Scheme      string `json:"scheme,omitempty"`
	In          string `json:"in,omitempty"`
	Name        string `json:"name,omitempty"`
}

var securitySchemes = map[routes.Credential]securityScheme{
	routes.Signature: {Type: "apiKey", In: "header", Name: "Authorization",
		Description: "An OpenCE-Ed25519 signature of the request, as the master protocol defines it."},
	routes.ProberToken: {Type: "http", Scheme: "bearer", Description: "The master's MASTER_PROBER_KEY."},
	routes.DiscordSignature: {Type: "apiKey", In: "header", Name: "X-Signature-Ed25519",
		Description: "Discord's signature, with X-Signature-Timestamp."},
}

// textTypes are encoded as strings, which their Go types don't show.
var textTypes = map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[[]byte]():             {Type: "string", ContentEncoding: "base64"},
	reflect.TypeFor[protocol.PublicKey](): {Type: "string", Pattern: "^ed25519:[0-9a-f]{64}$"},
	reflect.TypeFor[netip.Addr]():         {Type: "string", Description: "An IP address."},
	reflect.TypeFor[netip.AddrPort]():     {Type: "string", Description: "An IP address and a port."},
}

// describe returns the description of every JSON route of a master whose routes lie beneath basePath.
func describe(name, basePath string) (*api.Body, error) {
	d := document{OpenAPI: "3.1.0", Servers: []server{{cmp.Or(basePath, "/")}}, Paths: map[string]map[string]operation{}}
	d.Info.Title, d.Info.Version = name, master.Version
	d.Components.Schemas, d.Components.SecuritySchemes = map[string]*jsonschema.Schema{}, securitySchemes
	for _, e := range routes.Endpoints() {
		op, err := d.operationOf(e)
		if err != nil {
			return nil, fmt.Errorf("describing %s %s: %w", e.Method, e.Path, err)
		}
		if d.Paths[e.Path] == nil {
			d.Paths[e.Path] = map[string]operation{}
		}
		d.Paths[e.Path][strings.ToLower(e.Method)] = op
	}
	data, err := protocol.Marshal(d)
	return api.NewBody(api.JSON, data), err
}

func (d *document) operationOf(e routes.Endpoint) (op operation, err error) {
	op = operation{Summary: e.Summary, Parameters: parametersOf(e), Responses: map[string]body{}}
	if e.Needs != "" {
		op.Security = []map[routes.Credential][]string{{e.Needs: {}}}
	}
	if e.Request != nil {
		schema, err := schemaOf(e.Request)
		if err != nil {
			return op, err
		}
		schema.Required, schema.AdditionalProperties = e.Required, nil // the master ignores fields that it doesn't know
		op.RequestBody = &body{Description: "The request.", Required: true, Content: map[string]content{api.JSON: {schema}}}
	}
	statuses := e.Statuses
	if statuses == nil {
		statuses = []int{http.StatusOK}
	}
	for _, status := range statuses {
		op.Responses[strconv.Itoa(status)], err = d.answer(http.StatusText(status), e.Answer)
		if err != nil {
			return op, err
		}
	}
	op.Responses["default"], err = d.answer("A refusal, or a fault of the master's.", reflect.TypeFor[protocol.ErrorBody]())
	return op, err
}

// answer describes an answer. A type with a name goes among the components, under that name.
func (d *document) answer(description string, of reflect.Type) (body, error) {
	schema, err := schemaOf(of)
	if of.Name() != "" {
		d.Components.Schemas[of.Name()], schema = schema, &jsonschema.Schema{Ref: "#/components/schemas/" + of.Name()}
	}
	return body{Description: description, Content: map[string]content{api.JSON: {schema}}}, err
}

func schemaOf(t reflect.Type) (*jsonschema.Schema, error) {
	return jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: textTypes})
}

func parametersOf(e routes.Endpoint) (all []parameter) {
	if strings.HasSuffix(e.Path, "/{id}") {
		all = append(all, parameter{Name: "id", In: "path", Required: true, Schema: &jsonschema.Schema{Type: "string"}})
	}
	for _, p := range e.Query {
		schema := &jsonschema.Schema{Type: "string"}
		if p.IsNumber {
			schema.Type = "integer"
		}
		for _, value := range p.Values {
			schema.Enum = append(schema.Enum, value)
		}
		all = append(all, parameter{Name: p.Name, In: "query", Description: p.Help, Schema: schema})
	}
	return all
}
