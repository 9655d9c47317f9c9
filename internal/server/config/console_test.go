package config

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestTheConsolesKeysAreChecked(t *testing.T) {
	const usual = `console: {idle_timeout: 5m, oidc: {issuer: "https://id.example.com", client_id: c, scopes: [groups],
  redirect_url: "https://example.com/mq/api/v1/oidc/callback", operators: [{claim: groups, value: 7, role: admin, group: g}]}}`
	file := filepath.Join(t.TempDir(), "broker.yaml")
	load := func(yaml string) (*Config, error) {
		write(t, file, yaml)
		return Load(nil, func(name string) string {
			return map[string]string{"ACTORMQ_CONFIG": file, "ACTORMQ_CONSOLE_OIDC_CLIENT_SECRET": "s"}[name]
		})
	}
	c := must(load(usual)).Console
	if c.Idle() != 5*time.Minute || c.Lifetime() != 12*time.Hour || c.OIDC.ClientSecret != "s" || c.OIDC.ConsoleURL() != "https://example.com/mq/" || c.OIDC.Operators[0].Value != "7" {
		t.Errorf("read as %+v", c)
	}
	if warnings := strings.Join(must(load(usual)).Warnings(nil), "\n"); !strings.Contains(warnings, `console.oidc.operators.1.group: there is no group "g"`) {
		t.Errorf("the warnings: %s", warnings)
	}
	for _, mistake := range [][3]string{
		{"5m", "0", "console.idle_timeout: give a time from 1s"},
		{"5m", "30", "with a unit"},
		{"idle_timeout: 5m", "session_lifetime: 365d", "console.session_lifetime"},
		{"https://id", "http://id", "console.oidc.issuer: expected https"},
		{"id.example.com", "id.example.com/.well-known/openid-configuration", "the issuer itself"},
		{"client_id: c,", "", "client_id"},
		{"api/v1/oidc/callback", "", "console.oidc.redirect_url"},
		{"[groups]", "profile groups", "not one scope"},
		{"role: admin, ", "", "console.oidc.operators.1: it needs a claim, a value and a role"},
		{"group: g", "group: g/h", "cannot name a group"},
		{"[{claim: groups, value: 7, role: admin, group: g}]", "[]", "would admit nobody"},
		{"client_id: c,", "client_id: c, tls: {ca: none.pem},", "console.oidc.tls: cannot read"},
	} {
		if _, err := load(strings.Replace(usual, mistake[0], mistake[1], 1)); err == nil || !strings.Contains(err.Error(), mistake[2]) {
			t.Errorf("with %q for %q: %v", mistake[1], mistake[0], err)
		}
	}
}
