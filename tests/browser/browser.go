//go:build full

// Package browser drives the master's pages in headless Chromium. Any error on
// the console, which includes a breach of the Content-Security-Policy, fails the test.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// stepTimeout bounds one step. It is long, so that only a hang reaches it.
const stepTimeout = 90 * time.Second

// Browser is one Chromium with an empty profile and one tab. Its selectors are CSS.
type Browser struct {
	t   testing.TB
	ctx context.Context

	mu            sync.Mutex
	documents     []network.RequestID
	consoleErrors []string
}

// Start starts Chromium, which ends with the test. It can reach loopback alone.
func Start(t testing.TB, extra ...chromedp.ExecAllocatorOption) *Browser {
	t.Helper()
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU, chromedp.WSURLReadTimeout(stepTimeout),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it won't start as root otherwise
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-sync", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	}, extra)
	b := &Browser{t: t}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(b.onEvent))
	t.Cleanup(closeTab)
	b.ctx = ctx
	// Without a timeout, since the first step's context lasts as long as the browser.
	if err := chromedp.Do(ctx, desktop.emulate()); err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	// Or a page opened twice within its 5 s of caching would hide what the test has changed.
	step(b, "turning the cache off", func(ctx context.Context) (cdp.Empty, error) {
		return chromedp.Call(ctx, network.SetCacheDisabled, network.SetCacheDisabledParams{CacheDisabled: true})
	})
	t.Cleanup(func() {
		for _, message := range b.ConsoleErrors() {
			t.Errorf("the browser's console has: %s", message)
		}
	})
	return b
}

func findChromium(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("this suite needs chromium on PATH")
	return ""
}

func (b *Browser) onEvent(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if e.Type == network.ResourceTypeDocument {
			b.documents = append(b.documents, e.RequestID)
		}
	case *log.EventEntryAdded:
		// A page's own status is for the test to judge: Open and Click return it.
		ownStatus := e.Entry.Source == "network" && slices.Contains(b.documents, e.Entry.NetworkRequestID)
		if e.Entry.Level == "error" && !ownStatus {
			b.consoleErrors = append(b.consoleErrors, e.Entry.Text+" "+e.Entry.URL)
		}
	case *runtime.EventConsoleAPICalled:
		if e.Type == "error" && len(e.Args) > 0 {
			b.consoleErrors = append(b.consoleErrors,
				fmt.Sprintf("console.error(%s%s)", e.Args[0].Value, e.Args[0].Description))
		}
	case *runtime.EventExceptionThrown:
		text := e.ExceptionDetails.Text
		if thrown := e.ExceptionDetails.Exception; thrown != nil {
			text += " " + thrown.Description
		}
		b.consoleErrors = append(b.consoleErrors, text)
	}
}

// ConsoleErrors returns the console's errors so far, which then no longer fail the test.
func (b *Browser) ConsoleErrors() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	consoleErrors := b.consoleErrors
	b.consoleErrors = nil
	return consoleErrors
}

func step[T any](b *Browser, what string, action func(context.Context) (T, error)) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, stepTimeout)
	defer cancel()
	result, err := action(ctx)
	if err != nil {
		b.t.Fatalf("%s: %v", what, err)
	}
	return result
}

// Run runs any of chromedp's actions, and ends the test if it fails.
func Run[T any](b *Browser, what string, action chromedp.Action[T]) T {
	b.t.Helper()
	return step(b, what, func(ctx context.Context) (T, error) { return chromedp.Run(ctx, action) })
}

// Eval returns the value of a JavaScript expression.
func Eval[T any](b *Browser, expression string) T {
	b.t.Helper()
	return Run(b, "evaluating "+expression, chromedp.Evaluate[T](expression))
}

// Load runs an action that leads to another page, and returns that page's status.
func (b *Browser) Load(what string, action chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	return int(step(b, what, func(ctx context.Context) (*network.Response, error) {
		return chromedp.RunResponse(ctx, action)
	}).Status)
}

// Open goes to a URL, and returns the page's status.
func (b *Browser) Open(url string) int {
	b.t.Helper()
	return b.Load("opening "+url, chromedp.Navigate(url))
}

// Click clicks a link or a form's button, and returns the next page's status.
func (b *Browser) Click(selector string) int {
	b.t.Helper()
	return b.Load("clicking "+selector, chromedp.Click(chromedp.CSS(selector)))
}

// Press clicks something that leads to no other page.
func (b *Browser) Press(selector string) {
	b.t.Helper()
	Run(b, "pressing "+selector, chromedp.Click(chromedp.CSS(selector)))
}

// Type replaces a field's text, key by key.
func (b *Browser) Type(selector, text string) {
	b.t.Helper()
	field := chromedp.CSS(selector)
	Run(b, "typing in "+selector, chromedp.Steps(
		chromedp.Focus(field), chromedp.Evaluate[chromedp.Void](`document.activeElement.value = ""`),
		chromedp.KeyEvent(text)))
}

// Text returns the visible text of the first match.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	return Eval[string](b, fmt.Sprintf("document.querySelector(%q).innerText", selector))
}

// Count returns the number of matches.
func (b *Browser) Count(selector string) int {
	b.t.Helper()
	return Eval[int](b, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

// URL returns the address that the tab shows.
func (b *Browser) URL() string {
	b.t.Helper()
	return Run(b, "reading the address", chromedp.Location())
}

// WithoutScripts stops pages from running their scripts. Eval still works.
func (b *Browser) WithoutScripts() {
	b.t.Helper()
	step(b, "turning scripts off", func(ctx context.Context) (cdp.Empty, error) {
		return chromedp.Call(ctx, emulation.SetScriptExecutionDisabled,
			emulation.SetScriptExecutionDisabledParams{Value: true})
	})
}

// InTimeZone puts the reader in a time zone, such as Europe/Berlin.
func (b *Browser) InTimeZone(zone string) {
	b.t.Helper()
	step(b, "setting the time zone", func(ctx context.Context) (cdp.Empty, error) {
		return chromedp.Call(ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
	})
}

// WithLatency delays every request, as a slow network does.
func (b *Browser) WithLatency(delay time.Duration) {
	b.t.Helper()
	const unlimited = -1
	slow := &network.Conditions{
		Latency: float64(delay.Milliseconds()), DownloadThroughput: unlimited, UploadThroughput: unlimited,
	}
	step(b, "slowing the network", func(ctx context.Context) (network.EmulateNetworkConditionsByRuleResult, error) {
		return chromedp.Call(ctx, network.EmulateNetworkConditionsByRule,
			network.EmulateNetworkConditionsByRuleParams{MatchedNetworkConditions: []*network.Conditions{slow}})
	})
}
