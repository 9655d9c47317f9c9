package admin_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"actormq/internal/server/admin"
	"actormq/internal/server/audit"
	"actormq/internal/server/directory"
	"actormq/internal/server/node"
)

// audit returns a line for each entry of one page.
func (b *broker) audit(pairs ...string) string {
	b.Helper()
	var lines []string
	for _, e := range get[admin.AuditPage](b, "/audit", pairs...).Items {
		line := fmt.Sprint(e.Operator, " ", e.Group, " ", e.Action, " ", e.Target, " ", e.Details, " ", e.Result)
		if e.Count > 1 {
			line += fmt.Sprint(" ×", e.Count)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func TestTheAuditLogSaysWhoChangedWhat(t *testing.T) {
	b := start(t, clusterGroups)
	b.login = "root"
	ann := b.as("ann")
	b.expect(http.StatusCreated, "POST /api/v1/groups", `{"name": "c", "quota": {"max_connections": 4}, "jwt": {"secret": "classified-1"}}`)
	b.expect(http.StatusOK, "PATCH /api/v1/groups/c", `{"quota": {"max_connections": 5}, "jwt": {"secret": "classified-2"},
		"bridges": [{"name": "x", "url": "http://127.0.0.1:1/in?key=classified", "headers": {"Authorization": "classified"}, "out": ["queue://none"]}]}`)
	b.expect(http.StatusBadRequest, "PATCH /api/v1/groups/c", `{"max_ttl": "classified"}`)
	ann.expect(http.StatusCreated, "POST /api/v1/groups/a/users?password=classified", `{"name": "eve", "password": "classified"}`)
	ann.send(to("orders"), "classified", "classified", "classified")
	ann.expect(http.StatusOK, "POST /api/message/orders?type=queue&body=classified", "")
	ann.act("move", "orders", `{"all": true, "limit": 1, "to": "later"}`)
	b.expect(http.StatusOK, "POST /api/v1/messages/purge?group=a&address=orders", "")
	ann.expect(http.StatusNoContent, "DELETE /api/v1/backlog?address=later", "")
	ann.expect(http.StatusNotFound, "POST /api/v1/messages/purge?group=b&address=orders", "")
	b.as("watcher").expect(http.StatusForbidden, "DELETE /api/v1/groups/b", "")
	b.expect(http.StatusOK, "POST /api/jolokia", `{"type": "exec", "mbean": "m:a=b", "operation": "sendTextMessage", "arguments": ["classified"]}`)
	b.as("classified").expect(http.StatusUnauthorized, "GET /api/v1/queues", "")
	b.as("").expect(http.StatusUnauthorized, "GET /api/v1/queues", "")
	b.expect(http.StatusOK, "GET /api/v1/groups/b/backup", "")
	b.signalReload(strings.NewReplacer("b: {}", "b: {max_ttl: 1h, users: {u: {password: classified}}}", "watcher: {password: secret", "watcher: {password: classified").Replace(clusterGroups))

	changes := b.audit("kind", "change")
	contains(t, changes, `  Reload the configuration  [admins.watcher.password: changed groups.b: changed] done
 b Reload the configuration  [max_ttl: unset → 1h0m0s users.u: added] done
ann a Delete a queue or subscriber later [messages: 1`, `] done
root a Purge orders [messages: 3] done
ann a Move messages orders [messages: 1 all: true limit: 1 to: later] done
ann a Add a user eve [password: set] done
root c Change a group  [bridges: added {"name":"x"`, "quota.max_connections: 4 → 5 jwt.secret: a secret was changed] done", "quota.max_connections: 0 → 4")
	same(t, "the transfers", b.audit("kind", "transfer"), `root b Take a backup  [] done
ann a Send a message orders [] done
ann a Send a message orders [] done ×3`)
	same(t, "the refusals", b.audit("kind", "refusal"), `  Log in  [] refused
root  Jolokia "exec" m:a=b [] refused
watcher b Delete a group  [] refused
ann a Purge orders [group: b] refused
root c Change a group  [] refused`)
	same(t, "a search", b.audit("operator", "root", "search", "ORDERS", "result", "done"), "root a Purge orders [messages: 3] done")
	same(t, "before it all", b.audit("until", "1"), "")
	purge := get[admin.AuditPage](b, "/audit", "search", "purge", "operator", "root").Items[0]
	same(t, "where from", fmt.Sprint(purge.Address, " ", purge.Via, " ", purge.Login, " ", purge.Role), "127.0.0.1 api basic admin")
	for _, bad := range []string{"kind=x", "result=x", "cursor=x", "since=x", "limit=0"} {
		b.expect(http.StatusBadRequest, "GET /api/v1/audit?"+bad, "")
	}

	same(t, "a group's view", ann.audit(), b.audit("group", "a"))
	same(t, "a group learns the addresses of the broker's admins", get[admin.AuditPage](ann, "/audit", "operator", "root").Items[0].Address, "")
	contains(t, ann.expect(http.StatusNotFound, "GET /api/v1/audit?group=b", ""), "sees only the group a")
	b.expect(http.StatusNoContent, "DELETE /api/v1/groups/c", "")
	b.expect(http.StatusCreated, "POST /api/v1/groups", `{"name": "c"}`)
	b.expect(http.StatusCreated, "POST /api/v1/groups/c/users", `{"name": "new", "password": "secret", "role": "read-only"}`)
	same(t, "the entries of a new group with an old name", get[admin.AuditPage](b.as("c:new"), "/audit").Total, 2)

	all, paged := b.audit(), ""
	for cursor, more := "", true; more; more = cursor != "" {
		paged += b.audit("limit", "3", "cursor", cursor) + "\n"
		cursor = get[admin.AuditPage](b, "/audit", "limit", "3", "cursor", cursor).Next
	}
	same(t, "the pages", paged, all+"\n")
	b.restart()
	same(t, "after a restart", b.audit(), all)
	if stored := string(must(os.ReadFile(filepath.Join(b.config.Data, audit.FileName)))); strings.Contains(stored, "classified") {
		t.Errorf("the log holds a secret or a body:\n%s", stored)
	}
}

func TestAChangeThatACrashCutsShortIsRecorded(t *testing.T) {
	b := start(t, "")
	b.expect(http.StatusCreated, "POST /api/v1/queues", `{"name": "q"}`)
	b.expect(http.StatusBadRequest, "POST /api/v1/queues", `{`)
	// The directory tells its watcher of a change once that is stored. The folder is then as a crash would leave it.
	crashed := t.TempDir()
	b.Directory.Watch(onGroupChanged(func(g *directory.Group) {
		if g.User("eve") != nil {
			if err := os.CopyFS(filepath.Join(crashed, "audit.pending"), os.DirFS(filepath.Join(b.config.Data, "audit.pending"))); err != nil {
				t.Error(err)
			}
		}
	}))
	b.expect(http.StatusCreated, "POST /api/v1/groups/default/users", `{"name": "eve", "password": "classified"}`)
	log := audit.Open(crashed, "", zap.NewNop())
	defer log.Close()
	same(t, "the entries", len(log.Entries()), 1)
	e := log.Entries()[0]
	same(t, "the entry", fmt.Sprint(e.Group, " ", e.Action, " ", e.Target, " ", e.Details, " ", e.Result), "default Add a user eve [] unknown")
	b.restart()
	same(t, "without a crash", b.audit("result", "unknown"), "")
}

func TestAStrayPasswordIsNotLogged(t *testing.T) {
	t.Parallel()
	core, logs := observer.New(zap.InfoLevel)
	b := &broker{T: t, config: configure(t, "")}
	b.Node = must(node.Start(b.config, zap.New(core)))
	defer b.stop()
	b.expect(http.StatusCreated, "POST /api/v1/queues?password=classified&group=default", `{"name": "q"}`)
	same(t, "the lines about it", logs.FilterField(zap.String("request", "POST /api/v1/queues?group=default")).Len(), 1)
}

type onGroupChanged func(*directory.Group)

func (f onGroupChanged) GroupChanged(g *directory.Group) { f(g) }
func (onGroupChanged) GroupDeleted(*directory.Group)     {}

func TestAPurgeNeedsNoRoomForItsEntry(t *testing.T) {
	b := start(t, "")
	if err := os.Mkdir(filepath.Join(b.config.Data, audit.FileName), 0o700); err != nil { // every write now fails
		t.Fatal(err)
	}
	b.send(to("q"), "x")
	same(t, "purged", b.act("purge", "q", "").Count, 1)
	same(t, "the entry", b.audit("kind", "change"), " default Purge q [messages: 1] done")
}
