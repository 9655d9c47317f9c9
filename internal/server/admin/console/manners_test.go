//go:build interop

package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"actormq/internal/testkit/brokertest"
)

func TestInteropMarkupStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<b id="made">'&amp;%2F?#/../<img src=x onerror=console.error(1)>`
	const name = `<b id="made"><i>'&amp;%2F?#=+`
	broker := brokertest.Start(t)
	app := connect(t, broker, "client-id:"+name)
	app.subscribeDurably("unused"+name, name)
	app.send("/queue/"+name, markup+"\x1b[31m\u202e", "correlation-id:"+markup, "<u>:"+markup)

	b := open(t, broker.URL())
	shows := func(path ...part) {
		t.Helper()
		b.see(path...)
		if evaluate[bool](b, `Boolean(document.querySelector("#made, b, i, u, main img"))`) {
			t.Fatalf("markup became elements where the page shows %q", path)
		}
	}
	shows(at(".holders", name))
	for _, page := range []string{"Subscribers", "Topics", "Disk", "Actors", "Clients"} {
		b.goTo(page)
		shows(row(name))
	}
	b.click(link(name))
	shows(at("h1", name))

	b.goTo("Queues")
	b.click(row(name), button("Purge"))
	shows(dialog, at("h2", name))
	b.press(kb.Escape)
	b.click(link(name))
	shows(row("correlation "+markup), at("code", markup))
	b.click(link("ID:"))
	shows(at("pre", markup+`\u001b[31m\u202e`))
	shows(row("<u>"), at("code", markup))
	b.click(at(".facts", ""), link(markup))
	shows(at(".story", "correlation "+markup), link(name))

	b.goTo("Retained")
	b.click(button("Retain a message"))
	b.fill("[name=name]", "<i>/<u>")
	b.fill("[name=body]", markup)
	b.confirm("Send", "Sent ID:")
	shows(row("<i>/<u>"), at("code", markup))
}

func TestInteropARefusalIsShownAtItsField(t *testing.T) {
	t.Parallel()
	b := open(t, brokertest.Start(t).URL()+"/#/subscribers")
	b.click(button("Create a subscriber"))
	b.enter("client", " ", "name", " ", "topic", "a,b", "selector", "a ==")
	b.refusedAt("Create", "client", "The name is blank")
	b.enter("client", "c")
	b.miss(dialog, at(".problem, [role=alert]", ""))
	b.refusedAt("Create", "name", "The name is blank")
	b.enter("name", "n")
	b.refusedAt("Create", "topic", "comma")
	b.enter("topic", "a")
	b.refusedAt("Create", "selector", "elector")
	b.press(kb.Escape)

	b.goTo("Queues")
	b.click(button("Create a queue"))
	b.enter("name", "a,b")
	b.refusedAt("Create", "name", "comma")
	b.press(kb.Escape)
	b.click(button("Send a message"))
	b.enter("name", " ")
	b.refusedAt("Send", "name", "blank")
}

func TestInteropALongNameOrAShortWindowHidesNoButton(t *testing.T) {
	t.Parallel()
	name := "first" + strings.Repeat("W", 900) + "last"
	s := singleSite(t, "allow_anonymous: true")
	connect(t, s.broker, "client-id:"+name)
	b := s.open(adminName, adminPassword)
	b.do(chromedp.EmulateViewport(wide, 660))
	inSight := func(label string) {
		t.Helper()
		b.until(label+" is in sight", find(button(label))+"?.getBoundingClientRect().bottom <= innerHeight - scrollY")
	}
	inSight("Log out")
	b.goTo("Clients")
	b.see(row("first"), link("W…W"))
	b.click(link("Wlast"))
	b.see(at("h1", name))
	inSight("Disconnect")
}

func TestInteropRefreshingDisturbsNothing(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t)
	app := connect(t, broker)
	for n := range 60 {
		app.send(fmt.Sprintf("/queue/q%02d", n), "one")
	}
	app.sendNumbered("/queue/q01", 2)

	b := open(t, broker.URL()+"/#/queues")
	b.click(button("Last"))
	b.see(text("51–60 of 60"))
	b.click(button("Pending"))
	b.see(at("tbody tr:first-child", "q01"))

	// The row that has the focus and the selection moves to the top.
	q20 := find(row("q20"), link(""))
	evaluate[bool](b, q20+".focus(), getSelection().selectAllChildren("+q20+"), true")
	app.sendNumbered("/queue/q20", 5)
	b.see(at("tbody tr:first-child", "q20"))
	b.until("the focus and the selection have stayed", `document.activeElement.innerText === "q20" && String(getSelection()) === "q20"`)

	b.press(kb.Enter)
	b.click(row("message 2."), at("input", ""))
	b.fill("[name=selector]", "half typed")
	app.sendNumbered("/queue/q20", 40)
	b.see(row("message 40."))
	b.press(" and more")
	evaluate[bool](b, "scrollTo(0, 300), true")
	app.send("/queue/q20", "the latest")
	b.see(row("the latest"))
	b.see(button("Delete 1 selected"))
	b.until("the text and the scroll have stayed", `document.activeElement.value === "half typed and more" && scrollY === 300`)

	broker.Kill()
	b.see(at("[role=alert]", "The broker does not answer"))
	b.see(row("the latest"))
	broker.Restart()
	b.miss(at("[role=alert]", ""))
	b.see(at(".tiles div", "Pending"), at(".value", "47"))
}

func TestInteropRolesAndGroupsDecideWhatIsShown(t *testing.T) {
	t.Parallel()
	broker := brokertest.Start(t, "--debug-faults", brokertest.Config(t, `
groups:
  acme: {users: {app: {password: secret}}, quota: {max_connections: 4}}
  globex: {users: {app: {password: secret}}}
admins:
  root: {password: secret}
  viewer: {password: secret, role: read-only, group: acme}
`))
	for _, group := range []string{"acme", "globex"} {
		app := connect(t, broker, "login:"+group+":app", "passcode:secret", "client-id:"+group+"-app")
		app.send("/queue/"+group+"-orders", "one")
		app.send("/queue/"+group+"-later", "due tomorrow", "AMQ_SCHEDULED_DELAY:86400000")
		app.subscribeDurably("news", "all")
	}

	t.Run("admin", func(t *testing.T) {
		b := open(t, broker.URL()+"/#/groups")
		b.logIn("root", "secret")
		b.see(row("acme"), at(`[data-title=Connections]`, "1\nof 4"))
		b.goTo("Queues")
		b.seeFigure("acme-orders", "Group", "acme")
		b.click(row("globex-orders"), button("Purge"))
		b.confirm("Purge", "Purged 1 message.")

		b.do(chromedp.Focus(chromedp.CSS(".menu select")))
		b.press("a")
		b.miss(row("globex-orders"))
		b.seeFigure("acme-orders", "Pending", "1")
		b.goTo("Clients")
		b.see(row("acme-app"))
		b.miss(row("globex-app"))
	})

	t.Run("read-only in one group", func(t *testing.T) {
		b := open(t, broker.URL())
		b.logIn("viewer", "secret")
		b.see(text("viewer · group acme · read-only"))
		onlyReads := func() {
			t.Helper()
			b.miss(text("globex"))
			b.miss(at(".menu select, [type=checkbox]", ""))
			for _, verb := range []string{"Create", "Send", "Retain", "Pause", "Purge", "Move", "Delete", "Disconnect", "Crash", "Cancel"} {
				b.miss(at("main", ""), button(verb))
			}
		}
		for _, page := range []string{"Overview", "Topics", "Subscribers", "Retained", "Disk", "Groups", "Actors", "Clients"} {
			b.goTo(page)
			onlyReads()
		}
		b.click(link("acme-app"))
		b.see(at("h1", "acme-app"))
		onlyReads()
		b.goTo("Scheduled")
		b.see(row("acme-later"))
		onlyReads()
		b.click(link("ID:"))
		b.see(at("pre", "due tomorrow"))
		onlyReads()
		b.goTo("Queues")
		onlyReads()
		b.click(link("acme-orders"))
		b.see(row("one"))
		onlyReads()
		b.click(link("ID:"))
		b.see(at("pre", "one"))
		onlyReads()
	})
}
