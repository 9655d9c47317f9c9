package manage

import (
	"iter"

	"actormq/actors/internal/state"
	"actormq/actors/mail"
)

// Connection says whose a connection's actor is.
type Connection struct {
	Actor                     *mail.Ref
	Client, Protocol, Address string
}

// Connections yields those that have logged in, in no order.
func (g Group) Connections() iter.Seq[Connection] {
	return state.Walk(g.state.Endpoints(), func(_ state.View, _ uint64, e *state.Endpoint) (Connection, bool) {
		return Connection{e.Mailbox, e.Name, e.Login.Protocol, e.Login.Address}, true
	})
}
