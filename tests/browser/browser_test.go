//go:build full

package browser_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/browser"
)

func TestMain(m *testing.M) { blackbox.Main(m) }

func TestTheHarnessReportsEverySortOfConsoleError(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'")
		switch r.URL.Path {
		case "/":
			w.WriteHeader(http.StatusConflict)
			_, _ = io.WriteString(w,
				`<!doctype html><p style="color:red"><img src="/missing"><script src="/script"></script>`)
		case "/script":
			_, _ = io.WriteString(w, `console.error("said"); throw new Error("thrown")`)
		case "/missing":
			http.NotFound(w, r)
		}
	}))
	defer site.Close()
	b := browser.Start(t)
	if status := b.Open(site.URL); status != http.StatusConflict {
		t.Errorf("the page's status is %d", status)
	}
	var reported string
	for _, want := range []string{"Content Security Policy", "/missing", "said", "thrown"} {
		blackbox.Eventually(t, "the harness reports "+want, func() bool {
			reported += strings.Join(b.ConsoleErrors(), "\n")
			return strings.Contains(reported, want)
		})
	}
	if strings.Contains(reported, "status of 409") {
		t.Errorf("the page's own status counted as an error: %s", reported)
	}
}
