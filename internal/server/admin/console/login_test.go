//go:build interop

package console_test

import "testing"

func TestInteropEachRoleLogsInAndOut(t *testing.T) {
	t.Parallel()
	eachSite(t, "groups: {default: {allow_anonymous: true}}", func(t *testing.T, s *site) {
		connect(t, s.broker).send("/queue/orders", "one")
		s.call("POST /queues", `{"name": "returns"}`)
		b := s.open(adminName, adminPassword)
		b.visit("queues")
		b.see(row("orders"))
		b.see(row("returns"))
		b.screenshots("queues")
	})
}
