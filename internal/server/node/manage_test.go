package node_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
)

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestGroupsAndUsersMadeByCommandSurviveAKill(t *testing.T) {
	t.Parallel()
	b, app := brokertest.Start(t), login{user: "acme:app"}
	mqtt.connect(t, b, login{user: "anyone"})
	policies := filepath.Join(t.TempDir(), "policies.yaml")
	ok(t, os.WriteFile(policies, []byte("quota: {max_connections: 7}\npolicies:\n- {queue: short, max_count: 1, when_full: refuse}\n"), 0o600))
	command(t, b, "group create acme --max-disk 2MB --on-denied drop --set-user-id --file "+policies)
	command(t, b, "user add acme:app --password-stdin --deny write:queue://closed")
	command(t, b, "user add acme:a/b --no-password --role read-only")
	command(t, b, "user change acme:a/b --role none")
	refused(t, errorOf(run(t, "", "group", "create", "acme", "--url", b.URL())), `the group "acme" already exists`)
	refused(t, errorOf(run(t, "", "group", "change", "acme", "--max-disk", "lots", "--url", b.URL())), `"lots" is not a size`)
	refused(t, errorOf(run(t, "\n", "user", "add", "acme:b", "--password-stdin", "--url", b.URL())), "a password has 1 to")
	refused(t, errorOf(run(t, "", "user", "suspnd", "acme:app")), "unknown command")
	ok(t, stomp.connect(t, b, app).send(queue("short"), "kept"))

	b.Restart()
	contains(t, command(t, b, "group show acme"), "max_disk: 2097152", "max_connections: 7", "on_denied: drop", "set_user_id: true")
	contains(t, command(t, b, "group list"), "acme active 2 0 of 7", "of 2.0 MiB", "default active 0")
	contains(t, command(t, b, "user list"), "acme:a/b active certificate - 0 api", "acme:app active password - 1 api")
	if listed := command(t, b, "user list acme --json"); !strings.Contains(listed, `"total":2`) || strings.Contains(listed, "$7$") {
		t.Fatal(listed)
	}
	refused(t, errorOf(mqtt.try(t, b, login{user: "anyone"})), badLogin...)
	refused(t, stomp.connect(t, b, app).send(queue("closed"), "x"), denied...)
	refused(t, stomp.connect(t, b, app).send(queue("short"), "x"), atQuota...)

	// A new group of the same name inherits nothing.
	old := stomp.connect(t, b, app)
	command(t, b, "group delete acme")
	old.expectClosed(t)
	command(t, b, "group create acme")
	refused(t, errorOf(stomp.try(t, b, app)), badLogin...)
	command(t, b, "user add acme:app --password-stdin")
	c := stomp.connect(t, b, app, queue("short"))
	ok(t, c.send(queue("short"), "new"))
	c.expect(t, "new")
	if strings.Contains(b.Log(), "secret") || strings.Contains(b.Log(), "error") {
		t.Fatal(b.Log())
	}
}

func TestRevokedClientsAreDisconnectedAndNoOthers(t *testing.T) {
	t.Parallel()
	b, app := brokertest.Start(t), login{user: "acme:app"}
	command(t, b, "group create acme")
	command(t, b, "user add acme:app --password-stdin")
	command(t, b, "user add bystander --password-stdin")
	bystander := mqtt.connect(t, b, login{user: "bystander"})
	for _, step := range [][2]string{
		{"user suspend acme:app", "user resume acme:app"},
		{"group suspend acme", "group resume acme"},
		{"user change acme:app --no-password", "user change acme:app --password-stdin"},
		{"user change acme:app --role read-only", "user change acme:app --role none"},
		{"user delete acme:app", "user add acme:app --password-stdin"},
	} {
		var clients []*client
		for _, p := range protocols {
			clients = append(clients, p.connect(t, b, app))
		}
		command(t, b, step[0])
		for i, p := range protocols {
			clients[i].expectClosed(t)
			refused(t, errorOf(p.try(t, b, app)), append(denied, badLogin...)...)
		}
		command(t, b, step[1])
	}
	ok(t, bystander.send(topic("t"), "still here"))
}

func TestReloadDropsOnlyTheRevoked(t *testing.T) {
	t.Parallel()
	flag := brokertest.Config(t, "users: {stays: {password: secret}, goes: {password: secret}}")
	b := brokertest.Start(t, flag)
	stays, goes := mqtt.connect(t, b, login{user: "stays"}), mqtt.connect(t, b, login{user: "goes"})

	contains(t, reload(t, b, flag, "users: {}\nmqqt: 1"), "not reloaded", "actormq.yaml:2: mqqt: unknown key")
	ok(t, goes.send(topic("t"), "x"))

	contains(t, reload(t, b, flag, `
max_connections: 99
users: {stays: {password: secret, rules: [{deny: write, topic: closed}]}}
groups: {acme: {users: {app: {password: secret}}}}
`), "only at a restart", "max_connections", "was reloaded")
	goes.expectClosed(t)
	ok(t, stays.send(topic("t"), "x"))
	refused(t, stays.send(topic("closed"), "x"), denied...)
	mqtt.connect(t, b, login{user: "acme:app"})
}

func TestWhatStopsAStartGetsOneLine(t *testing.T) {
	t.Parallel()
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	file := filepath.Join(t.TempDir(), "file")
	ok(t, os.WriteFile(file, nil, 0o600))
	for flag, want := range map[string]string{
		"--stomp=" + taken.Addr().String():    "cannot listen for stomp on " + taken.Addr().String(),
		"--data=" + filepath.Join(file, "in"): "not a directory",
		"--config=" + file + ".absent":        "cannot read " + file + ".absent",
		"--stomp=:0":                          "pass --allow-anonymous",
		brokertest.Config(t, "\ncolour: red"): "actormq.yaml:2: colour: unknown key",
		brokertest.Config(t, "listeners: [{protocol: mqtt, address: 0, tls: {cert: absent, key: absent}}]"): "cannot use the certificate",
	} {
		output, err := run(t, "", "serve", "--data", t.TempDir(), "--mqtt=off", "--stomp=off", "--openwire=off", "--amqp=off", "--ws=off", "--http=off", flag)
		if refused(t, err, want); strings.Count(output, "\n") != 1 {
			t.Errorf("%s: more than one line:\n%s", flag, output)
		}
	}
}

func TestConfigCheck(t *testing.T) {
	t.Parallel()
	hash := strings.TrimSpace(must(run(t, "secret\r\n", "user", "hash")))
	flag := brokertest.Config(t, "users:\n  app:\n    password_hash: "+hash)
	contains(t, must(run(t, "", "config", "check", flag)), "valid (groups: 1, users: 1, admins: 0)")
	mqtt.connect(t, brokertest.Start(t, flag), login{user: "app"})
	contains(t, must(run(t, "", "config", "check", "--mqtt=:1883")), "warning", "--allow-anonymous")
	bad := strings.TrimPrefix(brokertest.Config(t, "quota:\n  max_disk: 1 ton"), "--config=")
	refused(t, errorOf(run(t, "", "config", "check", bad)), bad+":2: quota.max_disk")
}

func TestAllowAnonymousBesideUsers(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t, brokertest.Config(t, "users: {app: {password: secret}}"), "--allow-anonymous")
	eachProtocol(t, func(t *testing.T, p protocol) {
		p.connect(t, b, login{})
		refused(t, errorOf(p.try(t, b, login{user: "app", password: "wrong"})), badLogin...)
	})
}

func TestTheCheckTheLogAndTheCommandsWarn(t *testing.T) {
	t.Parallel()
	flag := brokertest.Config(t, "policies: [{queue: a, dead_letter_queue: off}]")
	const warning = "policies.1.dead_letter_queue: this is no switch"
	contains(t, must(run(t, "", "config", "check", flag)), "actormq.yaml:1: "+warning, "the configuration is valid")
	b := brokertest.Start(t, flag)
	contains(t, b.Log(), warning)
	contains(t, command(t, b, "group create acme --file "+strings.TrimPrefix(flag, "--config=")), "warning: "+warning)
	log := reload(t, b, flag, "admins: {right: {password: x, group: acme}, wrong: {password: x, group: amce}}")
	if contains(t, log, `admins.wrong.group: there is no group "amce"`); strings.Contains(log, "admins.right") {
		t.Error(log)
	}
}
