//go:build full

package browser

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// ScreenshotsVariable names the environment variable of the folder that CheckLayout saves to.
const ScreenshotsVariable = "SCREENSHOTS"

type screen struct {
	name          string
	width, height int64
}

var (
	phone   = screen{"phone", 360, 740}
	tablet  = screen{"tablet", 768, 1024}
	desktop = screen{"desktop", 1280, 800}
)

func (s screen) emulate() chromedp.Action[chromedp.Void] {
	return chromedp.EmulateViewport(s.width, s.height)
}

// maxScreenshotHeight keeps the picture of a long list legible.
const maxScreenshotHeight = 2400

// CheckLayout fails the test if the page scrolls sideways on any screen. If SCREENSHOTS
// names a folder, it also saves NAME-SCREEN-light.png and -dark.png there.
func (b *Browser) CheckLayout(name string) {
	b.t.Helper()
	for _, s := range []screen{phone, tablet, desktop} {
		Run(b, "resizing", s.emulate())
		if over := Eval[int](b, "document.documentElement.scrollWidth - document.documentElement.clientWidth"); over > 0 {
			b.t.Errorf("%s is %d px too wide for a %s", name, over, s.name)
		}
		if folder := os.Getenv(ScreenshotsVariable); folder != "" {
			b.save(filepath.Join(folder, name+"-"+s.name), s)
		}
	}
}

func (b *Browser) save(prefix string, s screen) {
	b.t.Helper()
	whole := screen{s.name, s.width, min(maxScreenshotHeight, Eval[int64](b, "document.documentElement.scrollHeight"))}
	Run(b, "resizing", whole.emulate())
	for _, scheme := range []string{"dark", "light"} {
		step(b, "choosing a colour scheme", func(ctx context.Context) (cdp.Empty, error) {
			return chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
			})
		})
		picture := Run(b, "taking a screenshot", chromedp.CaptureScreenshot())
		if err := os.WriteFile(fmt.Sprintf("%s-%s.png", prefix, scheme), picture, 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
	Run(b, "resizing", s.emulate())
}
