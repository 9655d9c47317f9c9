package main_test

import (
	"testing"

	"actormq/internal/testkit/brokertest"
)

func TestAGroupsOperatorNeedNotNameItsGroup(t *testing.T) {
	t.Parallel()
	s := shellFor(t, brokertest.Start(t, brokertest.Config(t, "groups: {acme: {users: {boss: {password: secret, role: admin}}}}")))
	s.env = append(s.env, "ACTORMQ_USER=acme:boss", "ACTORMQ_PASSWORD=secret")
	s.expect(`no role "none-such"`, "user", "add", "/", "--no-password", "--roles", "none-such")
	s.expect("suspended the user acme:/", "user", "suspend", "/")
	s.expect("suspended_by: operator", "user", "show", "/")
	s.expect("acme:/ suspended", "user", "list")
	s.expect("deleted the user", "user", "delete", "/")
	s.fails(`the user "acme:.." does not exist`, "user", "delete", "..")
	s.fails(`there is no group "default"`, "user", "show", "default:boss")

	s.run("send", "orders", "x")
	s.expect("acme orders 1 ", "queues")
	s.expect("x\n", "receive", "orders")
}
