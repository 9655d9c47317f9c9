package config

import (
	"strings"
	"testing"

	"actormq/internal/server/password"
)

func TestWarningsNameTheirLineAndChangeNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	const authority = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
	write(t, "plain.pem", authority)
	write(t, "revoking.pem", authority+"-----BEGIN X509 CRL-----\nAAAA\n-----END X509 CRL-----\n")
	const listener = "listeners:\n- protocol: mqtt\n  address: 1\n  tls: {cert: a, key: b, client_ca: "
	for text, want := range map[string]string{
		"users:\n  a: {password: \"${SECRET}\"}":                         "c:2: users.a.password: this looks like a variable",
		"admin_password: $SECRET":                                        "c:1: admin_password: this looks like a variable",
		"data: ${HOME}/mq":                                               "c:1: data: this looks like a variable",
		"admins: {a: {password: " + string(password.New("x")) + "}}":     "c:1: admins.a.password: this looks hashed",
		"policies:\n- queue: a\n  dead_letter_queue: off":                `c:3: policies.1.dead_letter_queue: this is no switch: dead letters go to a queue named "off"`,
		"groups: {g: {policies: [{queue: a, dead_letter_queue: None}]}}": "c:1: groups.g.policies.1.dead_letter_queue: this is no switch",
		"policies: [{queue: a, dead_letter_queue: /queue/dead}]":         `c:1: policies.1.dead_letter_queue: "/queue/dead" is taken as a name`,
		"users: {a: {rules: [{deny: all, queue: \"p,q\"}]}}":             `c:1: users.a.rules.1.queue: the name "p,q" holds a comma`,
		listener + "revoking.pem}":                                       "c:1: listeners: the client_ca revoking.pem holds a revocation list",
		"groups: {acme: {}}\nadmins:\n  a: {password: x, group: amce}":   `c:3: admins.a.group: there is no group "amce", so this admin sees nothing, unless`,

		listener + "plain.pem}": "",
		"admins: {a: {password: pa$$word, group: default}}\nrules: [{allow: read, topic: $SYS}, {allow: all, mqtt: /queue/%u}]": "",
		"policies: [{queue: \">\", dead_letter_queue: \"DLQ.{name}\"}]":                                                         "",
	} {
		write(t, "c", text)
		got := strings.Join(must(load(nil, "--config=c")).Warnings(nil), "\n")
		if !strings.HasPrefix(got, want) || (got == "") != (want == "") || strings.ContainsAny(got, "\n$") {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}

	write(t, "c", "{users: {a: {password: \"${SECRET}\"}}, admins: {a: {password: x, group: made}}}")
	c := must(load(map[string]string{"SECRET": "other"}, "--config=c"))
	same(t, "the password", c.Groups[DefaultGroup].Users["a"].Password, "${SECRET}")
	same(t, "warnings, with the admin's group in the data folder", len(c.Warnings(func(string) bool { return true })), 1)
}
