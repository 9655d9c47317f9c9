package admin_test

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"actormq/internal/server/admin"
	"actormq/internal/testkit/brokertest"
)

// reload puts other keys of the file in force.
func (b *broker) reload(yaml string) { must(b.Reload(configure(b.T, yaml))) }

func TestARevokedOperatorsReceiverEndsAtOnce(t *testing.T) {
	const (
		root  = "admins:\n  root: {password: secret}\n"
		alice = "/api/v1/groups/default/users/alice"
	)
	change := func(patch string) func(*broker) {
		return func(b *broker) { b.expect(http.StatusOK, "PATCH "+alice, patch) }
	}
	for name, c := range map[string]struct {
		login, cause string
		revoke       func(*broker)
	}{
		"deleted":       {"alice", "deleted", func(b *broker) { b.expect(http.StatusNoContent, "DELETE "+alice, "") }},
		"suspended":     {"alice", "suspended", change(`{"suspended": true}`)},
		"new password":  {"alice", "password was changed", change(`{"password": "other"}`)},
		"demoted":       {"alice", "role or group was changed", change(`{"role": "read-only"}`)},
		"admin removed": {"ops", "deleted", func(b *broker) { b.reload(root) }},
		"admin moved":   {"ops", "role or group was changed", func(b *broker) { b.reload(root + "  ops: {password: secret, group: acme}") }},
	} {
		t.Run(name, func(t *testing.T) {
			b := start(t, root+"  ops: {password: secret}").as("root")
			b.expect(http.StatusCreated, "POST /api/v1/groups/default/users", `{"name": "alice", "password": "secret", "role": "admin"}`)
			ctx, cancel := context.WithTimeout(t.Context(), brokertest.Patience)
			defer cancel()
			listen := func(login, queue string) func() admin.Received {
				response := b.as(login).open(ctx, "POST /api/v1/receivers", `{"from": "`+queue+`"}`)
				t.Cleanup(func() { _ = response.Body.Close() })
				stream := json.NewDecoder(response.Body)
				next := func() (line admin.Received) {
					same(t, "reading the stream", stream.Decode(&line), nil)
					return line
				}
				same(t, "it has begun", next().Receiver != "", true)
				return next
			}
			revoked, bystander := listen(c.login, "q"), listen("root", "other")
			c.revoke(b)
			contains(t, revoked().Error, c.cause)
			b.send(to("other"), "x")
			same(t, "the bystander's message", bystander().Message.Text, "x")
		})
	}
}

func TestDenialAndUserIDSettingsReachTheGroup(t *testing.T) {
	acl := filepath.Join(t.TempDir(), "acl")
	same(t, "writing", os.WriteFile(acl, []byte("topic read #"), 0o600), nil)
	b := start(t, "acl_file: "+acl+"\ngroups: {acme: {acl_file: "+acl+"}, plain: {}}")
	expect := func(group string, dropDenied, setUserID bool) {
		t.Helper()
		s := b.Broker.Group(group).Settings()
		same(t, group, [2]bool{s.DropDenied, s.SetUserID}, [2]bool{dropDenied, setUserID})
	}
	expect("default", true, false)
	expect("acme", true, false)
	expect("plain", false, false)
	b.expect(http.StatusOK, "PATCH /api/v1/groups/acme", `{"suspended": true}`)
	b.expect(http.StatusConflict, "PATCH /api/v1/groups/acme", `{"on_denied": "disconnect"}`)
	b.expect(http.StatusBadRequest, "PATCH /api/v1/groups/default", `{"on_denied": "ignore"}`)
	b.expect(http.StatusOK, "PATCH /api/v1/groups/default", `{"on_denied": "disconnect", "set_user_id": true}`)
	b.restart()
	expect("default", false, true)
	contains(t, b.expect(http.StatusOK, "PATCH /api/v1/groups/default", `{"on_denied": null}`), `"on_denied":"drop"`)
	b.reload("groups: {acme: {acl_file: " + acl + ", on_denied: disconnect}, plain: {on_denied: drop, set_user_id: yes}}")
	expect("default", false, true)
	expect("acme", false, false)
	expect("plain", true, true)
}

// This is the policy that docs/operations.md gives.
func TestAPolicyBoundsAScrappedDevicesSession(t *testing.T) {
	b := start(t, "")
	b.away("sensor-1", "cmd")
	b.away("backend", "cmd")
	b.send(to("topic://cmd"), "1", "2", "3", "4")
	b.reload(`policies: [{subscriber: "sensor-*", max_count: 2, when_full: drop-oldest, abandon_after: 30d}]`)
	b.send(to("topic://cmd"), "5")
	b.await("session://sensor-1", 2, 0)
	same(t, "what is kept", b.bodies("session://sensor-1")+", "+b.bodies("session://backend"), "4 5, 1 2 3 4 5")
}
