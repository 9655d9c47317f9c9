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

// Mailbox runs one incarnation, and is its protoactor mailbox. The Ref's mutex guards it.
type Mailbox struct {
	// Behavior is nil for an actor that only supervises, and for a light one until it runs.
	Behavior Behavior

	ref         *Ref
	host        host.Host
	process     *process // nil for a light actor
	activate    func()
	busySince   int64 // in epoch ns; 0 between activations
	started     bool
	closed      bool // it takes no more letters
	passivating bool
	running     bool
}

// process is protoactor's side of an incarnation.
type process struct {
	invoker actor.MessageInvoker
	system  []any // protoactor's own messages, which go first
}

func (p *process) take() any {
	message := p.system[0]
	if p.system = p.system[1:]; len(p.system) == 0 {
		p.system = nil
	}
	return message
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
	if !r.Light() {
		if m.process = new(process); r.create != nil {
			m.Behavior = r.create()
		}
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
	m.process.system = append(m.process.system, message)
	m.schedule()
}

// RegisterHandlers implements actor.Mailbox. The host stands in for the dispatcher.
func (m *Mailbox) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	m.process.invoker = invoker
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
		if m.closed, m.passivating = true, true; m.process != nil {
			m.process.system = append(m.process.system, &actor.Stop{})
		}
	}
	m.schedule()
}

// run is one activation: it works until there is nothing left.
func (m *Mailbox) run() {
	var inHand Letter
	defer m.contain(&inHand)
	r, p, unflushed, now := m.ref, m.process, 0, m.host.Now()
	for {
		r.mu.Lock()
		m.busySince = now.UnixNano()
		switch {
		case p != nil && len(p.system) > 0:
			message := p.take()
			_, stop := message.(*actor.Stop)
			m.closed = m.closed || stop
			r.mu.Unlock()
			if _, suspend := message.(*actor.SuspendMailbox); !suspend { // a failed mailbox is closed already
				p.invoker.InvokeSystemMessage(message)
			}
			unflushed++
		case p == nil && m.Behavior == nil && !m.closed:
			r.mu.Unlock()
			m.Behavior = r.create()
			m.Behavior.Start()
			unflushed++
		case !m.closed && r.waiting() > 0 && unflushed < lettersPerFlush:
			inHand = r.take()
			r.mu.Unlock()
			m.receive(inHand)
			inHand = nil
			unflushed++
		case !m.closed && unflushed > 0:
			more := r.waiting() > 0
			r.mu.Unlock()
			m.flush()
			if unflushed = 0; more {
				now = m.host.Now()
			}
		case p == nil && m.closed:
			r.mu.Unlock()
			m.exit(nil)
			return
		default:
			m.running, m.busySince = false, 0
			r.mu.Unlock()
			return
		}
	}
}

func (m *Mailbox) receive(letter Letter) {
	switch _, crash := letter.(*Crash); {
	case crash:
		panic(CrashedOnRequest)
	case m.process != nil:
		m.process.invoker.InvokeUserMessage(letter)
	default:
		m.Behavior.Receive(letter)
	}
}

func (m *Mailbox) flush() {
	if m.process != nil {
		m.process.invoker.InvokeUserMessage(Flush{})
	} else {
		m.Behavior.Flush()
	}
}

// exit ends a light actor's incarnation. The mailbox stays marked as running, so it never runs again.
func (m *Mailbox) exit(failure *Failure) { m.ref.parent.Send(&Exited{Child: m.ref, Failure: failure}) }

// contain turns a panic into a failure for the supervisor.
func (m *Mailbox) contain(inHand *Letter) {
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

	m.handleFailure(*inHand)
	if m.process == nil {
		m.exit(failure)
		return
	}
	m.process.invoker.EscalateFailure(failure, nil) // the letter stays out of it: it may hold a password
	m.host.Go(m.activate)                           // to hear the supervisor's Stop
}

func (m *Mailbox) handleFailure(inHand Letter) {
	defer func() { _ = recover() }() // the first panic is the one to report
	if handler, ok := m.Behavior.(FailureHandler); ok {
		handler.Failed(inHand)
	}
}
