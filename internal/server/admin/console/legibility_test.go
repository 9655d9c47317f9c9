//go:build interop

package console_test

import (
	_ "embed"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

//go:embed testdata/legibility.js
var legibility string

// trying are the looks in which labels collide. 32 px is 200% type.
var trying = []look{{"a phone with 200% type", "", 375, 32}, {"a phone", "", 375, 16}, {"200% type", "", wide, 32}, {"the usual look", "", wide, 16}}

func (b *browser) setLook(l look) {
	b.t.Helper()
	if _, err := chromedp.Call(b.ctx, page.SetFontSizes, page.SetFontSizesParams{FontSizes: &page.FontSizes{Standard: l.fontSize}}); err != nil {
		b.t.Fatal(err)
	}
	b.do(chromedp.EmulateViewport(l.width, tall))
	b.until("the page has "+l.name, fmt.Sprintf(`innerWidth === %d && getComputedStyle(document.documentElement).fontSize === "%dpx"`, l.width, l.fontSize))
}

func (b *browser) faults(check string) []string {
	b.t.Helper()
	return evaluate[[]string](b, "scrollTo(0, 0), [...new Set("+legibility+"."+check+"())].slice(0, 8)")
}

// legible fails the test for each label that scrolls sideways, overlaps, is clipped or is too faint.
func (b *browser) legible(what string) {
	b.t.Helper()
	b.until(what+" has loaded", `document.querySelector('main:not([aria-busy="true"]) h1')`)
	for _, l := range trying {
		b.setLook(l)
		for _, fault := range b.faults("layout") {
			b.t.Errorf("%s, in %s: %s", what, l.name, fault)
		}
	}
	for _, fault := range b.faults("contrast") {
		b.t.Errorf("%s: %s", what, fault)
	}
	b.screenshots(strings.NewReplacer("/", "-", " ", "-").Replace(fmt.Sprintf("%.40s", what)))
}

const busySite = `
groups:
  default:
    allow_anonymous: true
    quota: {max_disk: 100MB, max_connections: 4}
    policies: [{queue: "long>", max_count: 1, max_bytes: 1MB, max_age: 1h}]
    routes: [{mqtt: "devices/#", to: ["queue://ingest"]}]
    bridges: [{name: uplink, url: "group://nowhere", out: ["topic://bridged"]}]
  acme: {users: {app: {password: secret}}}
`

// The walk follows the menu and each page's tabs, so it takes in a new page by itself. It runs on a cluster, whose menu is the longest.
func TestInteropEveryPageIsLegible(t *testing.T) {
	t.Parallel()
	long := "long" + strings.Repeat("name", 30)
	s := clusterSite(t, strings.Replace(busySite, "long>", long, 1))
	app := connect(t, s.broker, "client-id:"+long)
	app.subscribeDurably(long, long)
	app.send("/queue/"+long, long, "correlation-id:"+long, long+":"+long)
	app.send("/queue/later", "due tomorrow", "AMQ_SCHEDULED_DELAY:86400000")
	s.call("POST /messages", `{"to": "mqtt://lamp/state", "body": "on", "retain": true}`)
	app.send("/queue/poison", "one")
	connect(t, s.broker).reject("poison", 1)
	refused := connect(t, s.broker, "client-id:refused"+long)
	refused.write("SUBSCRIBE", "", "id:1", "destination:/queue/"+long, "selector:((")
	app.write("SEND", "held", "destination:/queue/"+long, "persistent:true")

	stranger := open(t, s.url)
	stranger.see(at("[type=password]", ""))
	stranger.legible("the log-in page")

	b := s.open(adminName, adminPassword)
	b.see(at(".alarms", "holding back"))
	for _, fault := range b.faults("palette") {
		t.Error(fault)
	}
	const links = `[...document.querySelectorAll(%q)].map((a) => a.hash.slice(2))`
	pages := evaluate[[]string](b, fmt.Sprintf(links, ".menu nav a"))
	if len(pages) < 12 {
		t.Fatalf("the menu has only %q", pages)
	}
	place := "in=default&address=" + url.QueryEscape("queue://"+long)
	pages = append(pages, "client?in=default&name="+long, "trace?in=default&client="+long, "group?name=default", "browse?"+place)
	for len(pages) > 0 {
		address := pages[0]
		b.arrive(address)
		b.legible("page " + address)
		if pages = pages[1:]; !strings.Contains(address, "show=") {
			pages = append(evaluate[[]string](b, fmt.Sprintf(links, `main nav a[href*="show="]:not([aria-current])`)), pages...)
		}
	}
	b.click(link("ID:"))
	b.see(at("pre", long))
	b.legible("a message")
	b.goTo("Overview")
	b.click(button("Send a message"))
	b.see(dialog)
	b.legible("the dialog that sends")
	b.press(kb.Escape)
	b.setLook(trying[0])
	b.click(button("Menu"))
	b.legible("the open menu")

	b.click(button("Theme: system"))
	b.click(button("Theme: light"))
	b.do(chromedp.Reload())
	b.until("the dark theme is remembered", `getComputedStyle(document.documentElement).colorScheme === "dark"`)
	b.see(at("h1", "Overview"))

	// The checks themselves have to notice a fault.
	evaluate[bool](b, `document.querySelector("h1").style.cssText = "color: gray; position: relative; top: 1em; width: 200vw", true`)
	if found := strings.Join(append(b.faults("layout"), b.faults("contrast")...), "\n"); !strings.Contains(found, "overlaps") ||
		!strings.Contains(found, "scrolls sideways") || !strings.Contains(found, "contrast") {
		t.Errorf("of a spoilt heading, the checks say only:\n%s", found)
	}
}

// arrive is visit that waits until the last page has gone.
func (b *browser) arrive(address string) {
	b.t.Helper()
	evaluate[bool](b, fmt.Sprintf(`location.hash === %[1]q || new Promise((resolve) => {
		addEventListener("hashchange", () => resolve(true), {once: true});
		location.hash = %[1]q;
	})`, "#/"+address))
}
