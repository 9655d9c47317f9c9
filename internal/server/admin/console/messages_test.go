//go:build interop

package console_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// watchHolds notes each button that is under the last click and takes none. That is done within
// the page, since a busy machine may take longer between two clicks than a hold lasts.
func (b *browser) watchHolds() {
	b.t.Helper()
	evaluate[bool](b, `window.held = [], window.clicked = [], addEventListener("pointerdown", (e) => clicked = [e.clientX, e.clientY], true),
	new MutationObserver((changes) => changes.forEach(({target}) => {
		const [box, [x, y]] = [target.getBoundingClientRect(), clicked];
		const under = box.left <= x && x <= box.right && box.top <= y && y <= box.bottom;
		if (target.matches("button") && under && document.elementFromPoint(x, y) !== target) held.push(target.closest("tr")?.cells[0].innerText ?? target.innerText);
	})).observe(document.body, {subtree: true, attributeFilter: ["style"]}), true`)
}

// seeHeld waits until a second click would have missed the button with this label, or in the row of this name.
func (b *browser) seeHeld(name string) {
	b.t.Helper()
	b.until(name+" took no click", fmt.Sprintf("held.includes(%q)", name))
}

// choose picks an option of a dialog's select.
func (b *browser) choose(name, value string) {
	b.t.Helper()
	b.see(dialog, at("[name="+name+"]", ""))
	evaluate[bool](b, fmt.Sprintf(`((s) => (s.value = %q, s.dispatchEvent(new Event("input", {bubbles: true}))))(document.querySelector("dialog [name=%s]"))`, value, name))
}

func (s *site) send(fields string) { s.t.Helper(); s.call("POST /messages", "{"+fields+"}") }

// says wants a text in the answer to a request.
func (s *site) says(request, want string) {
	s.t.Helper()
	if answer := s.call(request, ""); !strings.Contains(answer, want) {
		s.t.Fatalf("%s: %q is not in %.2000s", request, want, answer)
	}
}

const oddName = `<b id="made"><i>&amp;`

func TestInteropMessagesAreHandledAsTheButtonsSay(t *testing.T) {
	t.Parallel()
	eachSite(t, "allow_anonymous: true\ngroups: {acme: {}}", func(t *testing.T, s *site) {
		b := s.open(adminName, adminPassword)
		noButtonDoesMoreThanItSays(s, b)
		scheduledMessagesAreCancelled(s, b)
		anyBytesAreSent(s, b)
		whatHasLeftIsNotShown(s, b)
	})
}

var pageHead = at("main > header", "")

func noButtonDoesMoreThanItSays(s *site, b *browser) {
	connect(s.t, s.broker).sendNumbered("/queue/orders", 60)
	s.call("POST /queues", `{"name": "a"}`)
	b.watchHolds()
	b.goTo("Queues")
	b.click(at("tbody tr:first-child", ""), button("Send"))
	b.see(dialog)
	b.press(kb.Escape)
	s.call("DELETE /backlog?address=a", "")
	b.seeHeld("orders") // its row has moved up

	b.visit("browse?address=orders")
	b.click(pageHead, button("Pause"))
	b.seeHeld("Resume")
	b.see(at("h1", "paused"))

	b.click(row("message 1."), at("input", ""))
	b.click(button("Next"))
	b.click(row("message 60."), at("input", ""))
	b.see(button("Select none (1 not on this page)"))
	b.screenshots("browse")
	s.call("POST /messages/delete?address=orders", `{"selector": "n = 1 OR n = 60"}`)
	b.click(button("First"))
	b.see(row("message 2."))
	b.click(button("Delete 2 selected"))
	b.click(dialog, button("Delete 2 messages"))
	b.see(dialog, at("[role=alert]", "has left already"))
	b.press(kb.Escape)

	b.fill("[name=selector]", `n = "7"`)
	b.press(kb.Enter)
	b.see(at("[role=status]", "write '7'"))
	b.fill("[name=selector]", "n > 50")
	b.press(kb.Enter)
	b.see(text("9 that match, among 58"))
	b.click(row("message 55."), link("ID:"))
	b.click(at(".crumbs", ""), link("orders"))
	b.click(button("Delete 9 matching"))
	b.see(dialog, button("Delete 9 messages"))
	s.send(`"to": "orders", "body": "late", "properties": {"n": 99}`)
	b.confirm("Delete 9 messages", "Deleted 9 messages.")

	b.click(pageHead, button("Purge"))
	b.see(dialog, button("Purge 50 messages"))
	s.send(`"to": "orders", "body": "later", "properties": {"n": 100}`)
	b.confirm("Purge 50 messages", "Purged 50 messages.")
	b.see(row("later"))
	b.see(at(".tiles div", "Dequeued"), at("dd", "0 acknowledged · 61 moved or removed"))
}

func scheduledMessagesAreCancelled(s *site, b *browser) {
	const later = `"properties": {"AMQ_SCHEDULED_DELAY": 3600000`
	s.send(`"to": "orders", "body": "once", ` + later + `}`)
	s.send(`"to": "orders", "body": "hourly", ` + later + `, "AMQ_SCHEDULED_PERIOD": 3600000, "AMQ_SCHEDULED_REPEAT": -1}`)
	s.call("POST /messages?group=acme", fmt.Sprintf(`{"to": %q, "body": %[1]q, "correlation_id": %[1]q, %s}}`, oddName, later))

	b.goTo("Scheduled")
	b.seeFigure("hourly", "Repeats", "for ever, every 1\u00a0h")
	b.seeFigure("correlation "+oddName, "Group", "acme")
	b.screenshots("scheduled")
	b.click(row(oddName), link("ID:"))
	b.see(at("pre", oddName))
	b.screenshots("scheduled-message")
	b.click(button("Cancel it"))
	b.see(dialog, at("h2", oddName))
	b.miss(at("#made, main i, dialog i", ""))
	b.confirm("Cancel 1 message", "Cancelled 1 message.")
	b.see(row("once"))
	b.miss(row(oddName))

	b.visit("browse?address=orders")
	b.see(at("section", "Scheduled"), row("hourly"))
	b.click(pageHead, button("Delete"))
	b.see(dialog, at("p", "1 pending message and 2 scheduled messages"))
	b.screenshots("delete")
	s.send(`"to": "orders", "body": "unseen"`)
	b.click(dialog, button("Delete with 3 messages"))
	b.see(dialog, at("[role=alert]", "More messages have come"))
	b.confirm("Delete with 4 messages", "Deleted orders.")
	s.says("GET /scheduled", `"total":0`)
}

func anyBytesAreSent(s *site, b *browser) {
	retained := func(want string) {
		s.t.Helper()
		b.confirm("Send", "Sent ID:")
		if got := s.call("GET /message/body?address="+url.QueryEscape("mqtt://lab/a"), ""); got != want {
			s.t.Fatalf("the body is %q, want %q", got, want)
		}
	}
	begin := func() {
		b.click(pageHead, button("Send a message"))
		b.fill("[name=name]", "lab/a")
		b.see(dialog, at("p", "MQTT devices know this topic as lab/a"))
		b.click(dialog, at("[name=retain]", ""))
	}
	refused := func(why, field string) {
		s.t.Helper()
		b.click(dialog, button("Send"))
		b.see(dialog, at("[role=alert]", why))
		b.until(field+" has the focus", fmt.Sprintf("document.activeElement.name === %q && document.activeElement.checkVisibility()", field))
	}
	b.goTo("Topics")
	begin()
	refused("An empty message is never retained", "body")
	b.fill("[name=body]", "a\r\nb\nc\r\n")
	b.click(dialog, at("summary", ""))
	b.fill("[name=properties]", "k=1\nk=2")
	b.click(dialog, at("summary", ""))
	refused("given twice", "properties")
	b.screenshots("send")
	b.fill("[name=properties]", "k=1")
	retained("a\r\nb\nc\r\n")

	begin()
	b.choose("format", "Hex")
	b.fill("[name=body]", "00 f")
	refused("hex digits", "body")
	b.fill("[name=body]", "00 ff")
	retained("\x00\xff")

	file, content := filepath.Join(s.t.TempDir(), "firmware"), "large\x00\xfe\r\n"+strings.Repeat("x", 70_000)
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
	begin()
	b.choose("format", "File")
	b.see(dialog, at("[name=file]", ""))
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{file}))
	retained(content)
}

func whatHasLeftIsNotShown(s *site, b *browser) {
	s.call("POST /messages?group=acme", `{"to": "mqtt://of/acme", "body": "theirs", "retain": true}`)
	b.goTo("Retained")
	b.seeFigure("of/acme", "Group", "acme")
	b.screenshots("retained")
	b.click(link("lab/a"))
	b.see(at("pre", "large"))
	s.send(`"to": "mqtt://lab/a", "body": "replaced", "retain": true`)
	b.see(at("pre", "replaced"))
	s.call("DELETE /retained?topic=lab.a", "")
	b.see(at("[role=alert]", "The message is not here"))
	b.miss(at("pre", ""))

	s.send(`"to": "failed", "properties": {"dlqDeliveryFailureCause": "java.lang.Throwable: Delivery[7] exceeds redelivery policy limit:{a = 1}, cause:a.NoStock: none"}`)
	b.visit("browse?address=failed")
	b.click(link("ID:"))
	b.see(at(".callout", ""), at("p", "Dead letter. a.NoStock: none (delivery 7"))
	b.screenshots("dead-letter")
	b.miss(text("{a = 1}"))
	b.miss(at("dt", "Redelivered"))

	connect(s.t, s.broker, "client-id:app").subscribeDurably("news", "all")
	b.goTo("Subscribers")
	b.see(row("app"), at("button:disabled", "Delete"))
}
