//go:build full

package browser_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/opence-serverless/master/functions/links"
	"github.com/opence-serverless/master/functions/pages"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/tests/browser"
)

func TestAPlayerOnASlowNetworkTriesAgainAndDoubleClicksDelete(t *testing.T) {
	discord, server := discordtest.New(t), httptest.NewUnstartedServer(nil)
	site := "http://" + server.Listener.Addr().String()
	m := mastertest.New(t, append(discord.LinkSettings(), "PUBLIC_URL="+site, "LINK_MAX_KEYS=1")...)
	m.Serve(routes.Links, links.New)
	m.Serve(routes.Pages, pages.New)
	var deletions atomic.Int32
	deleted := make(chan struct{})
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/link/delete" && deletions.Add(1) == 1:
			// It is done, but its answer is still on the way when the second click comes.
			m.Router.ServeHTTP(httptest.NewRecorder(), r)
			close(deleted)
			hang(w, r)
		case r.URL.Path == "/once-deleted":
			select {
			case <-deleted:
			case <-r.Context().Done():
			}
		default:
			m.Router.ServeHTTP(w, r)
		}
	})
	server.Start()
	t.Cleanup(server.Close)
	b := browser.Start(t)
	b.WithLatency(100 * time.Millisecond)
	consent := func() {
		target, _ := mastertest.LinkURL(m.Client(protocol.GenerateKey()))
		b.Open(target)
		b.Click("#continue")
		b.Click("#authorize")
	}

	consent()
	b.Open(site + "/link/manage")
	b.Click("#continue")
	b.Click("#authorize")
	b.Press("summary")
	browser.Run(b, "clicking twice", chromedp.Evaluate[chromedp.Void](`{
		const button = document.getElementById("delete");
		// Any sooner, and the second click could cancel the first before it is sent.
		fetch("/once-deleted").then(() => button.click());
		button.click();
	}`))
	browser.Run(b, "waiting for the answer", chromedp.WaitVisible(chromedp.CSS(".notice")))
	if text := b.Text("main"); !strings.Contains(text, "Your data is deleted") {
		t.Fatalf("after %d requests to delete, the page says:\n%s", deletions.Load(), text)
	}
	b.CheckLayout("link-deleted")

	consent()
	discord.Break("/oauth2/token")
	consent()
	b.CheckLayout("link-discord-failed")
	discord.Break("/nothing")
	b.Click("#retry")
	clickAndWant(t, b, "#authorize", http.StatusOK, "make room")
	b.CheckLayout("link-made-room")
}
