package pages_test

import (
	"encoding/xml"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"

	"github.com/opence-serverless/master/shared/protocol"
)

// badgeTexts parses a badge as the strict XML that a browser wants.
func (f fixture) badgeTexts(path string) []string {
	f.T.Helper()
	w := f.get(path + "/badge.svg")
	if w.Code != http.StatusOK || w.Header().Get("Content-Type") != "image/svg+xml" {
		f.T.Fatalf("got %d %v", w.Code, w.Header())
	}
	var svg struct {
		Name  string `xml:"g>text"`
		State string `xml:"g>g>text"`
	}
	f.Check(xml.Unmarshal(w.Body.Bytes(), &svg))
	return []string{svg.Name, svg.State}
}

func TestTheBadgeFollowsTheServerAndKeepsItsNameAsText(t *testing.T) {
	const name = `</text><script>&nbsp;"']]>`
	f := newFixture(t)
	game := f.start(f.Approved(0), func(l *protocol.Listing) { l.Name = name })
	want := func(path string, texts ...string) {
		t.Helper()
		if got := f.badgeTexts(path); !slices.Equal(got, texts) {
			t.Errorf("the badge says %q, want %q", got, texts)
		}
	}
	want(pathOf(game), name, "3/16 · Blood Gulch")
	f.play(2, game)
	f.stop(game)
	want(pathOf(game), name, "offline")
	want("/servers/0123456789abcdef", "OpenCE server", "offline")
}

func TestOnlyTheSmallListMayBeFramed(t *testing.T) {
	f := newFixture(t)
	paths := f.everyPage()
	for _, path := range append(paths, paths[len(paths)-1]+"/badge.svg", "/nothing", "/embed/", "/embed?region=%21") {
		policy := f.get(path).Header().Get("Content-Security-Policy")
		framable := path == "/embed" || strings.HasPrefix(path, "/embed?")
		if strings.Contains(policy, "frame-ancestors 'none'") == framable || !strings.Contains(policy, "default-src 'self'") {
			t.Errorf("%s has the policy %q", path, policy)
		}
	}
}

func TestTheSnippetsLeadToTheBadgeAndToListsByPublisherAndRegion(t *testing.T) {
	f := newFixture(t, "PUBLIC_URL=https://master.test/halo")
	f.listFourGames()
	alpha := f.page("/halo/?q=alpha").Click(".name a")
	snippets := alpha.Find(".share details code").Map(func(_ int, code *goquery.Selection) string { return code.Text() })
	address := "https://master.test" + alpha.Request.URL.Path
	if want := "[![Server status](" + address + "/badge.svg)](" + address + ")"; !slices.Contains(snippets, want) {
		t.Errorf("want %s in %q", want, snippets)
	}
	pasted, err := goquery.NewDocumentFromReader(strings.NewReader(strings.Join(snippets, "")))
	f.Check(err)
	if got := pasted.Find(`a[href="`+address+`"] img`).AttrOr("src", ""); got != address+"/badge.svg" {
		t.Errorf("the badge is at %q", got)
	}
	var lists []string
	for _, frame := range pasted.Find("iframe").EachIter() {
		page := f.page(strings.TrimPrefix(frame.AttrOr("src", ""), "https://master.test"))
		lists = append(lists, page.Find("#totals").Text()+": "+page.Find("li div a").Text())
		if page.Find("a:not([target=_blank])").Length() > 0 {
			t.Errorf("a link would open inside the frame: %s", page.HTML)
		}
	}
	if want := []string{"21 players on 2 servers: bravoAlpha", "7 players on 2 servers: AlphaDelta"}; !slices.Equal(lists, want) {
		t.Errorf("the lists have %q, want %q", lists, want)
	}
}

func TestTheSmallListFindsWhatTheListPageFinds(t *testing.T) {
	f := newFixture(t)
	f.listFourGames()
	for query, want := range map[string]string{
		"q=owls": "bravoAlpha", "q=owls&region=eu": "Alpha", "q=gulch+alpha": "Alpha", "q=nothing": "",
	} {
		small, whole := f.page("/embed?"+query).Find("li div a").Text(), f.page("/?"+query).Find(".name a").Text()
		if small != want || whole != want {
			t.Errorf("%s finds %q in the small list and %q on the page, want %q", query, small, whole, want)
		}
	}
}
