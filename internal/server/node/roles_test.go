package node_test

import (
	"os"
	"path/filepath"
	"testing"

	"actormq/internal/testkit/brokertest"
)

func TestRolesHoldInEveryProtocolAndThroughAReload(t *testing.T) {
	t.Parallel()
	file := func(readable string) string {
		return `
deny_by_default: true
roles:
  writers: [{allow: write, topic: news.>}]
  readers: [{allow: read, topic: news.marker}, {allow: read, topic: ` + readable + `}]
users:
  writer: {password: secret, roles: [writers]}
  reader: {password: secret, roles: [readers]}
  unlisted: {password: secret}
`
	}
	flag := brokertest.Config(t, file("news.old"))
	b := brokertest.Start(t, flag)
	var readers []*client
	for _, p := range protocols {
		as := func(user string) *client { return p.connect(t, b, login{user: user}) } // a refusal ends a STOMP connection
		refused(t, as("unlisted").send(topic("news.old"), "x"), denied...)
		refused(t, as("unlisted").subscribe(topic(">")), denied...)
		refused(t, as("reader").send(topic("news.old"), "x"), denied...)
		refused(t, as("writer").subscribe(topic("news.old")), denied...)
		ok(t, as("writer").send(topic("news.unread"), "x"))
		readers = append(readers, p.connect(t, b, login{user: "reader"}, topic("news.>")))
	}
	writer := mqtt.connect(t, b, login{user: "writer"})
	expectOnly := func(readable string) {
		for _, name := range []string{"news.old", "news.new", "news.marker"} {
			ok(t, writer.send(topic(name), name))
		}
		for _, reader := range readers {
			reader.expect(t, readable, "news.marker")
		}
	}
	expectOnly("news.old")
	contains(t, reload(t, b, flag, file("news.new")), "was reloaded")
	expectOnly("news.new")
}

// makeRoles creates the group acme, in which app may use the topics under echo, and nothing else.
func makeRoles(t *testing.T, b *brokertest.Broker) {
	roles := filepath.Join(t.TempDir(), "roles.yaml")
	ok(t, os.WriteFile(roles, []byte("roles: {echoes: [{allow: all, topic: echo.>}], guests: []}"), 0o600))
	command(t, b, "group create acme --deny-by-default --anonymous-roles guests --allow all:temporary --file "+roles)
	contains(t, command(t, b, "user add acme:app --password-stdin --roles echoes,ehcoes"), `warning: roles: the group has no role "ehcoes"`)
}

func TestRolesMadeByCommandSurviveAKill(t *testing.T) {
	t.Parallel()
	b, app := brokertest.Start(t), login{user: "acme:app"}
	makeRoles(t, b)
	b.Restart()
	contains(t, command(t, b, "group show acme"), "deny_by_default: true", "echoes:", "anonymous_roles:", "temporary: true")
	contains(t, command(t, b, "user list"), "echoes,ehcoes")
	c := mqtt.connect(t, b, app)
	ok(t, c.send(topic("echo.a"), "x"))
	refused(t, c.send(topic("other"), "x"), denied...)
	command(t, b, "user change acme:app --roles none")
	refused(t, c.send(topic("echo.a"), "x"), denied...)
	command(t, b, "group change acme --deny-by-default=false --no-rules")
	ok(t, c.send(topic("other"), "x"))
}
