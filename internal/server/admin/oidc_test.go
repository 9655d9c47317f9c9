package admin_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"actormq/internal/testkit/oidctest"
)

const oidcOperators = `[{claim: groups, value: guests, role: read-only}, {claim: realm.roles, value: mq, role: admin},
  {claim: groups, value: a-ops, role: admin, group: a}, {claim: email, value: boss@example.com, role: admin}]`

// askProvider goes as far as the provider's answer, and returns the address that it sends the browser back to.
func (tb tab) askProvider(b *broker, page string) string {
	there := tb.fetch("GET", b.url()+"api/v1/oidc/login?page="+url.QueryEscape(page), "").header.Get("Location")
	return tb.fetch("GET", there, "").header.Get("Location")
}

// comeBack follows a link from another site, and returns where in the console that ends.
func (tb tab) comeBack(b *broker, address string) string {
	tb.Helper()
	end := tb.fetch("GET", address, "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", "document")
	page, inConsole := strings.CutPrefix(end.header.Get("Location"), b.url())
	if !inConsole {
		tb.Fatalf("the log-in ends outside the console: %+v", end)
	}
	return page
}

func TestOperatorsLogInByOpenIDConnect(t *testing.T) {
	type claims = oidctest.Claims
	b, provider := start(t, ""), oidctest.Start(t)
	newTab(t).expect(http.StatusNotFound, b, "GET /oidc/login", "")
	configureWith := func(operators string) {
		b.signalReload("groups: {a: {}}\nconsole: {oidc: " + provider.Config(b.url(), operators) + "}")
	}
	configureWith(oidcOperators)
	b.expect(http.StatusUnauthorized, "GET /api/v1/queues", "") // a provider closes the port, as an admin does
	contains(t, newTab(t).expect(http.StatusOK, b, "GET /login", "").text, "Example ID", b.url()+"api/v1/oidc/login")

	admin := claims{"roles": []string{"mq"}}
	tabs := map[string]tab{}
	for name, c := range map[string]struct {
		user oidctest.User
		want string // a part of whoami, or the kind of failure
	}{
		"admin":           {oidctest.User{Claims: claims{"realm": admin, "preferred_username": "root"}}, `"name":"oidc/root","role":"admin","may_change":true,"group":""`},
		"first match":     {oidctest.User{Claims: claims{"realm": admin, "groups": "guests"}}, `"name":"oidc/u-1","role":"read-only"`},
		"by userinfo":     {oidctest.User{Info: claims{"groups": []string{"x", "a-ops"}}}, `"role":"admin","may_change":true,"group":"a"`},
		"verified email":  {oidctest.User{Claims: claims{"email": "boss@example.com", "email_verified": true}}, `"name":"oidc/boss@example.com"`},
		"typed email":     {oidctest.User{Claims: claims{"email": "boss@example.com"}, Info: claims{"email": "own@example.com", "email_verified": true}}, "denied"},
		"other's check":   {oidctest.User{Claims: claims{"email_verified": true}, Info: claims{"email": "boss@example.com", "email_verified": false}}, "denied"},
		"checked later":   {oidctest.User{Claims: claims{"groups": "x", "realm": claims{"roles": "x"}, "email": "boss@example.com"}, Info: claims{"email": "boss@example.com", "email_verified": true}}, `"role":"admin"`},
		"info unneeded":   {oidctest.User{Claims: claims{"groups": "guests", "preferred_username": "kim"}, Info: claims{"sub": "u-2"}}, `"role":"read-only"`},
		"no match":        {oidctest.User{Claims: claims{"groups": []string{"a-ops2"}}}, "denied"},
		"other's info":    {oidctest.User{Info: claims{"sub": "u-2", "realm": admin}}, "unavailable"},
		"forged":          {oidctest.User{Claims: claims{"realm": admin}, Forged: true}, "failed"},
		"other nonce":     {oidctest.User{Claims: claims{"realm": admin, "nonce": "n"}}, "failed"},
		"other audience":  {oidctest.User{Claims: claims{"realm": admin, "aud": "x"}}, "failed"},
		"other party":     {oidctest.User{Claims: claims{"realm": admin, "aud": []string{"x", oidctest.ClientID}, "azp": "x"}}, "failed"},
		"other issuer":    {oidctest.User{Claims: claims{"realm": admin, "iss": "http://localhost"}}, "failed"},
		"expired":         {oidctest.User{Claims: claims{"realm": admin, "exp": 1000}}, "failed"},
		"a name of lines": {oidctest.User{Claims: claims{"realm": admin, "preferred_username": "a\nb"}}, "failed"},
	} {
		tb := newTab(t)
		tabs[name] = tb
		provider.Become(c.user)
		end := tb.comeBack(b, tb.askProvider(b, "/queues?search=a%26b"))
		if strings.HasPrefix(c.want, `"`) {
			same(t, name, end, "#/queues?search=a%26b")
			contains(t, tb.expect(http.StatusOK, b, "GET /whoami", "").text, c.want, `"login":"oidc"`)
		} else {
			same(t, name, end, "?oidc="+c.want+"#/queues?search=a%26b")
			tb.isOut(b, "log in")
		}
	}

	provider.Become(oidctest.User{Claims: claims{"realm": admin}})
	victim, other := newTab(t), newTab(t)
	theirs := other.askProvider(b, "//localhost:1/")
	same(t, "an answer that was not asked for", victim.comeBack(b, theirs), "?oidc=failed")
	own := must(url.Parse(victim.askProvider(b, "")))
	same(t, "another's answer", victim.comeBack(b, theirs), "?oidc=failed")
	replayer := other.copied(b)
	same(t, "a page that is an address", other.comeBack(b, theirs), "#//localhost:1/")
	contains(t, replayer.comeBack(b, theirs), "?oidc=failed")
	own.RawQuery = url.Values{"state": own.Query()["state"], "code": must(url.Parse(other.askProvider(b, ""))).Query()["code"]}.Encode()
	same(t, "another's code", victim.comeBack(b, own.String()), "?oidc=failed")
	victim.isOut(b, "log in")

	log := tabs["admin"].expect(http.StatusOK, b, "GET /audit", "").text
	contains(t, log, "subject: u-1", "no entry of console.oidc.operators", "from another log-in", "console.oidc.client_secret: changed")
	same(t, "the log has the client's secret", strings.Contains(log, oidctest.ClientSecret), false)

	configureWith(strings.Replace(oidcOperators, "value: a-ops, role: admin", "value: a-ops, role: read-only", 1))
	tabs["by userinfo"].isOut(b, "settings of OpenID Connect")
	tabs["admin"].isIn(b)

	configureWith("[{claim: groups, value: guests, role: read-only}, {claim: realm.roles, value: mq, role: admin}], name_claim: nickname")
	provider.Become(oidctest.User{Claims: claims{"groups": "x", "realm": admin}, Info: claims{"nickname": "kim"}})
	other.comeBack(b, other.askProvider(b, ""))
	contains(t, other.expect(http.StatusOK, b, "GET /whoami", "").text, `"name":"oidc/kim"`)

	provider.Close()
	configureWith(oidcOperators)
	same(t, "without the provider", victim.comeBack(b, b.url()+"api/v1/oidc/login"), "?oidc=unavailable")
	tabs["admin"].isIn(b)
	b.signalReload("")
	tabs["admin"].isOut(b, "settings of OpenID Connect")
}

func theProvidersAnswerMayLandOnAnyNode(t *testing.T, ns nodes) {
	provider, tb := oidctest.Start(t), newTab(t)
	provider.Become(oidctest.User{Claims: oidctest.Claims{"groups": "a-ops"}})
	console := configure(t, "console: {oidc: "+provider.Config(ns[1].url(), oidcOperators)+"}").Console
	for _, n := range ns {
		n.Gate.Configure(console)
	}
	same(t, "the page", tb.comeBack(ns[1], tb.askProvider(ns[0], "/topics")), "#/topics")
	contains(t, tb.expect(http.StatusOK, ns[2], "GET /queues", "").text, `"name":"q0"`)
}
