package admin_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"actormq/internal/server/admin"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
	"actormq/internal/testkit/brokertest"
)

func TestAChangeAtAnOldVersionIsRefused(t *testing.T) {
	b := start(t, "")
	for _, thing := range []struct{ list, one string }{
		{"/api/v1/groups", "/api/v1/groups/x?"},
		{"/api/v1/groups/default/users", "/api/v1/groups/default/user?name=x&"},
	} {
		versionIn := func(reply string) string { return "if_version=" + decoded[struct{ Version string }](reply).Version }
		first := versionIn(b.expect(http.StatusCreated, "POST "+thing.list, `{"name": "x"}`))
		second := versionIn(b.expect(http.StatusOK, "PATCH "+thing.one+first, `{"suspended": true}`))
		contains(t, b.expect(http.StatusPreconditionFailed, "PATCH "+thing.one+first, `{"suspended": false}`), "has changed since it was read")
		b.expect(http.StatusPreconditionFailed, "DELETE "+thing.one+first, "")
		b.restart()
		same(t, "the version after two refusals and a restart", versionIn(b.expect(http.StatusOK, "GET "+thing.one, "")), second)
		b.expect(http.StatusNoContent, "DELETE "+thing.one+second, "")
		b.expect(http.StatusNotFound, "DELETE "+thing.one+second, "")
	}

	old := decoded[admin.GroupSettings](b.expect(http.StatusCreated, "POST /api/v1/groups", `{"name": "x"}`))
	b.expect(http.StatusNoContent, "DELETE /api/v1/groups/x", "")
	b.expect(http.StatusCreated, "POST /api/v1/groups", `{"name": "x"}`)
	b.expect(http.StatusPreconditionFailed, "DELETE /api/v1/groups/x?if_version="+string(old.Version), "")
}

func TestARefusalNamesTheKeyThatIsWrong(t *testing.T) {
	b := start(t, "")
	for _, try := range []struct{ line, body, path, problem string }{
		{"POST /api/v1/groups", `{"name": "a b"}`, "name", "cannot name a group"},
		{"POST /api/v1/groups", `{"name": "default"}`, "name", "already exists"},
		{"POST /api/v1/groups/default/users", `{"name": ".."}`, "name", "cannot name a user"},
		{"POST /api/v1/groups/default/users", `{"name": "u", "rules": [{"allow": "all", "mqtt": "a/#/b"}]}`, "rules 1 mqtt", "not an MQTT filter"},
		{"PATCH /api/v1/groups/default", `{"quota": {"max_disk": "much"}}`, "quota max_disk", "is not a size"},
		{"PATCH /api/v1/groups/default", `{"roles": {"a.b": [{"allow": "fly", "queue": "q"}]}}`, "roles a.b 1 allow 1", "is not one of"},
	} {
		_, reply := b.call(try.line, try.body)
		mistake := decoded[struct{ Mistake directory.Mistake }](reply).Mistake
		same(t, try.body, strings.Join(mistake.Path, " "), try.path)
		contains(t, mistake.Problem, try.problem)
	}
}

func TestAUserOfAnyNameCanBeDeleted(t *testing.T) {
	b := start(t, "")
	for _, name := range []string{"/", "//", "a/", "/a", "a/../b", "./", "%2F", "a?b#c", "usage"} {
		for _, path := range []string{"/api/v1/groups/default/users/" + url.PathEscape(name), query("/groups/default/user", "name", name)} {
			b.expect(http.StatusCreated, "POST /api/v1/groups/default/users", fmt.Sprintf(`{"name": %q}`, name))
			same(t, path, decoded[admin.User](b.expect(http.StatusOK, "PATCH "+path, `{"suspended": true}`)).Name, name)
			b.expect(http.StatusNoContent, "DELETE "+path, "")
		}
	}
	same(t, "the users that are left", get[admin.Users](b, "/groups/default/users").Total, 0)
}

func TestASuspensionSaysWhoseItIs(t *testing.T) {
	b := start(t, "allow_anonymous: true\ngroups: {off: {suspended: true, users: {u: {suspended: true}}}, old: {}, on: {}}")
	b.expect(http.StatusOK, "PATCH /api/v1/groups/on", `{"suspended": true}`)
	b.expect(http.StatusCreated, "POST /api/v1/groups/copy/restore?from=old", b.expect(http.StatusOK, "GET /api/v1/groups/old/backup", ""))
	delete(b.config.Groups, "old")
	b.restart()
	reasons := func() (all string) {
		for _, g := range get[admin.List[admin.GroupInfo]](b, "/groups").Items {
			same(t, g.Name, get[admin.GroupSettings](b, "/groups/"+g.Name).SuspendedBy, g.SuspendedBy)
			all += fmt.Sprintf("%s,%s,%s ", g.Name, g.Origin, g.SuspendedBy)
		}
		return all
	}
	same(t, "the groups", reasons(), "copy,api,restore default,api, off,file,file old,removed,removal on,file,operator ")
	same(t, "the user", get[admin.User](b, "/groups/off/users/u").SuspendedBy, directory.ByFile)
	same(t, "the file's keys", fmt.Sprint(get[admin.GroupSettings](b, "/groups/default").FileKeys), "[allow_anonymous]")

	b.expect(http.StatusOK, "PATCH /api/v1/groups/copy", `{"suspended": false}`)
	b.expect(http.StatusOK, "PATCH /api/v1/groups/copy", `{"suspended": true}`)
	contains(t, reasons(), "copy,api,operator")
}

func TestAUsersUsageCountsOnlyItsOwnClients(t *testing.T) {
	b := start(t, "groups: {a: {users: {u: {password: secret}, uu: {password: secret}}}}")
	subscribe := func(user, id string) *peer {
		p := b.dial(config.STOMP)
		p.say("CONNECT\naccept-version:1.2\nhost:h\nlogin:a:%s\npasscode:secret\nclient-id:%s", user, id)
		p.hear("CONNECTED")
		p.say("SUBSCRIBE\nid:1\ndestination:/topic/%s\nactivemq.subscriptionName:s\nreceipt:r", id)
		p.hear("RECEIPT")
		return p
	}
	subscribe("u", "here")
	subscribe("uu", "u")
	_ = subscribe("u", "away").Close()
	usage := func() admin.UserUsage { return get[admin.UserUsage](b, "/groups/a/user/usage", "name", "u") }
	brokertest.Eventually(t, "one has left", func() bool { return usage().Connections == 1 })
	b.sendIn("a", "topic://away", "x")
	same(t, "the usage", usage(), admin.UserUsage{Connections: 1, OfflineSessions: 1, Pending: 1})
}

func TestAGroupsAdminCannotHaveTheBrokerReadOrConnect(t *testing.T) {
	b := start(t, "admins: {root: {password: secret}, ann: {password: secret, group: a}}")
	root, ann := b.as("root"), b.as("ann")
	contains(t, root.expect(http.StatusCreated, "POST /api/v1/groups", `{"name": "a", "jwt": {"secret": "hunter2"}}`), "a short secret")
	for _, patch := range []string{
		`{"bridges": [{"name": "b", "url": "group://default", "in": ["mqtt://#"]}]}`,
		fmt.Sprintf(`{"jwt": {"public_key": %q}}`, t.TempDir()),
	} {
		ann.expect(http.StatusForbidden, "PATCH /api/v1/groups/a", patch)
	}
	ann.expect(http.StatusNotFound, "GET /api/v1/groups/default/user/usage?name=u", "")
	shown := ann.expect(http.StatusOK, "GET /api/v1/groups/a", "")
	same(t, "it hears of the secret", strings.Contains(shown, "hunter2") || strings.Contains(shown, "short"), false)
}

func TestAVersionChangesWithASecretAndTellsNothingOfIt(t *testing.T) {
	one, another := start(t, ""), &broker{T: t, config: configure(t, "")}
	another.restart()
	defer another.stop()
	var shown []string
	for i, b := range []*broker{one, another} {
		secret := func(word string) string {
			return fmt.Sprintf(`{"jwt": {"secret": "%s%d"}}`, strings.Repeat(word, 8), i)
		}
		first := decoded[admin.GroupSettings](b.expect(http.StatusOK, "PATCH /api/v1/groups/default", secret("first"))).Version
		line := "PATCH /api/v1/groups/default?if_version=" + string(first)
		b.expect(http.StatusOK, line, `{"jwt": {"secret": "********"}}`)
		shown = append(shown, b.expect(http.StatusOK, line, secret("second")))
		b.expect(http.StatusPreconditionFailed, line, secret("third"))
	}
	same(t, "what is shown of a group with another secret, its version included", shown[0], shown[1])
}
