package admin_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"actormq/internal/server/admin"
	"actormq/internal/server/admin/client"
	"actormq/internal/server/config"
	"actormq/internal/testkit/brokertest"
	"actormq/persistence"
	"actormq/persistence/replicated"
)

const restoreGroups = backupAdmins + "groups: {a: {users: {filed: {password: secret}}}, small: {quota: {max_disk: 1MB}}}\n"

func (b *broker) backUp(group string) string {
	b.Helper()
	return b.expect(http.StatusOK, "GET /api/v1/groups/"+group+"/backup", "")
}

func (b *broker) restore(status int, group, params, backup string) string {
	b.Helper()
	return b.expect(status, "POST /api/v1/groups/"+group+"/restore?"+params, backup)
}

func (b *broker) usersOf(group string) (names []string) {
	for _, user := range get[admin.Users](b, "/groups/"+group+"/users").Items {
		names = append(names, user.Name)
	}
	return names
}

// strays lists the ids under which a node has records, and no group.
func (b *broker) strays() (ids []persistence.GroupID) {
	known := []persistence.GroupID{persistence.System}
	for _, g := range b.Directory.Groups() {
		known = append(known, g.ID)
	}
	snapshot := b.Store.Snapshot()
	defer snapshot.Release()
	for _, id := range must(b.Store.Groups()) {
		if !slices.Contains(known, id) && !replicated.Reserved(id) && snapshot.Each(id, func(persistence.Batch) error { return io.EOF }) != nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func (ns nodes) awaitStrays(want bool) {
	brokertest.Eventually(ns[0].T, fmt.Sprint("there being records of no group is ", want), func() bool {
		return slices.ContainsFunc(ns, func(b *broker) bool { return b.strays() != nil }) == want
	})
}

// beginRestore uploads all but the end of a backup. The function that it returns sends that, and returns the status or 0.
func (b *broker) beginRestore(group, params, backup string) (finish func() int) {
	body, feed := io.Pipe()
	request := must(http.NewRequestWithContext(b.Context(), http.MethodPost, "http://"+b.address(config.HTTP)+"/api/v1/groups/"+group+"/restore?"+params, body))
	request.SetBasicAuth(b.login, "secret")
	status := make(chan int, 1)
	go func() {
		defer close(status)
		if response, err := http.DefaultTransport.RoundTrip(request); err == nil {
			status <- response.StatusCode
			_ = response.Body.Close()
		}
	}()
	must(io.WriteString(feed, backup[:len(backup)-1]))
	return func() int {
		_, _ = io.WriteString(feed, backup[len(backup)-1:]) // the broker may have gone
		_ = feed.Close()
		return <-status
	}
}

// groupsAreRestored asks each node in turn.
func groupsAreRestored(t *testing.T, ns nodes) (large string) {
	turn := 0
	next := func() *broker { turn++; return ns[turn%len(ns)] }
	held := func(group string) string { return next().bodies("q", "group", group) }
	next().expect(http.StatusCreated, "POST /api/v1/groups", `{"name": "api", "quota": {"max_connections": 7}}`)
	for _, group := range []string{"default", "a", "api"} {
		next().expect(http.StatusCreated, "POST /api/v1/groups/"+group+"/users", `{"name": "kept"}`)
		next().sendIn(group, "q", group)
	}
	for range 3 {
		next().sendIn("api", "large", strings.Repeat("x", 600_000))
	}
	whole, large := next().expect(http.StatusOK, "GET /api/v1/backup", ""), next().backUp("api")
	same(t, "a group's backup", fmt.Sprint(messagesIn(t, large)), "map[api:4]")
	next().as("ann").expect(http.StatusForbidden, "GET /api/v1/groups/a/backup", "")
	next().as("ann").restore(http.StatusForbidden, "a", "replace=true", "")

	for group, users := range map[string]string{"default": "[kept]", "a": "[filed kept]", "api": "[kept]"} {
		own := next().backUp(group)
		for _, backup := range []string{own, whole} {
			next().sendIn(group, "q", "later")
			next().expect(http.StatusCreated, "POST /api/v1/groups/"+group+"/users", `{"name": "later"}`)
			next().restore(http.StatusCreated, group, "replace=true", backup)
			same(t, "the messages of "+group, held(group), group)
			same(t, "its users", fmt.Sprint(next().usersOf(group)), users)
		}
	}
	next().expect(http.StatusConflict, "DELETE /api/v1/groups/default", "")

	same(t, "a copy is suspended", decoded[admin.Restored](next().restore(http.StatusCreated, "copy", "from=api", whole)).Suspended, false)
	same(t, "its quota", get[admin.GroupSettings](next(), "/groups/copy").Quota.Connections, 7)
	same(t, "its messages", held("copy"), "api")
	same(t, "a copy without the file's rules is suspended", decoded[admin.Restored](next().restore(http.StatusCreated, "bare", "from=a", whole)).Suspended, true)
	next().expect(http.StatusOK, "PATCH /api/v1/groups/bare", `{"suspended": false}`)

	next().sendIn("api", "q", "later")
	short := next().backUp("a")
	contains(t, next().restore(http.StatusConflict, "api", "from=a", short), "already exists")
	contains(t, next().restore(http.StatusNotFound, "api", "replace=true", short), `the backup has no group \"api\"`)
	contains(t, next().restore(http.StatusBadRequest, "no:name", "from=a", short), "name")
	contains(t, next().restore(http.StatusBadRequest, "api", "replace=true", large[:len(large)-1]), "nothing was restored", "cut short")
	contains(t, next().restore(http.StatusBadRequest, "api", "replace=true", large[:len(large)-1000]+"y"+large[len(large)-999:]), "checksum")
	contains(t, next().restore(http.StatusTooManyRequests, "small", "replace=true&from=api", large), "max_disk")
	same(t, "after the refusals", held("api"), "api later")
	ns.awaitStrays(false)

	for range ns {
		c := must(client.New(client.Options{URL: next().address(config.HTTP), User: "root", Password: "secret"}))
		endless := io.MultiReader(strings.NewReader(large[:len(large)-100]), rand.Reader)
		err := c.Do(t.Context(), client.Request{Method: http.MethodPost, Path: "/groups/none/restore", Upload: endless})
		contains(t, fmt.Sprint(err), "nothing was restored") // and not a reset connection
	}

	finish := next().beginRestore("late", "from=api", large)
	ns.awaitStrays(true)
	next().expect(http.StatusNotFound, "GET /api/v1/queues?group=late", "")
	same(t, "the groups in a backup meanwhile", len(messagesIn(t, next().expect(http.StatusOK, "GET /api/v1/backup", ""))), 6)
	next().expect(http.StatusCreated, "POST /api/v1/groups", `{"name": "late"}`)
	same(t, "a restore whose name was taken meanwhile", finish(), http.StatusConflict)
	ns.awaitStrays(false)
	return large
}

func TestAGroupIsRestoredIntoASingleNode(t *testing.T) {
	b := start(t, restoreGroups)
	b.login = "root"
	large := groupsAreRestored(t, nodes{b})

	finish := b.beginRestore("api", "replace=true", large)
	nodes{b}.awaitStrays(true)
	b.Directory.Close() // as after a crash, nothing more is stored
	same(t, "a restore that cannot be stored succeeds", finish() == http.StatusCreated, false)
	same(t, "what it leaves", len(b.strays()), 1)
	b.restart()
	nodes{b}.awaitStrays(false)
	same(t, "the group that was to be replaced", b.bodies("q", "group", "api"), "api later")
	same(t, "the default group, under its new id", b.bodies("q"), "default")

	b.config.Disk.MinFree = 1 << 60
	b.restart()
	contains(t, b.restore(http.StatusInsufficientStorage, "api", "replace=true", large), "nothing was restored: the disk is full")
	same(t, "after a full disk", b.bodies("q", "group", "api"), "api later")
}

func TestAGroupIsRestoredIntoACluster(t *testing.T) {
	t.Parallel()
	all := startNodes(t, 3, restoreGroups)
	large := groupsAreRestored(t, all)

	name, _ := all[0].Member.Store.Leader(persistence.System)
	i := slices.IndexFunc(all, func(b *broker) bool { return b.Member.Node() == name })
	leader, others := all[i], slices.Delete(slices.Clone(all), i, i+1)
	finish := others[0].beginRestore("api", "replace=true", large)
	all.awaitStrays(true)
	leader.Member.Store.Stand(replicated.Drained)
	all.awaitStrays(false)
	same(t, "a restore whose leader has changed succeeds", finish() == http.StatusCreated, false)
	same(t, "the group that was to be replaced", others[1].bodies("q", "group", "api"), "api later")
	all.awaitStrays(false)
}
