package main_test

import (
	"regexp"
	"testing"

	"actormq/internal/testkit/brokertest"
)

func TestTheAuditLogOutlastsACrash(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	s := shellFor(t, b)
	s.run("send", "orders", "one")
	s.run("purge", "orders")
	b.Restart()
	if out := s.run("audit", "--kind", "change", "--since", "1h"); !regexp.MustCompile(`127\.0\.0\.1 +command +default +Purge \S*orders +done +messages: 1`).MatchString(out) {
		t.Errorf("the purge is not in:\n%s", out)
	}
	wantIn(t, s.run("audit", "orders", "--limit", "1"), "(1 of 2; for older ones, add --cursor ")
	s.fails("--since", "audit", "--since", "5")
}
