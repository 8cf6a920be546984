package load

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/tests/blackbox"
)

// bareRole makes the test binary a bare net/http server, which serve is compared with. Each has its own process.
const bareRole = "LOAD_BARE_ROLE"

// bareConfig is what a bare server answers with, and the keys that it verifies by.
type bareConfig struct {
	Header http.Header
	Body   []byte
	Master protocol.KeyID
	Keys   map[protocol.KeyID]protocol.PublicKey
}

func startBare(b *testing.B, role string, cfg bareConfig) (url string) {
	dir := b.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "config.json"), must(json.Marshal(cfg)), 0o600); err != nil {
		b.Fatal(err)
	}
	return blackbox.Start(b, dir, []string{bareRole + "=" + role}, must(os.Executable())).Await(`(http://\S+)\n`)
}

func serveBare(role string) {
	var cfg bareConfig
	if err := json.Unmarshal(must(os.ReadFile("config.json")), &cfg); err != nil {
		panic(err)
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Printf("http://%s\n", listener.Addr())
	panic(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if role == "verify" && !cfg.verifies(r) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		maps.Copy(w.Header(), cfg.Header)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(cfg.Body)))
		_, _ = w.Write(cfg.Body)
	})))
}

// verifies checks a publish's two signatures, and nothing else.
func (cfg bareConfig) verifies(r *http.Request) bool {
	body, header := must(io.ReadAll(r.Body)), must(protocol.ParseAuthorization(r.Header.Get("Authorization")))
	var publish struct{ Listing []byte }
	if json.Unmarshal(body, &publish) != nil {
		return false
	}
	signed := len(publish.Listing) - 64
	request := protocol.Request{Master: cfg.Master, Method: r.Method, Path: r.URL.Path, Body: body}
	return request.Verify(cfg.Keys[header.Key], header) == nil &&
		protocol.PublicKey(publish.Listing[14:46]).Verify(append([]byte("hceu-lobby-1"), publish.Listing[:signed]...),
			publish.Listing[signed:])
}
