package discord_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/discord/discordtest"
)

func TestOnlyDiscordsAnswerMakesSomeoneNotAMember(t *testing.T) {
	d := discordtest.New(t)
	c := discord.New(config.Discord{APIURL: d.URL, Guild: discordtest.Guild}, d.Token)
	d.SetMember("42", discordtest.AdminRole)
	roles, err := c.MemberRoles(t.Context(), "42")
	if err != nil || !slices.Equal(roles, []string{discordtest.AdminRole}) {
		t.Errorf("a member: %v, %v", roles, err)
	}
	if _, err := c.MemberRoles(t.Context(), "43"); !errors.Is(err, discord.ErrNotMember) {
		t.Errorf("a stranger: %v", err)
	}
	for _, fault := range []discordtest.Fault{
		{Status: 502}, {Status: 503}, {Status: 401}, {Status: 404}, {Status: 404, Code: 10004},
		{Status: 429, RetryAfter: time.Hour},
	} {
		d.Fail(fault)
		d.Calls()
		_, err := c.MemberRoles(t.Context(), "42")
		if err == nil || errors.Is(err, discord.ErrNotMember) || len(d.Calls()) != 1 {
			t.Errorf("after %+v: %v", fault, err)
		}
	}
}

func TestABanByDiscordsProxyIsAGlobalLimitAndNoErrorNamesAUser(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		http.Error(w, "<html>error 1015</html>", http.StatusTooManyRequests)
	}))
	c := discord.New(config.Discord{APIURL: proxy.URL, Guild: discordtest.Guild}, "token")
	_, err := c.MemberRoles(t.Context(), "123456789")
	if answer := discord.ErrorOf(err); !answer.Global || answer.RetryAfter != time.Hour {
		t.Errorf("got %+v", answer)
	}
	proxy.Close()
	if _, err := c.MemberRoles(t.Context(), "123456789"); err == nil || strings.Contains(err.Error(), "123456789") {
		t.Errorf("got %v", err)
	}
}

func TestNoAnswerGetsTheTokenIntoAnErrorOrToAnotherPlace(t *testing.T) {
	const token = "a.secret.token"
	for _, status := range []int{307, 400, 401, 429, 500, 502} {
		for _, page := range []string{"<p>%s</p>", `{"message":"%s"}`} {
			proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/elsewhere" {
					t.Error("a redirect was followed")
					return
				}
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
				fmt.Fprintf(w, page, r.Header.Get("Authorization"))
			}))
			_, err := discord.New(config.Discord{APIURL: proxy.URL}, token).Application(t.Context())
			proxy.Close()
			if discord.ErrorOf(err).Status != status || strings.Contains(err.Error(), token) {
				t.Errorf("%d with %s: got %v", status, page, err)
			}
		}
	}
}

func TestEscapeChangesOnlyWhatDiscordWouldRead(t *testing.T) {
	for text, want := range map[string]string{
		"let UDP port 2302 through: see (1), it's - fine.": "let UDP port 2302 through: see (1), it's - fine.",
		"*a* _b_ ~~c~~ ||d|| `e`":                          "\\*a\\* \\_b\\_ \\~\\~c\\~\\~ \\|\\|d\\|\\| \\`e\\`",
		"@everyone <@&1> <#2> :smile:":                     `\@everyone \<\@&1\> \<\#2\> \:smile:`,
		"[a](https://b.test) steam://c DISCORD.GG/d":       `\[a\](https\://b.test) steam\://c DISCORD(.)GG/d`,
		"one\n# two\u202e\\":                               `one \# two\\`,
	} {
		if got := discord.Escape(text); got != want {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
}

var (
	oneSpan = regexp.MustCompile("^`[^`\\p{C}\\p{Zl}\\p{Zp}]+`$")
	escape  = regexp.MustCompile(`\\.`)
)

func FuzzTextNeverBecomesMarkup(f *testing.F) {
	for _, seed := range []string{
		"", "`", " \u200b ", "``a`` \\", "a\n```\nb", "disc\u200bord.gg/x", "https://a.test <@1>", "\xff",
		strings.Repeat("*é", 900),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted, plain := discord.Quote(text), discord.Escape(text)
		if !oneSpan.MatchString(quoted) || utf8.RuneCountInString(quoted) > 650 ||
			strings.Contains(quoted+" "+plain, "discord.gg") {
			t.Errorf("Quote(%q) = %q", text, quoted)
		}
		bare := escape.ReplaceAllString(plain, " ")
		if strings.ContainsAny(bare, "\\*_~|`<[@\n") || strings.Contains(bare, "://") {
			t.Errorf("Escape(%q) = %q", text, plain)
		}
	})
}

func FuzzOnlyTheSigningKeyVerifiesACustomID(f *testing.F) {
	f.Add("a_1:4")
	f.Add("")
	f.Add("::")
	f.Fuzz(func(t *testing.T, text string) {
		const key, other discord.ActionKey = "one", "two"
		args := strings.Split(text, ":")
		id := key.Sign(discord.NewAction(discord.Approve, args...))
		action, valid := key.Verify(id)
		if !valid || action.Verb != discord.Approve || !slices.Equal(action.Args, args) {
			t.Errorf("%q verifies as %+v, %t", id, action, valid)
		}
		_, forged := other.Verify(id)
		if _, bare := key.Verify(text); forged || bare {
			t.Errorf("%q verifies under another key (%t), or with none (%t)", text, forged, bare)
		}
	})
}
