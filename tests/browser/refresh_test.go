//go:build full

package browser_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/browser"
)

// proxy stands before a site. While it has a fault, that answers the script's requests.
type proxy struct {
	url   string
	fault atomic.Pointer[http.HandlerFunc]
}

func (p *proxy) fail(fault http.HandlerFunc) { p.fault.Store(&fault) }

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func anotherPage(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "<h1>Sign in to the hotel's network</h1>")
}

// openThroughProxy opens a list of 12 games, over a slow network.
func openThroughProxy(t *testing.T, options ...chromedp.ExecAllocatorOption) (*publicSite, *proxy, *browser.Browser) {
	s, p := newPublicSite(t), &proxy{}
	s.add("Gulch Club", 12)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := p.fault.Load(); fault != nil && r.Header.Get("Sec-Fetch-Dest") == "empty" {
			(*fault)(w, r)
			return
		}
		s.Router.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL + "/halo"
	b := browser.Start(t, options...)
	b.WithLatency(100 * time.Millisecond)
	b.Open(p.url)
	return s, p, b
}

func awaitTrue(t *testing.T, b *browser.Browser, expression string) {
	t.Helper()
	blackbox.Eventually(t, expression, func() bool { return browser.Eval[bool](b, expression) })
}

func TestBackAndForwardKeepTheFiltersAndTheListTogether(t *testing.T) {
	_, _, b := openThroughProxy(t)
	const state = `[finder.q.value, finder.querySelectorAll("input:checked").length,
		document.querySelectorAll(".games .name").length].join() == `
	b.Press(`[href="#add"]`)
	b.Type("[name=q]", "blood gulch")
	b.Press("[value=players]")
	awaitTrue(t, b, state+`"blood gulch,1,1"`)
	browser.Eval[bool](b, "history.back(), true")
	awaitTrue(t, b, state+`",0,12"`)
	browser.Eval[bool](b, "history.forward(), true")
	awaitTrue(t, b, state+`"blood gulch,1,1"`)
}

func TestAnotherPageInPlaceOfTheListIsAFailureThatStaysInView(t *testing.T) {
	s, p, b := openThroughProxy(t)
	p.fail(anotherPage)
	b.MoveClock(10 * time.Minute)
	returnToTab(b)
	awaitText(t, b, "#refresh-note", "Could not update")
	awaitText(t, b, ".summary", "10 min ago")
	b.CheckLayout("list-old")
	browser.Run(b, "resizing", chromedp.EmulateViewport(360, 740))
	awaitTrue(t, b, `{
		scrollTo(0, document.body.scrollHeight);
		const note = document.getElementById("refresh-note").getBoundingClientRect();
		scrollY > 0 && note.top >= 0 && note.bottom <= innerHeight
	}`)

	s.Clock.Advance(10 * time.Second)
	p.fault.Store(nil)
	returnToTab(b)
	awaitTrue(t, b, `document.getElementById("refresh-note").textContent == ""`)
}

func TestAnOldListIsCalledOldAfterBack(t *testing.T) {
	// Without the cache of live pages, Back runs the script afresh, on a page that is no newer.
	_, p, b := openThroughProxy(t, chromedp.Flag("disable-back-forward-cache", true))
	b.Click(`header [href$="/apply"]`)
	b.MoveClock(10 * time.Minute)
	p.fail(hang)
	b.Load("going back", chromedp.Evaluate[chromedp.Void]("history.back()"))
	awaitText(t, b, "#refresh-note", "10 min ago")
}

func TestAListThatHasBeenPausedForLongOffersNoOldLinkToJoin(t *testing.T) {
	s, _, b := openThroughProxy(t)
	const joinable = `[...document.querySelectorAll('a[href^="halo:"]')].some((a) =>
		a.checkVisibility({ visibilityProperty: true }))`
	b.Press("#pause")
	awaitTrue(t, b, joinable)
	b.MoveClock(10 * time.Minute)
	awaitText(t, b, "#refresh-note", "Paused")
	if browser.Eval[bool](b, joinable) {
		t.Error("a link that is 10 minutes old is still offered")
	}
	s.Clock.Advance(10 * time.Second)
	b.Press("#pause")
	awaitTrue(t, b, joinable)
}

func TestAFilterAnswersAtOnceWhileTheMasterHangs(t *testing.T) {
	_, p, b := openThroughProxy(t)
	p.fail(hang)
	b.Press("[value=players]")
	if b.Count("#games[aria-busy=true]") != 1 || b.Text("#refresh-note") == "" {
		t.Fatal("nothing shows that the list is behind the filter")
	}
	awaitText(t, b, "#refresh-note", "not applied")
	p.fault.Store(nil)
	returnToTab(b)
	awaitText(t, b, "#matches", "of 12 servers")
	if b.Count("[aria-busy=true]") != 0 {
		t.Error("the list is still marked as busy")
	}
}

func TestNoStockMapsNameBreaksInsideAWord(t *testing.T) {
	s := newPublicSite(t)
	for _, name := range []string{"gephyrophobia", "b30", "a50", "timberland"} {
		s.add("Club "+name, 1, func(l *protocol.Listing) { l.Map, l.Gametype, l.Engine = name, "Team Pro", 1 })
	}
	b := browser.Start(t)
	b.Open(s.url)
	b.CheckLayout("list-long-maps")
	for _, width := range []int64{360, 740, 768, 860, 992, 1000, 1100, 1190, 1280} {
		browser.Run(b, "resizing", chromedp.EmulateViewport(width, 800))
		broken := browser.Eval[[]string](b, `[...document.querySelectorAll("td.map")].flatMap(({ firstChild: text }) =>
			[...text.data.matchAll(/\w+/g)].filter((word) => {
				const range = new Range();
				range.setStart(text, word.index);
				range.setEnd(text, word.index + word[0].length);
				return range.getClientRects().length > 1;
			}).map(String))`)
		if len(broken) > 0 {
			t.Errorf("at %d px: %s", width, strings.Join(broken, ", "))
		}
	}
}
