//go:build interop

package console_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/oidctest"
)

const loginAdmins = `
allow_anonymous: true
admins: {ops: {password: secret}, watcher: {password: secret, role: read-only}}
`

var loginForm = at(".login", "Log in")

// isCleared wants the log-in page with a note, and nothing else of the console left in the document.
func (b *browser) isCleared(note string) {
	b.t.Helper()
	b.see(loginForm, at("[role=status]", note))
	b.until("the page is cleared", `!document.querySelector("dialog, .side, table") && !/classified|Live/.test(document.body.textContent + document.title)`)
}

func (b *browser) logOut() {
	b.t.Helper()
	b.click(button("Log out"))
	b.isCleared("You have logged out.")
}

// through follows a link that loads another document.
func (b *browser) through(path ...part) {
	b.t.Helper()
	b.see(path...)
	if _, err := chromedp.RunResponse(b.ctx, chromedp.Click(chromedp.CSS(path[len(path)-1].Selector))); err != nil {
		b.t.Fatal(err)
	}
}

func TestInteropEachRoleLogsInAndOut(t *testing.T) {
	t.Parallel()
	eachSite(t, loginAdmins, func(t *testing.T, s *site) {
		s.call("POST /groups", `{"name": "acme"}`)
		s.call("POST /groups/acme/users", `{"name": "ann", "password": "secret", "role": "admin"}`)
		for _, group := range []string{"default", "acme"} {
			s.call("POST /messages?group="+group, `{"to": "orders", "body": "classified"}`)
		}
		b := open(t, s.url+"admin/queues.jsp")
		aBrokersAdminLogsIn(s, b)
		aGroupsAdminStaysInItsGroup(s, b)
		aPausedReaderIsRevoked(s, b)
		anOperatorComesByOIDC(s, b)

		b.logIn(adminName, adminPassword)
		s.configure(loginAdmins + "console: {idle_timeout: 3s}") // longer than the page waits between its requests
		s.call("POST /reload", "")
		b.isCleared("not used for too long")
	})
}

func aBrokersAdminLogsIn(s *site, b *browser) {
	b.tryLogin("ops", "wrong")
	b.see(loginForm, at("[role=alert]", "password"))
	b.logIn("ops", "secret")
	b.see(at(".side footer", "ops · admin"))
	b.see(at("h1", "Queues"))
	got, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	if err != nil || len(got.Cookies) != 1 {
		s.t.Fatalf("the cookies: %+v, %v", got, err)
	}
	if c := got.Cookies[0]; !c.HTTPOnly || c.SameSite != "Strict" || c.Secure != strings.HasPrefix(s.url, "https") || strings.Count(s.url, "/")-2 != strings.Count(c.Path, "/") {
		s.t.Errorf("the cookie at %s: %+v", s.url, c)
	}

	s.call("POST /groups", `{"name": "brief"}`)
	b.visit("queues?group=brief")
	b.see(text("No queues"))
	s.call("DELETE /groups/brief", "")
	b.see(at("[role=alert]", "There is no group brief"))
	b.goTo("Queues")
	b.see(row("orders"))
	b.logOut()

	b.logIn("ops", "secret")
	b.visit("browse?address=orders&in=default")
	b.see(row("classified"))
	b.click(button("Purge"))
	b.see(dialog)
	s.configure(strings.Replace(loginAdmins, "ops: {password: secret}", "ops: {password: other}", 1))
	s.call("POST /reload", "")
	b.isCleared("password was changed")
	b.logIn("ops", "other")
	b.see(row("classified"))
	b.logOut()
}

func aGroupsAdminStaysInItsGroup(s *site, b *browser) {
	b.logIn("acme:ann", "secret")
	b.see(at(".side footer", "acme:ann · group acme · admin"))
	for _, page := range []string{"browse?address=orders&in=default", "queues?group=default"} {
		b.visit(page)
		b.see(at("[role=alert]", "sees only the group acme"))
		b.miss(button("Purge"))
	}
	b.screenshots("wrong-group")
	b.goTo("Queues")
	b.see(row("orders"))
	b.logOut()

	b.logIn("acme:ann", "secret")
	s.call("POST /queues?group=acme", `{"name": "<img src=x>"}`)
	s.call("POST /messages/purge?group=acme&address=orders", "")
	b.goTo("Audit")
	b.see(row("Purge orders"), at(".detail", "messages: 1"))
	b.see(row("Create a queue <img src=x>"))
	b.miss(row("Reload"))
	s.call("DELETE /groups/acme/users/ann", "")
	b.isCleared("deleted")
}

func aPausedReaderIsRevoked(s *site, b *browser) {
	b.logIn("watcher", "secret")
	b.see(at(".side footer", "watcher · read-only"))
	b.see(row("Session revoked"), at("td", "acme:ann"))
	b.screenshots("audit")
	b.click(button("Refused"))
	b.miss(row("Purge"))
	b.see(row("Log in"), at("td", "ops"))
	b.logOut()

	b.logIn("watcher", "secret")
	b.visit("browse?address=orders&in=default")
	b.see(row("classified"))
	b.click(button("Live"))
	s.configure("allow_anonymous: true")
	s.call("POST /reload", "")
	b.isCleared("deleted")
}

func anOperatorComesByOIDC(s *site, b *browser) {
	provider := oidctest.Start(s.t)
	admit := func(role string) {
		s.configure("allow_anonymous: true\nconsole: {oidc: " + provider.Config(s.url, fmt.Sprintf("[{claim: groups, value: mq, role: %s}]", role)) + "}")
		s.call("POST /reload", "")
	}
	logIn := func(groups string) {
		provider.Become(oidctest.User{Claims: oidctest.Claims{"preferred_username": "<b>olga</b>", "groups": groups}})
		b.through(at(".login a", "Log in with Example ID"))
		b.through(link("Allow"))
	}
	admit("admin")
	b.do(chromedp.Reload())
	logIn("others")
	b.see(loginForm, at("[role=alert]", "has no role"))
	b.screenshots("login")
	logIn("mq")
	b.see(at(".side footer", "oidc/<b>olga</b> · admin"))
	b.see(row("classified"))
	b.logOut()
	logIn("mq")
	b.see(row("classified"))
	admit("read-only")
	b.isCleared("settings of OpenID Connect")

	if len(s.nodes) > 1 { // a node's own log-in page leads to the console's public address
		b.do(chromedp.Navigate(s.nodes.Without(s.broker)[0].URL()))
		logIn("mq")
		b.see(at(".side footer", "olga</b> · read-only"))
		b.logOut()
	}
}

func TestInteropAnOpenConsoleAsksForALoginOnceThereIsAnAdmin(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	broker := brokertest.Start(t, "--config="+s.config)
	b := open(t, broker.URL())
	b.see(button("Live"))
	b.miss(button("Log out"))
	s.configure(loginAdmins)
	broker.Signal(syscall.SIGHUP)
	b.logIn("ops", "secret")
	b.goTo("Audit")
	b.see(row("admins.ops: added"), at("td", "a signal"))
	b.do(chromedp.EmulateViewport(360, 740))
	b.until("the log fits a phone", `[document.documentElement, ...document.querySelectorAll(".table, td, .segments")].every((e) => e.scrollWidth <= e.clientWidth)`)

	broker.Kill()
	b.see(at("[role=alert]", "does not answer"))
	evaluate[bool](b, `((later) => { Date.now = () => later; return true; })(Date.now() + 3600_000)`)
	b.isCleared("could not be reached")
}

// tryLogin fills in the log-in page, and sends it.
func (b *browser) tryLogin(user, password string) {
	b.t.Helper()
	b.fill(".login [name=user]", user)
	b.fill(".login [name=password]", password)
	b.press(kb.Enter)
}

// logIn goes through the log-in page.
func (b *browser) logIn(user, password string) {
	b.t.Helper()
	b.tryLogin(user, password)
	b.until("the console says that "+user+" is logged in", fmt.Sprintf(`document.querySelector(".side footer")?.textContent.includes(%q)`, user))
}
