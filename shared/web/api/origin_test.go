package api_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
)

func TestABareProxyAtAPublicAddressIsNotTakenForItsCaller(t *testing.T) {
	for minor, want := range []protocol.Origin{protocol.FromProxy, protocol.FromPublic} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://master.test/healthz", nil)
		r.RemoteAddr, r.ProtoMinor = "9.9.9.9:40000", minor
		if got := api.FromSocket(r, nil).Origin(); got != want {
			t.Errorf("by HTTP/1.%d the request is from %q, want %q", minor, got, want)
		}
	}
}
