package admin_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"actormq/internal/server/directory"
	"actormq/internal/testkit/brokertest"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/datadir"
	"actormq/persistence/keys"
)

const backupAdmins = "admins: {root: {password: secret}, ann: {password: secret, group: a}}\n"

func startNodes(t *testing.T, count int, yaml string) nodes {
	var all nodes
	peers := brokertest.Peers(t, count)
	for i := range count {
		b := &broker{T: t, login: "root", config: configure(t, fmt.Sprintf("cluster: {node: n%d, peers: %q, secret: %s}\n%s", i, peers, brokertest.Secret, yaml))}
		all = append(all, b)
	}
	t.Cleanup(func() {
		var stopping sync.WaitGroup // one by one, the last would each wait for another to take over
		for _, b := range all {
			if b.Node != nil {
				stopping.Go(b.stop)
			}
		}
		stopping.Wait()
	})
	for _, b := range all {
		b.restart()
	}
	for _, b := range all {
		brokertest.Eventually(t, "the node is ready", func() bool { return b.Member.Unready() == "" })
	}
	return slices.Clone(all)
}

// messagesIn counts those of each group in a backup, which must have no records but those of its groups.
func messagesIn(t *testing.T, backup string) map[string]int {
	t.Helper()
	names, counts := map[persistence.GroupID]string{}, map[string]int{}
	must(datadir.ReadBackup(strings.NewReader(backup), datadir.Format, func(page commit.Write) error {
		if page.Group == persistence.System {
			for _, g := range must(directory.List(page.Batch)) {
				names[g.ID], counts[g.Name] = g.Name, 0
			}
			return nil
		} else if names[page.Group] == "" {
			t.Fatalf("the backup has records under the id %d, and no such group", page.Group)
		}
		for _, entry := range page.Batch {
			if keys.Kind(entry.Key[0]) == keys.Message && len(entry.Key) == keys.MessageKeyBytes {
				counts[names[page.Group]]++
			}
		}
		return nil
	}))
	return counts
}

func TestABackupIsWholeWhileGroupsMoveAndNodesAreDown(t *testing.T) {
	t.Parallel()
	all := startNodes(t, 5, backupAdmins+"groups: {a: {}, b: {}, c: {}, d: {}}")
	all[0].expect(http.StatusCreated, "POST /api/v1/groups", `{"name": "e"}`)
	for _, group := range strings.Fields("default a b c d e") {
		all[0].sendIn(group, "q", "x")
	}
	// One group is moved, and another replaced, while the backups are taken.
	var sent atomic.Int64
	var changed atomic.Bool
	var changing sync.WaitGroup
	t.Cleanup(changing.Wait)
	saved, through := all[0].backUp("e"), all[1]
	changing.Go(func() {
		defer changed.Store(true)
		status := func(line, body string) int {
			response := through.open(context.Background(), line, body)
			defer response.Body.Close()
			return response.StatusCode
		}
		for _, shard := range []int{9, 2, 11} { // in 2, its first, it is stored under its own id again
			for t.Context().Err() == nil && status("POST /api/v1/cluster/moves", fmt.Sprintf(`{"group": "a", "shard": %d}`, shard)) != http.StatusAccepted {
				if status("POST /api/v1/messages?group=a", `{"to": "q", "body": "x"}`) == http.StatusCreated {
					sent.Add(1)
				}
			}
			if got := status("POST /api/v1/groups/e/restore?replace=true", saved); got != http.StatusCreated {
				t.Errorf("a restore answered %d", got)
			}
		}
	})
	for i := 0; !changed.Load() || through.Member.Store.Layout().Move.Number != 0; i++ {
		confirmed := 1 + int(sent.Load())
		counts := messagesIn(t, all[i%5].expect(http.StatusOK, "GET /api/v1/backup", ""))
		if counts["a"] < confirmed {
			t.Errorf("backup %d has %d messages of the moving group, after %d were confirmed", i, counts["a"], confirmed)
		}
		delete(counts, "a")
		same(t, "the other groups", fmt.Sprint(counts), "map[b:1 c:1 d:1 default:1 e:1]")
	}
	all[0].expect(http.StatusNoContent, "DELETE /api/v1/groups/e", "")

	// Two nodes are a minority of the cluster, but a majority of some shards.
	l := all[0].Member.Store.Layout()
	homesOf := func(group string) []string { return l.Shards[l.ShardOf(must(all[0].Directory.Group(group)).ID)].Homes }
	spare := func(node string) bool { return !slices.Contains(l.Shards[0].Homes, node) }
	unmoved := []string{"b", "c", "d"}
	lost := unmoved[slices.IndexFunc(unmoved, func(group string) bool { return slices.ContainsFunc(homesOf(group), spare) })]
	first := homesOf(lost)[slices.IndexFunc(homesOf(lost), spare)]
	second := homesOf(lost)[slices.IndexFunc(homesOf(lost), func(node string) bool { return node != first })]
	stop := func(node string) {
		i := slices.IndexFunc(all, func(b *broker) bool { return b.config.Cluster.Node == node })
		all[i].stop()
		all[i].Node = nil
		all = slices.Delete(all, i, i+1)
	}
	stop(first)
	for _, b := range all {
		same(t, "with a node down", len(messagesIn(t, b.expect(http.StatusOK, "GET /api/v1/backup", ""))), 5)
		same(t, "one group", fmt.Sprint(messagesIn(t, b.expect(http.StatusOK, "GET /api/v1/groups/"+lost+"/backup", ""))), "map["+lost+":1]")
	}
	stop(second)
	brokertest.Eventually(t, "the loss is known", func() bool { return !all[0].Member.Store.Up(second) })
	contains(t, all[0].expect(http.StatusServiceUnavailable, "GET /api/v1/backup", ""), "cannot be backed up: there is no majority")
}
