//go:build full

package browser

import (
	"context"
	"fmt"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// MoveClock moves Date.now, in this page and every later one.
func (b *Browser) MoveClock(by time.Duration) {
	b.t.Helper()
	script := fmt.Sprintf("{ const now = Date.now; Date.now = () => now() + %d; true }", by.Milliseconds())
	Eval[bool](b, script)
	step(b, "moving the clock", func(ctx context.Context) (page.AddScriptToEvaluateOnNewDocumentResult, error) {
		return chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument,
			page.AddScriptToEvaluateOnNewDocumentParams{Source: script})
	})
}
