package fleet

import (
	"time"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

// Broker is what a fleet runs against. All calls, both ways, are made on the loop, and none blocks.
type Broker interface {
	Speaks(scenario.Protocol) bool
	// Account says how a class's clients log in.
	Account(*scenario.Group, *scenario.Class) Account
	// Dial starts a connection. A failure comes later, as Receiver.Closed.
	Dial(scenario.Protocol, Receiver) Pipe
	// Now is the time by the broker's clock.
	Now() time.Time
}

// Account is a login, and the level, if any, that goes before all its group's names and client ids.
type Account struct{ User, Password, Prefix string }

// Pipe is a connection to the broker.
type Pipe interface {
	// Write takes the bytes over.
	Write([]byte)
	// Pause stops reading, or resumes it.
	Pause(bool)
	// Close follows what was written.
	Close()
}

// Receiver is told what comes out of a Pipe, and takes the bytes over.
type Receiver interface {
	Received([]byte)
	Closed(cause string)
}

// Simulated is a Broker that can be given faults of its own, operated and looked into.
type Simulated interface {
	// Inject calls struck when the fault takes effect, if it does.
	Inject(fault Fault, struck func(detail string))
	// StopFaults calls off the faults that have yet to strike.
	StopFaults()
	// Operate calls done, later, in any case. After an error the operation may have taken effect.
	Operate(op Operation, done func(error))
	// Takeovers lists a cluster's so far.
	Takeovers() []history.Takeover
	// Idle reports whether it has just so many connections, and nothing scheduled, prepared or in flight.
	Idle(connections int) bool
	// Audit calls done, later, with what it has and has removed. It fails if the broker is down, or that changed meanwhile.
	Audit(h *history.History, done func(*history.Audit, error))
}

// Operation is one request of an operator.
type Operation struct {
	Kind  scenario.ActionKind
	Group string
	// Address is a backlog's, and To that of a move. Name is a client's to disconnect, or a user's to suspend.
	Address, To, Name string
	Undo              bool // it ends a pause or a suspension
}
