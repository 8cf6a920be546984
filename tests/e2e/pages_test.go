package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opence-serverless/master/tests/blackbox"
)

func fetchPage(t *testing.T, url string) string {
	t.Helper()
	answer, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	page, err := io.ReadAll(answer.Body)
	if err != nil || answer.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", url, answer.Status, err)
	}
	return string(page)
}

func TestAnOperatorEditsTheTermsOfARunningMaster(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		m := blackbox.New(t, backend)
		m.Serve()
		save := func(text string) {
			if err := os.WriteFile(filepath.Join(m.Dir, "terms.md"), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		standard := m.Must("show-page", "terms")
		edited := standard + "\n## Règles\n\n-\tNo\u00a0camping.\n"
		save(strings.ReplaceAll(edited, "\n", "\r\n"))
		m.Find(`^/terms now has your wording\n$`, "set-page", "terms", "terms.md")
		m.Find(`^/terms already has your wording\n$`, "set-page", "terms", "terms.md")

		save("\xff\xfeT\x00")
		result := m.Run("set-page", "terms", "terms.md")
		if result.Code != 1 || !strings.Contains(result.Stderr, "UTF-8") {
			t.Errorf("a UTF-16 file: %+v", result)
		}
		result = m.Run("set-page", "about", "terms.md")
		if result.Code != 2 || !strings.Contains(result.Stderr, "privacy") {
			t.Errorf("an unknown page: %+v", result)
		}
		if shown := m.Must("show-page", "terms"); shown != edited {
			t.Errorf("show-page prints %q, want %q", shown, edited)
		}
		if page := fetchPage(t, m.URL+"/terms"); !strings.Contains(page, `<h2 id="règles">Règles</h2>`) {
			t.Errorf("the page lacks the new wording: %s", page)
		}

		m.Find(`^/terms now has the standard wording\n$`, "reset-page", "terms")
		page := fetchPage(t, m.URL+"/terms")
		if strings.Contains(page, "Règles") || m.Must("show-page", "terms") != standard {
			t.Errorf("the standard wording is not back: %s", page)
		}
		if page := fetchPage(t, m.URL); !strings.Contains(page, m.Line().String()) {
			t.Errorf("the list lacks the line %s: %s", m.Line(), page)
		}
	})
}
