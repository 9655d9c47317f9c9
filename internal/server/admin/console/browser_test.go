//go:build interop

package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"actormq/internal/testkit/brokertest"
)

// browser is a headless Chromium, driven with the mouse and the keyboard. Each method waits for what it needs.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// The size of a window, in pixels.
const wide, tall = 1280, 900

// quitChromium ends the browser, if a test has started it.
var quitChromium = func() {}

// chromium starts the one browser that all tests share.
var chromium = sync.OnceValues(func() (context.Context, error) {
	program, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(program), chromedp.WindowSize(wide, tall), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.IgnoreCertErrors, // that of a test's proxy
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, quit := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	quitChromium = func() {
		closeTab()
		quit()
	}
	return ctx, chromedp.Do(ctx)
})

func TestMain(m *testing.M) {
	defer func() { quitChromium() }()
	m.Run()
}

// open opens a URL in a window with cookies and storage of its own. The test fails if a script throws, or the page breaks its content policy.
func open(t *testing.T, url string) *browser {
	t.Helper()
	ctx, err := chromium()
	if err != nil {
		t.Fatal(err)
	}
	ctx, giveUp := context.WithTimeout(ctx, 8*brokertest.Patience)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithNewBrowserContext())
	b := &browser{t, ctx}

	messages, watched := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(watched)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Source != "network" { // refused requests are for each test to judge
				t.Errorf("the browser's console says: %v", message)
			}
		}
	}()
	t.Cleanup(func() {
		if t.Failed() {
			page, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("location.hash + '\\n' + document.body.innerText"))
			t.Logf("the page: %.4000s", page)
		}
		closeTab()
		giveUp()
		<-watched
	})
	b.do(chromedp.EmulateViewport(wide, tall), chromedp.Navigate(url))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func evaluate[T any](b *browser, script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	if err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
	return value
}

// until waits for a script to be true.
func (b *browser) until(what, script string) {
	b.t.Helper()
	// The pause after a miss leaves the processor to the page.
	attempt := "Boolean(" + script + ") || new Promise((resolve) => setTimeout(resolve, 40, false))"
	brokertest.Eventually(b.t, what, func() bool { return evaluate[bool](b, attempt) })
}

// part picks the visible elements that match a CSS selector, and whose text or label holds some words.
type part struct{ Selector, Words string }

func at(selector, words string) part { return part{selector, words} }
func row(words string) part          { return at("tbody tr", words) }
func link(words string) part         { return at("a", words) }
func button(words string) part       { return at("button", words) }
func text(words string) part         { return at("body", words) }

var dialog = at("dialog", "")

// find is a script for the first element that the last part picks, within those that the parts before it pick.
func find(path ...part) string {
	parts, _ := json.Marshal(path) // strings always encode
	return fmt.Sprintf(`%s.reduce((found, part) => found.flatMap((outer) => [...outer.querySelectorAll(part.Selector)]).filter((e) =>
		e.checkVisibility() && (e.innerText + e.getAttribute("aria-label")).includes(part.Words)), [document])[0]`, parts)
}

func (b *browser) see(path ...part) {
	b.t.Helper()
	b.until(fmt.Sprintf("the page shows %q", path), find(path...))
}

func (b *browser) miss(path ...part) {
	b.t.Helper()
	b.until(fmt.Sprintf("the page does not show %q", path), "!"+find(path...))
}

// seeFigure waits until a column of a row reads exactly so.
func (b *browser) seeFigure(name, column, want string) {
	b.t.Helper()
	cell := find(row(name), at(fmt.Sprintf("[data-title=%q]", column), ""))
	b.until(fmt.Sprintf("%s of %s is %s", column, name, want), fmt.Sprintf("%s?.innerText === %q", cell, want))
}

// aim is a script that finds a point on an element which nothing covers. If the page changes before the click gets there,
// that click does nothing but set missed.
const aim = `((element) => {
	element?.scrollIntoView({block: "center"});
	const box = element?.getClientRects()[0];
	window.point = box && [box.x + box.width / 2, box.y + box.height / 2];
	if (!point || !element.contains(document.elementFromPoint(...point))) return false;
	window.aimed = new AbortController();
	window.missed = false;
	for (const type of ["mousedown", "click"]) addEventListener(type, (event) => {
		if (missed ||= !element.contains(event.target)) event.preventDefault(), event.stopImmediatePropagation();
		if (type === "click") aimed.abort();
	}, {capture: true, signal: aimed.signal});
	return true;
})`

// click clicks an element once nothing covers it.
func (b *browser) click(path ...part) {
	b.t.Helper()
	brokertest.Eventually(b.t, fmt.Sprintf("a click lands on %q", path), func() bool {
		b.until(fmt.Sprintf("%q can be clicked", path), aim+"("+find(path...)+")")
		point := evaluate[[2]float64](b, "point")
		b.do(chromedp.MouseClickXY(point[0], point[1]))
		// A click that has left the page has landed, and may cut this script short.
		missed, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("window.aimed?.abort(), Boolean(window.missed)"))
		return !missed
	})
}

// fill replaces what a field holds.
func (b *browser) fill(selector, value string) {
	b.t.Helper()
	b.click(at(selector, ""))
	evaluate[bool](b, "document.activeElement.select(), true")
	if _, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: value}); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// confirm goes ahead with the open dialog, and waits for its notice.
func (b *browser) confirm(verb, notice string) {
	b.t.Helper()
	b.click(dialog, button(verb))
	b.see(at("#notices", notice))
	b.miss(dialog)
}

// goTo follows the menu to a page.
func (b *browser) goTo(page string) {
	b.t.Helper()
	b.click(at(".menu", ""), link(page))
	b.until("the heading says "+page, fmt.Sprintf("document.querySelector('h1')?.innerText.toLowerCase().includes(%q)", strings.ToLower(page)))
}
