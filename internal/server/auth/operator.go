package auth

import (
	"fmt"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/auth/external"
	"actormq/internal/server/config"
	"actormq/internal/server/password"
)

// Operator is who made an HTTP request. It is also the actors.Access of that operator's receivers.
type Operator struct {
	Name  string      // empty while the port is open
	Role  config.Role // config.RoleAdmin or config.RoleReadOnly
	Group string      // the only group that it may see; empty for the whole broker

	gate    *Gate
	checker *password.Checker // of the password that it gave, if any
	login   *Login            // of a group's user that only sends and consumes: see Gate.Messenger
}

// Pass is an Operator as the node that admitted it tells another.
type Pass struct {
	Name       string      `json:"name"`
	Role       config.Role `json:"role,omitempty"` // a user has none
	Group      string      `json:"group"`
	ByPassword bool        `json:"by_password"`
	IsUser     bool        `json:"is_user,omitempty"`
	// These are a user's.
	Secure bool            `json:"secure,omitempty"`
	Grant  *external.Grant `json:"grant,omitempty"`
}

// Pass holds no secret, and is worth something only on the cluster's own port.
func (o Operator) Pass() Pass {
	p := Pass{Name: o.Name, Role: o.Role, Group: o.Group, ByPassword: o.checker != nil, IsUser: o.IsUser()}
	if p.IsUser {
		p.Secure, p.Grant = o.login.way.secure, o.login.grant.Load()
	}
	return p
}

// Honour takes another node's word for an operator.
func (g *Gate) Honour(p Pass) Operator {
	o := Operator{Name: p.Name, Role: p.Role, Group: p.Group, gate: g}
	if p.IsUser {
		o.login = g.honourUser(p)
	} else if p.ByPassword {
		_, o.checker = g.account(p.Name)
	}
	return o
}

// Sees reports whether the operator may know of the group.
func (o Operator) Sees(group string) bool { return o.Group == "" || o.Group == group }

// MayChange reports whether the operator may change what it sees.
func (o Operator) MayChange() bool { return o.Role == config.RoleAdmin }

// Allows implements actors.Access. Rules do not bind operators.
func (o Operator) Allows(actors.Action, message.Destination) bool { return o.MayChange() }

// AllowsAll implements actors.Access.
func (o Operator) AllowsAll(actors.Action, message.Destination) bool { return o.MayChange() }

// Revoked implements actors.Revocable: it says why the same request would no longer be from the same operator.
func (o Operator) Revoked() error {
	var why string
	switch now, checker := o.gate.account(o.Name); {
	case o.Name == "" && !o.gate.directory.HasAdmins():
		return nil
	case o.Name == "":
		why = "an admin was defined, so a login is needed"
	case checker == nil:
		why = "the login was deleted, or lost its role"
	case now.Role == "":
		why = "the user or its group is suspended"
	case o.checker != nil && checker != o.checker:
		why = "the login's password was changed"
	case now.Role != o.Role || now.Group != o.Group:
		why = "the login's role or group was changed"
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", actors.ErrDenied, why)
}
