package auth

import (
	"strings"
	"testing"

	"actormq/actors"
	"actormq/internal/base/message"
)

// expectRights takes lines such as "read queue://a yes". A bare name is an MQTT topic, and "some" is yes for a part.
func expectRights(t *testing.T, login *Login, lines ...string) {
	t.Helper()
	for _, line := range lines {
		words := strings.Fields(line)
		action := map[string]actors.Action{"read": actors.Read, "write": actors.Write, "create": actors.Create}[words[0]]
		to := message.ParseDestination(words[1], 0)
		if to.IsZero() {
			to = message.TopicNamed(message.SwapMQTT(words[1]))
		}
		got := map[[2]bool]string{{true, true}: "yes", {true, false}: "some", {false, false}: "no"}[[2]bool{login.Allows(action, to), login.AllowsAll(action, to)}]
		if got != words[2] {
			t.Errorf("%s as %q: got %q", line, login.user, got)
		}
	}
}

func TestRules(t *testing.T) {
	g := newGate(t, parse(t, `
allow_anonymous: true
rules:
  - {allow: [read, write], mqtt: "devices/%u/#"}
  - {allow: all, queue: "replies.%c.>"}
anonymous_rules:
  - {allow: read, topic: news}
users:
  a.b: {password: x}
  backend:
    password: x
    rules:
      - {allow: read, topic: ">"}
      - {deny: read, topic: devices.*.keys.>}
      - {deny: create, temporary: true}
`, ""), true)
	expectRights(t, must(offer{user: "a.b", password: "x", clientID: "one"}.to(g)),
		"write devices/a.b/t yes", "write devices/a/b/t no", "create devices/a.b/t no", "read devices/+/t some", "read # some",
		"read other/# no", "write queue://devices.a/b.t no", "create queue://replies.one yes", "read queue://replies.two no", "read news no",
		"create temp-queue://x yes", "read topic://ActiveMQ.Advisory.TempQueue yes", "read topic://ActiveMQ.Advisory.Connection no")
	expectRights(t, must(offer{user: "backend", password: "x"}.to(g)),
		"read devices/x/t yes", "read devices/x/keys no", "read devices/x/keys/# no", "read devices/# some", "read $SYS/broker/uptime no",
		"create temp-queue://x no", "write temp-queue://x yes", "read queue://replies..x no")
	for _, clientID := range []string{"*", ">", "one.x"} {
		expectRights(t, must(offer{clientID: clientID}.to(g)), "read queue://replies.one.x no", "write devices//t no", "read news yes")
	}
}

const withRoles = `
allow_anonymous: true
roles:
  producers: [{allow: [write, create], queue: orders.>}]
  repliers: [{allow: all, temporary: true}, {allow: read, queue: "inbox.%u"}]
  careful: [{deny: write, queue: orders.held}]
  guests: [{allow: read, topic: news}]
  empty: []
anonymous_roles: [guests]
users:
  shop: {password: x, roles: [producers, repliers, careful], rules: [{allow: read, topic: prices}]}
  unlisted: {password: x}
  misspelt: {password: x, roles: [producer]}
  hollow: {password: x, roles: [empty]}
  viewer: {password: x, role: read-only, roles: [guests]}
`

func TestRolesWithAndWithoutDenyByDefault(t *testing.T) {
	for setting, otherwise := range map[string]string{"true": "no", "false": "yes"} {
		g := newGate(t, parse(t, withRoles+"deny_by_default: "+setting, ""), true)
		as := func(user string) *Login { return must(offer{user: user, password: "x"}.to(g)) }
		expectRights(t, as("shop"), "write queue://orders.eu yes", "read queue://orders.eu no", "write queue://orders.held no", "read prices yes",
			"read queue://inbox.shop yes", "read news no", "create temp-queue://x yes", "write temp-topic://x yes")
		expectRights(t, as("unlisted"), "read queue://orders.eu "+otherwise, "write news "+otherwise, "create temp-queue://x "+otherwise,
			"read topic://ActiveMQ.Advisory.TempQueue yes", "read topic://ActiveMQ.Advisory.TempTopic yes")
		for _, login := range []*Login{as("misspelt"), as("hollow")} {
			expectRights(t, login, "write queue://orders.eu no", "read news no", "write temp-queue://x "+otherwise)
		}
		for _, login := range []*Login{as("viewer"), must(offer{}.to(g))} {
			expectRights(t, login, "read news yes", "write news no", "read temp-queue://x "+otherwise)
		}
	}
}

func TestChangesToRolesReachConnectedClients(t *testing.T) {
	g := newGate(t, parse(t, "", ""), true)
	must(g.directory.CreateGroup("acme", []byte(`{"roles": {"a": [{"allow": "read", "queue": "a"}], "b": [{"allow": "read", "queue": "b"}]}}`)))
	must(g.directory.AddUser("acme", "u", []byte(`{"password": "x", "roles": "a,b"}`)))
	login := must(offer{user: "acme:u", password: "x"}.to(g))
	if _, err := g.directory.ChangeGroup("acme", []byte(`{"roles": {"a": [{"allow": "all", "queue": ">"}]}, "when_full": "?"}`)); err == nil {
		t.Fatal("a bad patch was taken")
	}
	must(g.directory.ChangeGroup("acme", []byte(`{"roles": {"b": null}}`)))
	expectRights(t, login, "read queue://a yes", "write queue://a no", "read queue://b no")
	if roles := login.group.State().Roles; len(roles) != 1 {
		t.Errorf("the roles are %v", roles)
	}
	must(g.directory.ChangeUser("acme", "u", []byte(`{"roles": ["b"]}`)))
	expectRights(t, login, "read queue://a no")
}

func TestMosquittoACL(t *testing.T) {
	g := newGate(t, parse(t, "{allow_anonymous: true, acl_file: acl, users: {alice: {password: x}, bob: {password: x}}}", `
topic read public/#
user alice
topic #
topic deny secret/#
topic read $SYS/%u
pattern write status/%c
`), true)
	expectRights(t, must(offer{clientID: "a/b"}.to(g)), "read public/x yes", "create public/x yes", "write public/x no", "write status/a/b no")
	expectRights(t, must(offer{user: "alice", password: "x"}.to(g)),
		"write x yes", "read secret no", "read # some", "read $SYS/%u yes", "read $SYS/alice no", "write queue://x no")
	expectRights(t, must(offer{user: "bob", password: "x", clientID: "b.1"}.to(g)), "read public/x no", "write status/b.1 yes", "read status/b.1 no")
}

func TestAReadOnlyUserHasOnlyItsOwnRules(t *testing.T) {
	g := newGate(t, parse(t, `
acl_file: acl
rules: [{allow: all, queue: ">"}, {deny: read, topic: news.secret}]
users:
  viewer: {password: x, role: read-only}
  reader: {password: x, role: read-only, rules: [{allow: read, topic: news.>}]}
  listed: {password: x, role: read-only}
  boss: {password: x, role: admin}
`, "pattern readwrite #\nuser listed\ntopic write mine"), true)
	expect(t, g, map[offer]string{{user: "viewer", password: "x"}: "denied"})
	expectRights(t, must(offer{user: "reader", password: "x"}.to(g)), "read news/a yes", "read news/secret no", "write news/a no", "read queue://q no")
	expectRights(t, must(offer{user: "listed", password: "x"}.to(g)), "write mine yes", "write other no", "read queue://q no")
	expectRights(t, must(offer{user: "boss", password: "x"}.to(g)), "write other yes", "read queue://q yes")
}

func TestHasUserTellsWhoCouldStillLogIn(t *testing.T) {
	g := newGate(t, parse(t, "users: {a: {password: x}, resting: {suspended: true}}", ""), true)
	must(g.directory.AddUser("default", "leaving", []byte(`{"password": "x"}`)))
	var list actors.UserList = must(offer{user: "a", password: "x"}.to(g))
	if !list.HasUser("leaving") || !list.HasUser("resting") {
		t.Error("a user is missing")
	}
	if err := g.directory.DeleteUser("default", "leaving"); err != nil || list.HasUser("leaving") {
		t.Errorf("a deleted user is still there (%v)", err)
	}
	must(g.directory.ChangeGroup("default", []byte(`{"allow_unlisted_certificates": true}`)))
	if !list.HasUser("leaving") {
		t.Error("a certificate could still bear the name")
	}
}

func TestRightsFollowChangesButOutliveTheirUser(t *testing.T) {
	g := newGate(t, parse(t, "", ""), true)
	must(g.directory.AddUser("default", "a", []byte(`{"password": "x"}`)))
	login := must(offer{user: "a", password: "x"}.to(g))
	expectRights(t, login, "write queue://q yes")
	must(g.directory.ChangeUser("default", "a", []byte(`{"rules": [{"deny": "write", "queue": "q"}]}`)))
	expectRights(t, login, "write queue://q no", "write queue://other yes")
	if err := g.directory.DeleteUser("default", "a"); err != nil {
		t.Fatal(err)
	}
	expectRights(t, login, "write queue://q no")
}

func TestOverlapsAgreesWithTryingEveryName(t *testing.T) {
	spell := func(levels ...string) (all []string) {
		all = append(all, levels...)
		for i := 0; strings.Count(all[i], ".") < 2; i++ {
			for _, level := range levels {
				if !strings.HasSuffix(all[i], ">") {
					all = append(all, all[i]+"."+level)
				}
			}
		}
		return all
	}
	names, patterns := spell("a", "b"), spell("a", "b", "*", ">")
	for _, p := range patterns {
		for _, q := range patterns {
			var want bool
			for _, name := range names {
				want = want || message.Matches(p, name) && message.Matches(q, name)
			}
			if message.Overlaps(p, q) != want {
				t.Errorf("%s and %s: want %v", p, q, want)
			}
		}
	}
}
