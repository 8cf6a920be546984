package load

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/tests/blackbox"
)

// bareRole makes the test binary a bare net/http server, which serve is compared with. Each has its own process.
const bareRole = "LOAD_BARE_ROLE"

// bareConfig is what a bare server answers with, and the keys that it verifies by.
type bareConfig struct {
	Body   []byte
	TLS    *certificate
	Master protocol.KeyID
	Keys   map[protocol.KeyID]protocol.PublicKey
}

func startBare(b *testing.B, role string, cfg bareConfig) bare {
	dir := b.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "config.json"), must(json.Marshal(cfg)), 0o600); err != nil {
		b.Fatal(err)
	}
	p := blackbox.Start(b, dir, []string{bareRole + "=" + role}, must(os.Executable()))
	return bare{p, p.Await(`(https?://\S+)\n`)}
}

// bare is a running bare server.
type bare struct {
	*blackbox.Process
	url string
}

// shareOfBare runs a load of count requests on serve and on a bare server, by turns.
// It returns serve's rate as a share of the other's, and stops the bare server.
func (f *fleet) shareOfBare(other bare, count int, load func(url string) time.Duration) float64 {
	defer other.Stop()
	before, otherBefore, sent := cpuTime(f.serve), cpuTime(other.Process), time.Duration(0)
	rates := compare(count, func() time.Duration {
		sent += time.Duration(count)
		return load(f.URL)
	}, func() time.Duration { return load(other.url) })
	f.b.Logf("%.0f a second, at %v of CPU each; bare, %.0f at %v", rates[0], (cpuTime(f.serve)-before)/sent,
		rates[1], (cpuTime(other.Process)-otherBefore)/sent)
	return rates[0] / rates[1]
}

// getAgainstBare is shareOfBare for a GET, against a server that only writes the body that serve answers with.
func (f *fleet) getAgainstBare(r *http.Request, count int) float64 {
	answer, request := must(f.games[0].Client.Do(r)), rawRequest(r)
	if answer.Status != http.StatusOK {
		f.b.Fatalf("%s: %d", r.URL, answer.Status)
	}
	cfg := bareConfig{Body: answer.Body}
	if r.URL.Scheme == "https" {
		cfg.TLS = loopbackCertificate()
	}
	return f.shareOfBare(startBare(f.b, "write", cfg), count, func(url string) time.Duration {
		return sendAll(f.b, url, count, func(int) []byte { return request })
	})
}

func serveBare(role string) {
	var cfg bareConfig
	if err := json.Unmarshal(must(os.ReadFile("config.json")), &cfg); err != nil {
		panic(err)
	}
	scheme, listener := "http", must(net.Listen("tcp", "127.0.0.1:0"))
	if cfg.TLS != nil {
		pair := must(tls.X509KeyPair(cfg.TLS.Chain, cfg.TLS.Key))
		scheme, listener = "https", tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}})
	}
	fmt.Printf("%s://%s\n", scheme, listener.Addr())
	panic(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if role == "verify" && !cfg.verifies(r) {
			w.WriteHeader(http.StatusUnauthorized)
		}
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
