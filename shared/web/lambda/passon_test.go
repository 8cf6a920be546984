package lambda_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/opence-serverless/master/functions/list"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/lambda"
)

func TestOneServerIsSignedThoughPublishHasNoKey(t *testing.T) {
	if slices.Contains(routes.Publish.Secrets, config.Key) {
		t.Fatal("the publish function may read the master's key")
	}
	m := mastertest.New(t, "PROBE=off", "LIST_RATE=2")
	m.Serve(routes.Publish, publish.New)
	game := m.Approved(0).Game("main")
	_, err := game.Publish(t.Context())
	m.Check(err)

	secrets, calls := lambda.OriginSecrets{secret}, 0
	lister := lambda.New(m.Master, routes.List, list.New(m.Master), secrets)
	call := func(ctx context.Context, payload []byte) ([]byte, error) {
		calls++
		var event lambda.Event
		m.Check(json.Unmarshal(payload, &event))
		answer, err := lister.Invoke(ctx, event)
		m.Check(err)
		return json.Marshal(answer)
	}
	parts := m.Parts
	parts.Secret, parts.RateSecret = nil, secret
	keyless := master.New(parts)
	handler := lambda.PassGetsOn(keyless, publish.New(keyless).Handler, secrets, call)
	publisher := lambda.New(keyless, routes.Publish, master.Function{Handler: handler}, secrets)
	get := func(tag string) client.Answer {
		var event lambda.Event
		event.RawPath, event.RequestContext.HTTP.Method = "/v1/servers/"+string(game.ID()), http.MethodGet
		event.Headers = map[string]string{lambda.OriginHeader: secret, lambda.AddressHeader: "8.8.4.4:1", "if-none-match": tag}
		out, err := publisher.Invoke(t.Context(), event)
		m.Check(err)
		answer := client.Answer{Status: out.StatusCode, Header: http.Header{}}
		for name, value := range out.Headers {
			answer.Header.Set(name, value)
		}
		answer.Body, err = base64.StdEncoding.DecodeString(out.Body)
		m.Check(err)
		return answer
	}
	first := get("")
	m.Check(game.Client.Verify(first))
	again, tooMany := get(first.Header.Get("ETag")), get("")
	if again.Status != http.StatusNotModified || tooMany.Status != http.StatusTooManyRequests || calls != 2 {
		t.Errorf("got %d and then %d, from %d calls of the list", again.Status, tooMany.Status, calls)
	}
}
