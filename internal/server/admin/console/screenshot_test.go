//go:build interop

package console_test

import (
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// look is one way of showing a page.
type look struct {
	name, theme     string
	width, fontSize int64
}

var looks = []look{{"dark", "dark", wide, 16}, {"phone", "light", 375, 16}, {"large", "light", wide, 32}, {"light", "light", wide, 16}}

// screenshots saves the page in each look as NAME-LOOK.png, if CONSOLE_SCREENSHOTS names a folder. The last look is the usual one.
func (b *browser) screenshots(name string) {
	b.t.Helper()
	folder := os.Getenv("CONSOLE_SCREENSHOTS")
	if folder == "" {
		return
	}
	must := func(err error) {
		b.t.Helper()
		if err != nil {
			b.t.Fatal(err)
		}
	}
	must(os.MkdirAll(folder, 0o750))
	for _, look := range looks {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.theme}}})
		must(err)
		_, err = chromedp.Call(b.ctx, page.SetFontSizes, page.SetFontSizesParams{FontSizes: &page.FontSizes{Standard: look.fontSize}})
		must(err)
		b.do(chromedp.EmulateViewport(look.width, tall))
		// The window grows to fit the page, since a capture beyond it would reset the type size.
		height := evaluate[int64](b, `new Promise(requestAnimationFrame).then(() => document.documentElement.scrollHeight)`)
		b.do(chromedp.EmulateViewport(look.width, min(height, 8*tall)))
		evaluate[bool](b, `new Promise(requestAnimationFrame).then(() => document.getAnimations().forEach((a) => a.cancel())).then(() => true)`)
		picture, err := chromedp.Call(b.ctx, page.CaptureScreenshot, page.CaptureScreenshotParams{})
		must(err)
		must(os.WriteFile(filepath.Join(folder, name+"-"+look.name+".png"), picture.Data, 0o600))
	}
	b.do(chromedp.EmulateViewport(wide, tall))
}
