package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/routes"
)

// openAPI is /v1/openapi.json, as a program would read it.
type openAPI struct {
	Paths map[string]map[string]struct {
		RequestBody openAPIBody
		Responses   map[string]openAPIBody
	}
	Components struct{ Schemas map[string]*jsonschema.Schema }
}

type openAPIBody struct {
	Content map[string]struct{ Schema *jsonschema.Schema }
}

// check returns why data does not fit a body's description.
func (d openAPI) check(body openAPIBody, data []byte) error {
	schema := body.Content["application/json"].Schema
	if schema == nil {
		return fmt.Errorf("nothing describes %s", data)
	}
	if name, isRef := strings.CutPrefix(schema.Ref, "#/components/schemas/"); isRef {
		schema = d.Components.Schemas[name]
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return err
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	return resolved.Validate(value)
}

func (d openAPI) checkAnswer(method, path string, answer client.Answer) error {
	responses := d.Paths[path][strings.ToLower(method)].Responses
	body, listed := responses[fmt.Sprint(answer.Status)]
	if !listed {
		body = responses["default"]
	}
	return d.check(body, answer.Body)
}

func (s *site) openAPI() (d openAPI) {
	s.Check(json.Unmarshal(s.caller(routeRow{method: "GET", path: "/v1/openapi.json"}, "https")().Body, &d))
	return d
}

// docs/routes.md has every route: see TestDocsListEveryRoute.
func TestOpenAPIDescribesEveryRouteThatAnswersAStrangerWithJSON(t *testing.T) {
	s := newSite(t)
	d, described := s.openAPI(), 0
	for _, row := range documentedRoutes(t) {
		answer := s.caller(row, "https")()
		if answer.Header.Get("Content-Type") != "application/json" || row.path == "/v1/pass" { // a pass is binary
			continue
		}
		described++
		if err := d.checkAnswer(row.method, row.path, answer); err != nil {
			t.Errorf("%s %s, answered %d: %v", row.method, row.path, answer.Status, err)
		}
	}
	if described != len(routes.Endpoints()) {
		t.Errorf("%d routes answer with JSON, and %d are described", described, len(routes.Endpoints()))
	}
	list := s.caller(routeRow{method: "GET", path: "/v1/servers"}, "https")()
	for _, wrong := range [][2]string{{`"players":0`, `"players":"0"`}, {`"teams"`, `"squads"`}} {
		changed := client.Answer{Status: 200, Body: []byte(strings.Replace(string(list.Body), wrong[0], wrong[1], 1))}
		if d.checkAnswer("GET", "/v1/servers", changed) == nil {
			t.Errorf("a list with %s fits", wrong[1])
		}
	}
}

func TestRequestsWithCredentialsAndTheirAnswersFitOpenAPI(t *testing.T) {
	peer := protocol.GenerateKey()
	s := newSite(t, "PROBE=on", "PEERS=https://peer.test "+peer.Public().String())
	d, operator, ctx := s.openAPI(), s.Approved(0), t.Context()
	game := operator.Game("main")
	// Discord defines its own formats, so the description allows any object.
	tried := map[string]bool{"POST /discord/interactions": true}
	send := func(key protocol.SecretKey, method, path string, body any) []byte {
		t.Helper()
		var data []byte
		if body != nil {
			data, _ = json.Marshal(body)
			s.Check(d.check(d.Paths[path][strings.ToLower(method)].RequestBody, data))
		}
		c := s.Client(key)
		r, err := c.SignedRequest(ctx, method, strings.Replace(path, "{id}", string(game.ID()), 1), data)
		s.Check(err)
		if strings.HasPrefix(path, "/v1/probes/") {
			r.Header.Set("Authorization", "Bearer "+s.Settings.Probing.Key)
		}
		answer, err := c.Do(r)
		s.Check(err)
		s.Check(answer.Err())
		if err := d.checkAnswer(method, path, answer); err != nil {
			t.Errorf("%s %s, answered %d: %v", method, path, answer.Status, err)
		}
		tried[method+" "+path] = true
		return answer.Body
	}
	send(operator.Key, http.MethodPut, "/v1/servers/{id}", game.Next())
	var lease protocol.Lease
	s.Check(json.Unmarshal(send(peer, http.MethodPost, "/v1/probes/acquire", protocol.LeaseRequest{Worker: "far"}), &lease))
	send(peer, http.MethodPost, "/v1/probes/submit", protocol.Submission{Worker: "far", Token: lease.Token,
		Results: []protocol.LeasedResult{{Server: game.ID(), Result: protocol.RoundFailed}}})
	send(operator.Key, http.MethodGet, "/v1/me", nil)
	send(operator.Key, http.MethodPost, "/v1/keys", map[string]any{"public_key": protocol.GenerateKey().Public()})
	send(operator.Key, http.MethodDelete, "/v1/servers/{id}", nil)
	send(peer, http.MethodGet, "/v1/publishers", nil)
	for _, e := range routes.Endpoints() {
		if e.Needs != "" && !tried[e.Method+" "+e.Path] {
			t.Errorf("%s %s is not among %v", e.Method, e.Path, slices.Sorted(maps.Keys(tried)))
		}
	}
}

func TestTheEdgeForwardsEveryQueryKeyThatOpenAPINames(t *testing.T) {
	var paths []routes.Path
	for _, f := range routes.All() {
		paths = append(paths, f.Paths...)
	}
	slices.SortFunc(paths, routes.Precedence)
	for _, e := range routes.Endpoints() {
		cache := paths[slices.IndexFunc(paths, func(p routes.Path) bool { return p.Matches(e.Path) })].Cache
		for _, p := range e.Query {
			if cache != nil && !slices.Contains(cache.Query, p.Name) {
				t.Errorf("the edge drops %s from %s", p.Name, e.Path)
			}
		}
	}
}
