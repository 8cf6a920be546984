//go:build full

package browser

import (
	"context"
	"fmt"
	"time"

	"github.com/chromedp/chromedp"
)

// DoubleClick clicks a form's button twice with the mouse, and returns the next page's status. The second click
// comes once sent says that the first one's post is on its way, since Chromium may otherwise send only one.
func (b *Browser) DoubleClick(selector string, sent <-chan struct{}) int {
	b.t.Helper()
	at := Eval[struct{ X, Y float64 }](b, fmt.Sprintf(`(button => {
		window.wasDoubleClicked = true;
		button.scrollIntoView({block: "center", behavior: "instant"});
		const box = button.getBoundingClientRect();
		return {X: box.x + box.width / 2, Y: box.y + box.height / 2};
	})(document.querySelector(%q))`, selector))
	Run(b, "clicking "+selector, chromedp.MouseClickXY(at.X, at.Y))
	select {
	case <-sent:
	case <-time.After(stepTimeout):
		b.t.Fatalf("a click on %s sent nothing", selector)
	}
	Run(b, "clicking "+selector+" again", chromedp.MouseClickXY(at.X, at.Y, chromedp.ClickCount(2)))
	// Load can't be used: it may take the first click's cancelled page for the second's.
	return step(b, "awaiting the page after "+selector, func(ctx context.Context) (int, error) {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			status, err := chromedp.Run(ctx, chromedp.Evaluate[int](`window.wasDoubleClicked || document.readyState != "complete"
				? 0 : performance.getEntriesByType("navigation")[0].responseStatus`))
			if err == nil && status != 0 { // it fails while one page replaces the other
				return status, nil
			}
		}
		return 0, ctx.Err()
	})
}
