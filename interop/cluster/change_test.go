//go:build interop && linux

package cluster

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
)

// command runs the broker's command line against a node.
func (s *site) command(at *node, args ...string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), brokertest.Binary(s.t), append(args, "--url", at.URL(), "--user", "admin")...)
	cmd.Env = append(os.Environ(), "ACTORMQ_PASSWORD="+at.AdminPassword)
	return output(s.t, cmd)
}

func TestInteropOneNodeGrowsToFiveIsRestartedAndShrinksToThreeUnderLoad(t *testing.T) {
	t.Parallel()
	s := newSite(t, 6)
	defer s.checkLogs()
	n := s.Cluster
	n[0].Restart()
	s.command(n[0], "send", "waiting", "from the single node")
	l, finish := s.startLoad()

	members := n[:1:1]
	change := func(args ...string) {
		t.Helper()
		t.Logf("%s: %s", args, s.command(members[0], slices.Concat([]string{"cluster"}, args, []string{"--wait=1m"})...))
		l.awaitConfirmations(t)
	}
	add := func(added *node) {
		s.join(added, added, members[0])
		members = append(members, added)
		change("add", s.peer(added))
	}
	remove := func(removed *node) {
		members = members.Without(removed)
		change("remove", s.name(removed))
		brokertest.Eventually(t, "it has ended", func() bool { return !removed.Running() })
	}

	terminate.begin(s, n[0])
	s.join(n[0], n[0])
	members.Settle()
	for _, added := range n[1:5] {
		add(added)
	}
	change("move", "default", "--shard", "9")

	dead, _ := members.Settle()
	dead.Kill()
	members = members.Without(dead)
	members.Settle()
	add(n[5])
	remove(dead)

	for _, member := range slices.Clone(members) {
		brokertest.Eventually(t, "all are up, and nothing moves", func() bool {
			status := s.command(member, "cluster", "status")
			return strings.Count(status, " up ") == len(members) && !strings.Contains(status, "Under way")
		})
		change("drain", s.name(member))
		terminate.begin(s, member)
		member.Restart()
		members.Settle()
	}

	for range 2 {
		leader, _ := members.Settle()
		remove(leader)
	}
	finish()
	if got := s.command(members[2], "receive", "waiting"); got != "from the single node" {
		t.Errorf("the message that waited through it all is %q", got)
	}
}
