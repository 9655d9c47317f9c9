package mail

import (
	"fmt"
	"runtime/debug"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"actormq/internal/base/host"
)

// lettersPerFlush bounds how long effects wait while mail keeps coming.
const lettersPerFlush = 512

// calmSpell is how long an actor must live for its next failure to start a new streak.
const calmSpell = 5 * time.Second

// Flush follows each run of letters through protoactor to the actor.
type Flush struct{}

// Mailbox is the protoactor mailbox of one incarnation. The Ref's mutex guards it.
type Mailbox struct {
	// Behavior is nil for an actor that only supervises.
	Behavior Behavior

	ref         *Ref
	host        host.Host
	invoker     actor.MessageInvoker
	activate    func()
	system      []any // protoactor's own messages, which go first
	started     bool
	closed      bool // it takes no more letters
	passivating bool
	running     bool
	busySince   time.Time
	inHand      Letter // touched only by the running activation
}

var _ actor.Mailbox = (*Mailbox)(nil)

// Incarnate begins the actor's next incarnation, for its supervisor to spawn.
// It returns nil if one is running, or if the actor has retired.
func (r *Ref) Incarnate(h host.Host) *Mailbox {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current != nil || r.retired {
		return nil
	}
	m := &Mailbox{ref: r, host: h}
	if r.create != nil {
		m.Behavior = r.create()
	}
	m.activate = m.run
	r.current, r.passivable = m, false
	return m
}

// PostUserMessage implements actor.Mailbox.
func (m *Mailbox) PostUserMessage(message any) { m.ref.Send(message.(Letter)) }

// PostSystemMessage implements actor.Mailbox.
func (m *Mailbox) PostSystemMessage(message any) {
	m.ref.mu.Lock()
	m.system = append(m.system, message)
	m.schedule()
}

// RegisterHandlers implements actor.Mailbox. The host stands in for the dispatcher.
func (m *Mailbox) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	m.invoker = invoker
}

// Start implements actor.Mailbox.
func (m *Mailbox) Start() {
	m.ref.mu.Lock()
	m.started = true
	m.schedule()
}

// UserMessageCount implements actor.Mailbox.
func (m *Mailbox) UserMessageCount() int { return m.ref.Status().Mailbox }

// schedule starts an activation unless one is running. It releases the mutex.
func (m *Mailbox) schedule() {
	idle := m.started && !m.running
	m.running = m.started
	m.ref.mu.Unlock()
	if idle {
		m.host.Go(m.activate)
	}
}

// passivate stops the incarnation without counting a restart. It releases the mutex.
func (m *Mailbox) passivate() {
	if !m.closed {
		m.closed, m.passivating = true, true
		m.system = append(m.system, &actor.Stop{})
	}
	m.schedule()
}

// run is one activation: it works until there is nothing left.
func (m *Mailbox) run() {
	defer m.contain()
	r, unflushed, now := m.ref, 0, m.host.Now()
	for {
		r.mu.Lock()
		m.busySince = now
		switch {
		case len(m.system) > 0:
			message := m.system[0]
			if m.system = m.system[1:]; len(m.system) == 0 {
				m.system = nil
			}
			_, stop := message.(*actor.Stop)
			m.closed = m.closed || stop
			r.mu.Unlock()
			if _, suspend := message.(*actor.SuspendMailbox); !suspend { // a failed mailbox is closed already
				m.invoker.InvokeSystemMessage(message)
			}
			unflushed++
		case !m.closed && r.next < len(r.letters) && unflushed < lettersPerFlush:
			m.inHand = r.take()
			r.mu.Unlock()
			m.invoker.InvokeUserMessage(m.inHand)
			m.inHand = nil
			unflushed++
		case !m.closed && unflushed > 0:
			more := r.next < len(r.letters)
			r.mu.Unlock()
			m.invoker.InvokeUserMessage(Flush{})
			if unflushed = 0; more {
				now = m.host.Now()
			}
		default:
			m.running = false
			r.mu.Unlock()
			return
		}
	}
}

// contain turns a panic into a failure for the supervisor.
func (m *Mailbox) contain() {
	reason := recover()
	if reason == nil {
		return
	}
	r := m.ref
	failure := &Failure{At: m.host.Now(), Reason: fmt.Sprint(reason), Stack: string(debug.Stack()), Streak: 1}
	r.mu.Lock()
	if last := r.failure; last != nil && failure.At.Sub(last.At) < calmSpell {
		failure.Streak += last.Streak
	}
	r.failure, m.closed, m.passivating = failure, true, false
	r.mu.Unlock()

	m.handleFailure()
	m.invoker.EscalateFailure(failure, nil) // the letter stays out of it: it may hold a password
	m.host.Go(m.activate)                   // to hear the supervisor's Stop
}

func (m *Mailbox) handleFailure() {
	defer func() { _ = recover() }() // the first panic is the one to report
	inHand := m.inHand
	m.inHand = nil
	if handler, ok := m.Behavior.(FailureHandler); ok {
		handler.Failed(inHand)
	}
}
