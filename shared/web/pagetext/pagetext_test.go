package pagetext_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/pagetext"
)

func TestEachChangeIsAuditedAndARepeatIsNot(t *testing.T) {
	m := mastertest.New(t)
	texts := pagetext.New(m.Store, m.Now)
	// The same text, as two editors save it.
	for i, file := range []string{"\ufeff\r\n# Rules\r\n\r\nBe kind.\r\n\r\n", "# Rules\n\nBe kind."} {
		if changed, err := texts.Set(t.Context(), mastertest.Admin, pagetext.Terms, []byte(file), false); err != nil ||
			changed != (i == 0) {
			t.Fatalf("set %d: changed %t, %v", i, changed, err)
		}
	}
	for i := range 2 {
		if changed, err := texts.Reset(t.Context(), mastertest.Admin, pagetext.Terms); err != nil || changed != (i == 0) {
			t.Fatalf("reset %d: changed %t, %v", i, changed, err)
		}
	}
	for action, detail := range map[string]string{"set-page": "18 bytes", "reset-page": ""} {
		entries, err := audit.Search(t.Context(), m.Store, audit.Filter{Text: action})
		entries = slices.DeleteFunc(entries, func(e audit.Entry) bool { return e.Action != action })
		if err != nil || len(entries) != 1 || entries[0].Actor != mastertest.Admin ||
			entries[0].Subject != "terms" || entries[0].Detail != detail {
			t.Errorf("%q: got %v, %v", action, entries, err)
		}
	}
}

func TestABadFileIsRefusedByCauseAndTheOldTextStays(t *testing.T) {
	m := mastertest.New(t)
	texts := pagetext.New(m.Store, m.Now)
	largest := strings.Repeat("a", pagetext.MaxBytes-1) + "\n"
	_, err := texts.Set(t.Context(), mastertest.Admin, pagetext.Terms, []byte(largest), false)
	m.Check(err)
	for file, cause := range map[string]string{
		largest + "a": "over 64 KiB", "\r\n\t\n": "empty", "\xff\xfeH\x00i\x00": "UTF-8", "caf\xe9": "UTF-8",
		"\x1b[2J":                           "UTF-8",
		"![logo](https://other.test/a.png)": "image",
	} {
		if _, err := texts.Set(t.Context(), mastertest.Admin, pagetext.Terms, []byte(file), false); err == nil ||
			!strings.Contains(err.Error(), cause) {
			t.Errorf("%.20q: got %v, want %q", file, err, cause)
		}
	}
	if text, err := texts.Get(t.Context(), pagetext.Terms); err != nil || text.Markdown != largest {
		t.Errorf("the text is now %.20q, %v", text.Markdown, err)
	}
	_, err = texts.Set(t.Context(), mastertest.Admin, "about", []byte("a"), false)
	m.Want(protocol.CodeSchema, err)
}

func TestMarkdownIsRenderedAndHTMLStaysText(t *testing.T) {
	for markdown, want := range map[string]string{
		"# Title":                    `<h2 id="title">Title</h2>`,
		"## Vos *données* (2)":       `<h2 id="vos-données-2">`,
		"## A\n## A 1\n## A":         `<h2 id="a-2">`,
		"## Main":                    `<h2 id="main-1">`,
		"## ?":                       `<h2 id="section">`,
		"- **one**":                  "<li><strong>one</strong></li>",
		"See https://master.test/a.": `<a href="https://master.test/a">`,
		"<script>alert(1)</script>":  "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>",
		"Write to <your name> today": "Write to &lt;your name&gt; today",
		"[a](javascript:alert(1))":   `<a href="">a</a>`,
		"| a |\n| --: |\n| b |\n":    "<td>b</td>",
	} {
		if got, err := (pagetext.Text{Markdown: markdown}).HTML(); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("%q: got %q, %v; want %q", markdown, got, err, want)
		}
	}
}

func FuzzNoWordingBringsItsOwnTagsOrScripts(f *testing.F) {
	for _, seed := range []string{
		"<script>", "[a]: javascript:x\n\n[a]", "<javascript:alert(1)>", "```html\"><script>\n```",
		"[a](b \"\\\"><script>\")",
	} {
		f.Add(seed)
	}
	forbidden := regexp.MustCompile(`(?i)<(script|style|iframe|form|h1|!--)|href="javascript:`)
	f.Fuzz(func(t *testing.T, markdown string) {
		if got, err := (pagetext.Text{Markdown: markdown}).HTML(); err != nil || forbidden.MatchString(string(got)) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
