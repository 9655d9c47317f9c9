//go:build interop

package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"actormq/internal/server/password"
	"actormq/internal/testkit/brokertest"
)

func control(name string) string { return fmt.Sprintf("dialog[open] [name=%q]", name) }

// enter gives the open dialog's fields their values, as names and values in turn. It serves for selects too.
func (b *browser) enter(pairs ...string) {
	b.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		b.until("the dialog has the field "+pairs[i], fmt.Sprintf(`((field) => field?.checkVisibility() &&
			Object.assign(field, {value: %q}).dispatchEvent(new Event("input", {bubbles: true})))(document.querySelector(%q))`, pairs[i+1], control(pairs[i])))
	}
}

// refusedAt goes ahead with the open dialog, and wants a problem to be shown at a field, which is in view and has the focus.
func (b *browser) refusedAt(verb, name, problem string) {
	b.t.Helper()
	b.click(dialog, at("footer button", verb))
	b.until(fmt.Sprintf("the field %s says %q", name, problem), fmt.Sprintf(`((field) => field === document.activeElement && field.checkVisibility() &&
		field.closest("label, fieldset").querySelector(".problem")?.innerText.includes(%q))(document.querySelector(%q))`, problem, control(name)))
}

// save is confirm for a dialog that has other buttons with its verb.
func (b *browser) save(verb, notice string) {
	b.t.Helper()
	b.click(dialog, at("footer button", verb))
	b.miss(dialog)
	b.see(at("#notices", notice))
}

// giveFile has a file field hold what a script yields.
func (b *browser) giveFile(name, script string) {
	b.t.Helper()
	b.see(at(control(name), ""))
	evaluate[bool](b, fmt.Sprintf(`(async () => {
		const chosen = new DataTransfer();
		chosen.items.add(new File([await %s], "file"));
		document.querySelector(%q).files = chosen.files;
		return true;
	})()`, script, control(name)))
}

func (b *browser) section(label string) {
	b.t.Helper()
	b.click(at(".tabs", ""), link(label))
	b.see(at(".tabs [aria-current]", label))
}

func (b *browser) noMarkup() {
	b.t.Helper()
	if evaluate[bool](b, `Boolean(document.querySelector("#made, b, i, u, main img"))`) {
		b.t.Fatal("markup became elements")
	}
}

func titled(title string) part { return at(`section:has(> header > h2)`, title) }

// stores wants a key of a group's settings to be this JSON.
func (s *site) stores(group, key, want string) {
	s.t.Helper()
	var settings map[string]json.RawMessage
	if err := json.Unmarshal([]byte(s.call("GET /groups/"+group, "")), &settings); err != nil {
		s.t.Fatal(err)
	}
	if got := strings.NewReplacer(`\u003e`, ">", `\u003c`, "<").Replace(string(settings[key])); got != want {
		s.t.Fatalf("%s of %s:\n got %s\nwant %s", key, group, got, want)
	}
}

const settingsFile = `
groups:
  fixed:
    policies: [{queue: "a.>", max_count: 5}]
    users: {boss: {password: secret, role: admin}, guest: {password: secret, role: read-only}}
  halted: {suspended: true}
`

func TestInteropAnAdminSetsUpAGroup(t *testing.T) {
	t.Parallel()
	eachSite(t, settingsFile, func(t *testing.T, s *site) {
		b := s.open(adminName, adminPassword)
		createsAGroup(s, b)
		keepsOthersChanges(s, b)
		setsUpRulesAndUsers(s, b)
		setsUpRoutesAndBridges(s, b)
		setsUpLogins(s, b)
		if len(s.nodes) == 1 { // these are sent as the forms above are
			fillsInTheOtherForms(s, b)
			keepsAndRemovesSecrets(s, b)
		}
		restoresAndDeletes(s, b)
		showsWhatTheFileDeclares(s, b)
		showsAnOutage(b)
		offersEachOnlyWhatItMayDo(s)
	})
}

func createsAGroup(s *site, b *browser) {
	b.goTo("Groups")
	b.click(button("Create a group"))
	b.fill(control("name"), "a b")
	b.refusedAt("Create", "name", "cannot name a group")
	b.click(dialog, at("summary", "Quotas"))
	b.enter("name", "acme", "quota.max_disk", "much")
	b.click(dialog, at("summary", "Quotas"))
	b.refusedAt("Create", "quota.max_disk", "is not a size")
	b.screenshots("group-create")
	b.enter("quota.max_disk", "1.5 GB")
	b.save("Create", "Created the group")
	b.seeFigure("Disk", "Limit", "1.5 GiB")
	if !evaluate[bool](b, `Boolean(document.querySelector(".menu option[value=acme]"))`) {
		s.t.Fatal("the picker lacks the new group")
	}

	b.click(titled("Limits for each client"), button("Change"))
	b.enter("limits.max_keep_alive", "1.5s")
	b.refusedAt("Save", "limits.max_keep_alive", "whole seconds")
	b.enter("limits.max_keep_alive", "90s")
	b.save("Save", "Saved")
	b.see(at(".facts dd", "1m 30s"))
	b.screenshots("group-quotas")
	s.stores("acme", "limits", `{"max_keep_alive":"1m30s"}`)
}

func keepsOthersChanges(s *site, b *browser) {
	b.click(titled("Quotas"), button("Change"))
	b.fill(control("quota.max_connections"), "1")
	s.call("PATCH /groups/acme", `{"quota": {"max_connections": 77, "max_destinations": 88}}`)
	b.seeFigure("Connections", "Limit", "77") // so the page has been refreshed under the dialog
	b.press("0")
	b.refusedAt("Save", "quota.max_connections", "changed this to “77”")
	b.save("Save", "Saved")
	s.stores("acme", "quota", `{"max_connections":10,"max_destinations":88,"max_subscriptions":0,"max_disk":1610612736,"max_memory":0,"max_message_rate":0,"max_byte_rate":0}`)

	b.section("Policies")
	b.click(button("Add a policy"))
	b.click(dialog, at("summary", "Retries"))
	b.enter("queue", "<i>.>", "max_age", "7d", "max_retries", "3")
	b.refusedAt("Add", "max_retries", "othing is retried without")
	b.screenshots("group-policy")
	b.click(dialog, at("label", "Retry after a NACK"), at("input", ""))
	b.save("Add", "Added the policy")

	b.click(row("7d"), button("Change"))
	b.enter("max_count", "5", "max_age", "")
	s.call("PATCH /groups/acme", `{"policies": [{"mqtt": "x/#"}, {"queue": "<i>.>", "max_age": "7d", "retry_on_nack": true, "max_retries": 4}]}`)
	b.save("Save", "Saved the policy")
	s.stores("acme", "policies", `[{"mqtt":"x/#"},{"queue":"<i>.>","retry_on_nack":true,"max_retries":4,"max_count":5}]`)

	b.click(row("mqtt://x/#"), button("Remove"))
	b.see(dialog)
	b.noMarkup()
	s.call("PATCH /groups/acme", `{"policies": [{"queue": "other"}]}`)
	b.click(dialog, button("Remove"))
	b.see(dialog, at("[role=alert]", "changed or removed this meanwhile"))
	b.click(dialog, button("Cancel"))
	s.stores("acme", "policies", `[{"queue":"other"}]`)
}

func setsUpRulesAndUsers(s *site, b *browser) {
	b.section("Roles and rules")
	b.click(button("Add a role"))
	b.click(dialog, button("Add a rule"))
	b.enter("name", "<b>.x", "rules.1.kind", "mqtt", "rules.1.mqtt", "a/#/b")
	b.refusedAt("Add", "rules.1.mqtt", "not an MQTT filter")
	b.enter("rules.1.mqtt", "<u>/#")
	b.save("Add", "Added the role")
	s.stores("acme", "roles", `{"<b>.x":[{"allow":["read"],"mqtt":"<u>/#"}]}`)
	b.see(row("allow read on mqtt://<u>/#"))
	b.screenshots("group-roles")
	b.noMarkup()

	b.section("Users")
	b.click(button("Add a user"))
	b.click(dialog, at("label", "<b>.x"), at("input", ""))
	b.click(dialog, button("Add a rule"))
	b.enter("name", "..", "password", "first", "rules.1.queue", ">")
	b.click(dialog, at("input[value=write]", ""))
	b.click(dialog, at("input[value=create]", ""))
	b.refusedAt("Add", "name", "cannot name a user")
	b.screenshots("group-user")
	b.noMarkup()
	b.enter("name", "/")
	b.save("Add", "Added the user")
	b.click(row("allow all on queue://>"), button("Change"))
	b.enter("password", "second", "role", "read-only")
	s.call("PATCH /groups/acme/user?name=/", `{"password": "another's"}`)
	b.refusedAt("Save", "password", "set a new secret")
	b.save("Save", "Saved the user")
	app := connect(s.t, s.broker, "login:acme:/", "passcode:second")
	app.sendNumbered("/queue/orders", 3)

	b.click(button("Import"))
	b.giveFile("passwords", `"no colon"`)
	b.click(dialog, button("Import"))
	b.see(dialog, at("[role=alert]", "password file:1: expected NAME:HASH"))
	b.giveFile("passwords", fmt.Sprintf("%q", "<i>:"+password.New("x")))
	b.save("Import", "Added 1 user")
	b.see(row("<i>"))
	b.screenshots("group-users")
	b.noMarkup()

	b.click(row("<b>.x"), button("Delete"))
	b.see(dialog, at("p", "closes 1 connection. It leaves 0 offline sessions, and 0 messages"))
	b.save("Delete", "Deleted acme:/.")
	b.miss(row("<b>.x"))
}

func setsUpRoutesAndBridges(s *site, b *browser) {
	b.section("Routes")
	b.click(button("Add a route"))
	b.enter("queue", "in", "to", "queue://<i>\nnowhere")
	b.refusedAt("Add", "to", "Entry 2: ")
	b.enter("to", "queue://<i>")
	b.save("Add", "Added the route")
	s.stores("acme", "routes", `[{"queue":"in","to":["queue://<i>"]}]`)
	b.see(row("queue://<i>"))
	b.screenshots("group-routes")
	b.noMarkup()

	keys := make(chan string, 1)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case keys <- r.Header.Get("X-Key"):
		default:
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	s.t.Cleanup(hook.Close)
	b.section("Bridges")
	b.click(button("Add a bridge"))
	b.enter("name", "hook", "url", hook.URL)
	b.click(at(control("out"), ""), button("Add a pattern"))
	b.click(dialog, button("Add a header"))
	b.enter("out.1.pattern", "up/#", "headers.1.name", "X-Key", "headers.1.value", "hunter2")
	b.refusedAt("Add", "out.1.pattern", "must begin with queue://")
	b.screenshots("group-bridge")
	b.enter("out.1.pattern", "mqtt://<u>/#")
	b.save("Add", "Added the bridge")
	b.click(row("hook"), button("Change"))
	b.click(dialog, at("summary", "Connection"))
	b.enter("timeout", "9s")
	b.save("Save", "Saved the bridge")
	s.call("POST /messages?group=acme", `{"to": "mqtt://<u>/1", "body": "x"}`)
	brokertest.Eventually(s.t, "the endpoint is called", func() bool { return len(keys) > 0 })
	if key := <-keys; key != "hunter2" {
		s.t.Fatalf("after a change to another field, the header is %q", key)
	}
	b.see(row("hook"), at(".detail", "503"))
	b.miss(text("hunter2"))
	b.screenshots("group-bridges")
	b.noMarkup()
	b.click(row("1 message waiting"), button("Remove"))
	b.see(dialog, at("p", "backlog of 1 message stays"))
	b.save("Remove", "Removed the bridge")
}

func setsUpLogins(s *site, b *browser) {
	b.section("Logins")
	b.click(titled("Tokens"), button("Set up"))
	b.enter("jwt.secret", "short", "jwt.jwks_url", "<i>")
	b.refusedAt("Save", "jwt.jwks_url", "SCHEME://HOST")
	b.enter("jwt.jwks_url", "", "jwt.audience", "<i>")
	b.save("Save", "Saved")
	s.stores("acme", "jwt", `{"secret":"********","audience":"<i>"}`)
	b.see(at(".callout", "a short secret"))
	b.screenshots("group-logins")
	b.noMarkup()
	b.click(titled("Tokens"), button("Turn off"))
	b.save("Turn off", "Saved")
	s.stores("acme", "jwt", "")
}

func fillsInTheOtherForms(s *site, b *browser) {
	s.call("POST /groups", `{"name": "more"}`)
	for _, form := range []struct {
		show, card, opener, verb string
		entered                  []string // the last field is wrong
		problem, mended          string
		key, stored              string
	}{
		{"quotas", "as its sender asks", "Change", "Save", []string{"max_ttl", "1h", "default_ttl", "2h"}, "longer than max_ttl", "30m", "default_ttl", `"30m0s"`},
		{"routes", "Virtual topics", "Add", "Add", []string{"topic", "a/b"}, "MQTT's spelling", "V.>", "virtual_topics", `[{"topic":"V.>"}]`},
		{"routes", "Declared subscribers", "Add", "Add", []string{"client_id", "c", "kind", "mqtt", "qos", "0", "mqtt", "#/a"}, "not an MQTT filter", "a/#",
			"subscribers", `[{"client_id":"c","mqtt":"a/#","qos":0}]`},
		{"routes", "Destinations", "Change", "Save", []string{"destinations", "queue://a.>"}, "is a pattern", "queue://a", "destinations", `["queue://a"]`},
		{"logins", "HTTP endpoint", "Set up", "Save", []string{"http_auth.url", "nowhere"}, "SCHEME://HOST", "http://127.0.0.1:1/", "http_auth", `{"url":"http://127.0.0.1:1/"}`},
		{"logins", "LDAP", "Set up", "Save", []string{"ldap.url", "ldap://127.0.0.1:1", "ldap.user_base", "o=a", "ldap.user_filter", "(a=b)"}, "must compare", "",
			"ldap", `{"url":"ldap://127.0.0.1:1","user_base":"o=a"}`},
	} {
		b.visit("group?name=more&show=" + form.show)
		b.click(titled(form.card), button(form.opener))
		b.enter(form.entered...)
		wrong := form.entered[len(form.entered)-2]
		b.refusedAt(form.verb, wrong, form.problem)
		b.enter(wrong, form.mended)
		b.save(form.verb, "")
		s.stores("more", form.key, form.stored)
	}

	b.click(titled("Ways in"), button("Change"))
	b.click(at(control("require_tls"), ""))
	b.save("Save", "Saved")
	s.stores("more", "require_tls", "true")
	b.section("Roles and rules")
	for card, key := range map[string]string{"Rules for every client": "rules", "Clients without a login": "anonymous_rules"} {
		b.click(titled(card), button("Change"))
		b.click(dialog, button("Add a rule"))
		b.enter(key+".1.effect", "deny", key+".1.kind", "temporary")
		b.click(dialog, at("input[value=read]", ""))
		b.refusedAt("Save", key+".1", "needs either allow or deny")
		b.click(dialog, at("input[value=create]", ""))
		b.save("Save", "Saved")
		s.stores("more", key, `[{"deny":["create"],"temporary":true}]`)
	}
}

func keepsAndRemovesSecrets(s *site, b *browser) {
	s.call("PATCH /groups/more", `{"suspended": true, "bridges": [{"name": "b", "url": "http://127.0.0.1:1", "out": ["mqtt://a"], "user": "u", "password": "p", "secret": ["old", "new"]}]}`)
	b.section("Bridges")
	b.click(button("Change"))
	b.click(dialog, at("label", "Password"), button("Remove"))
	b.click(dialog, button("Remove secret 1"))
	b.refusedAt("Save", "secret.1.value", "Type this secret again")
	b.enter("secret.1.value", "new")
	b.save("Save", "Saved")
	s.stores("more", "bridges", `[{"name":"b","url":"http://127.0.0.1:1","out":["mqtt://a"],"user":"u","secret":["********"]}]`)
	b.visit("group?name=acme")
	b.see(at("h1", "acme"))
}

// showsAnOutage edits the broker's answer, since a group that is made to fail is loaded again at once.
func showsAnOutage(b *browser) {
	evaluate[bool](b, `((ask) => window.fetch = async (address, options) => {
		const answer = await ask(address, options);
		if (!new URL(address).pathname.endsWith("/groups")) return answer;
		const list = await answer.json();
		return Response.json({...list, items: list.items.map((group) => ({...group, outage: "record <i> is damaged"}))});
	})(fetch), true`)
	b.goTo("Groups")
	b.see(row("acme"), at(".badge", "not running"))
	b.click(row("record <i> is damaged"), link("acme"))
	b.see(at(".callout", "Not running. Record <i> is damaged."))
	b.click(button("Delete"))
	b.see(dialog, at("p", "cannot be counted while it is not running"))
	b.noMarkup()
}

func restoresAndDeletes(s *site, b *browser) {
	b.click(button("Suspend"))
	b.save("Suspend", "Suspended acme")
	b.see(at(".callout", "An operator has suspended it"))
	b.click(button("Resume"))
	b.miss(at("h1", "suspended"))

	// The download is kept in the page, in place of a file.
	evaluate[bool](b, `(HTMLAnchorElement.prototype.click = function () { window.backup = fetch(this.href).then((answer) => answer.blob()); }), true`)
	b.click(button("Back up"))
	b.save("Download", "downloading the backup")
	b.goTo("Groups")
	b.click(button("Restore a group"))
	b.giveFile("backup", `"no backup"`)
	b.enter("from", "acme")
	b.see(dialog, at("p", "The group acme exists"))
	b.click(at(control("replace"), ""))
	b.see(dialog, button("Replace, deleting 4 messages"))
	b.enter("confirmation", "acme")
	b.screenshots("group-restore")
	b.enter("name", "copy")
	b.see(dialog, at("input:invalid", ""))
	b.click(at(control("replace"), ""))
	b.click(dialog, button("Restore"))
	b.see(dialog, at("[role=alert]", "Nothing was restored"))
	b.giveFile("backup", "backup")
	b.save("Restore", "Restored copy, with 1 user")
	b.see(at("main > header", "4 pending messages"))

	b.visit("group?name=copy&group=copy")
	b.see(at(".tabs a[href*='group=copy']", ""))
	b.click(button("Delete"))
	b.see(dialog, at("p", "4 messages (waiting, retained or scheduled), 1 queue"))
	b.enter("confirmation", "acme")
	b.click(dialog, button("Delete, with 4 messages"))
	b.see(dialog, at("input:invalid", ""))
	b.enter("confirmation", "copy")
	b.save("Delete", "Deleted the group copy")
	b.see(row("acme"))
	b.miss(row("copy"))
}

func showsWhatTheFileDeclares(s *site, b *browser) {
	b.see(row("halted"), at(".detail", "The configuration file suspends it"))
	s.configure(strings.Replace(settingsFile, "  halted: {suspended: true}\n", "max_connections: 99\n", 1))
	b.click(button("Reload"))
	b.save("Reload", "some keys need a restart")
	b.see(titled("Reload"), at("li", "only at a restart: max_connections"))
	b.see(row("halted"), at(".detail", "no longer declares it"))
	b.screenshots("groups")
	b.click(link("halted"))
	b.see(at("main > header", ""), button("Delete"))
	b.miss(button("Resume"))

	b.visit("group?name=default")
	b.see(at("h1", "default"))
	b.miss(button("Delete"))

	b.visit("group?name=fixed&show=policies")
	b.see(at(".declared", "under groups.fixed: policies"))
	b.see(row("queue://a.>"))
	b.screenshots("group-declared")
	for _, verb := range []string{"Add", "Change", "Remove", "Delete"} {
		b.miss(button(verb))
	}
	s.configure("grups: {}")
	b.click(button("Reload"))
	b.save("Reload", "reloaded.")
	b.see(titled("Reload"), at("li", `did you mean "groups"?`))
}

func offersEachOnlyWhatItMayDo(s *site) {
	s.call("POST /groups/acme/users", `{"name": "ann", "password": "secret", "role": "admin"}`)
	b := s.open("acme:ann", "secret")
	b.visit("group?name=acme&show=policies")
	b.see(row("queue://other"))
	b.miss(at("main button", ""))
	b.section("Users")
	b.click(row("<i>"), button("Suspend"))
	b.save("Suspend", "Suspended acme:<i>")
	b.miss(button("Import"))
	b.visit("group?name=fixed")
	b.see(text(`There is no group "fixed"`))

	b = s.open("fixed:guest", "secret")
	b.visit("group?name=fixed&show=users")
	b.see(row("boss"), at(".badge", "in the file"))
	b.miss(at("main button", ""))
}

func TestInteropAnAdminChangesAndRecoversACluster(t *testing.T) {
	t.Parallel()
	s := clusterSite(t, "groups: {acme: {}}")
	b := s.open(adminName, adminPassword)
	node := func(name string) []part { return []part{at("table[aria-label=nodes]", ""), row(name)} }
	b.goTo("Cluster")
	b.click(button("Move a group"))
	b.enter("group", "acme", "shard", "7")
	b.save("Move", "acme is being moved")
	b.see(at("table[aria-label=shards]", ""), row("Shard 7"), link("acme"))
	b.miss(titled("Under way"))
	b.miss(button("Recover"))

	b.click(button("Add a node"))
	b.enter("name", "<u>", "address", "<i>")
	b.refusedAt("Add", "name", "<u>")
	b.enter("name", "n3")
	b.miss(dialog, at(".problem", ""))
	b.refusedAt("Add", "address", "<i>")
	b.noMarkup()
	b.enter("address", brokertest.ReserveAddress(t))
	b.save("Add", "Added n3")
	b.see(append(node("n3"), at(".badge", "down"))...)
	b.screenshots("cluster")
	b.click(append(node("n3"), button("Remove"))...)
	b.enter("confirmation", "n3")
	b.save("Remove", "n3 is leaving")
	b.miss(node("n3")...)

	lost := s.nodes.Without(s.broker)
	first, second := lost[0].View().Node, lost[1].View().Node
	lost[0].Kill()
	b.see(append(node(first), at(".badge", "down"))...)
	b.click(append(node(second), button("Remove"))...)
	b.enter("confirmation", second)
	b.click(dialog, button("Remove"))
	b.see(dialog, at("[role=alert]", "majority"))
	b.click(dialog, button("Cancel"))

	lost[1].Kill()
	b.click(button("Recover"))
	b.see(dialog, at("p", "may lack the latest writes, with the groups"))
	b.miss(button("Drain"))
	b.screenshots("cluster-recover")
	b.enter("confirmation", "lose "+first+" "+second)
	b.save("Recover", "The cluster goes on without")
	b.miss(node(first)...)
	b.see(button("Add a node"))
}
