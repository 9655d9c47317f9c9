package actors

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"actormq/actors/internal/memory"
)

// manager is a failover client, which after a reconnect repeats a branch's begin and sends.
type manager struct {
	*peer
	sequence uint64
}

func (w *world) manager() *manager {
	return &manager{peer: w.connect(Login{ClientID: "app", ConnectionID: "c", Replays: true})}
}

func (m *manager) begin(xid string, bodies ...string) *Tx {
	m.w.Helper()
	tx, err := m.BeginBranch(xid)
	same(m.w, "beginning", err, nil)
	for _, body := range bodies {
		m.sequence++
		same(m.w, "sending", tx.Publish(m.Client, Send{Msg: text("out", body), Origin: "p", Sequence: m.sequence}), nil)
	}
	return tx
}

type request = func(c *Client, xid string, done func(error))

var commitPrepared, rollBack request = (*Client).CommitBranch, (*Client).RollbackBranch

func prepare(c *Client, xid string, done func(error)) {
	c.PrepareBranch(xid, func(_ bool, err error) { done(err) })
}

func commitOnePhase(c *Client, xid string, done func(error)) {
	if tx := c.Branch(xid); tx != nil {
		tx.Commit(c, done)
	} else {
		done(ErrNotFound)
	}
}

func says(err error, words string) bool { return err != nil && strings.Contains(err.Error(), words) }

var errUnanswered = errors.New("no answer yet")

// ask returns where the answer to a step is put.
func (p *peer) ask(xid string, asked request) *error {
	answer := errUnanswered
	asked(p.Client, xid, func(err error) { answer = err })
	p.poke()
	p.w.settle()
	return &answer
}

func (p *peer) must(xid string, steps ...request) {
	p.w.Helper()
	for _, asked := range steps {
		same(p.w, "the answer", *p.ask(xid, asked), nil)
	}
}

func TestAReplayedBranchChangesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		before, after []request
		want          []string
	}{
		"cut while open":         {nil, []request{prepare, commitPrepared}, []string{"1", "2"}},
		"cut after the prepare":  {[]request{prepare}, []request{prepare, commitPrepared}, []string{"1", "2"}},
		"cut after the commit":   {[]request{prepare, commitPrepared}, []request{prepare, commitPrepared}, []string{"1", "2"}},
		"cut after one phase":    {[]request{commitOnePhase}, []request{commitOnePhase}, []string{"1", "2"}},
		"cut after the rollback": {[]request{prepare, rollBack}, []request{prepare, rollBack}, nil},
	} {
		for _, crash := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, 1, Settings{})
				m := w.manager()
				m.begin("x", "1", "2")
				if m.must("x", c.before...); crash {
					w.restart()
				}
				m = w.manager()
				m.begin("x", "1", "2")
				m.must("x", c.after...)
				same(t, "branches left", w.counts().Branches, 0)
				m.read("out").expect(c.want...)
				same(t, "staged bytes", w.memoryFor(memory.Staged), 0)
				w.audit()
			})
		}
	}
}

func TestAnXidThatIsUsedAgainForNewWorkIsStored(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	m := w.manager()
	for _, body := range []string{"1", "2"} {
		m.begin("x", body)
		m.must("x", prepare, commitPrepared)
	}
	m.read("out").expect("1", "2")
}

func TestABranchThatLostItsAcknowledgementsRollsBack(t *testing.T) {
	for _, crash := range []bool{false, true} {
		for _, last := range []request{prepare, commitOnePhase} {
			w := newWorld(t, 1, Settings{})
			m := w.manager()
			m.send("in", "cause")
			r := m.read("in").expect("cause")
			m.begin("x", "effect").Ack(r.Consumer, One(1))
			if r.expect(); crash {
				w.restart()
			}
			m = w.manager()
			tx, _ := m.BeginBranch("x")
			_ = tx.Publish(m.Client, Send{Msg: text("out", "effect"), Origin: "p", Sequence: 1})
			same(t, "the answer", says(*m.ask("x", last), "was lost"), true)
			m.read("out").expect()
			m.read("in").expect("cause+")
		}
	}
}

func TestABranchThatOnlySentSurvivesACutBesideAnIdleConsumer(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	m := w.manager()
	m.read("other")
	m.begin("x", "1")
	m.Close(io.EOF)
	m = w.manager()
	m.begin("x", "1")
	m.must("x", prepare, commitPrepared)
	m.read("out").expect("1")
}

// heldPrepare returns the answer to a prepare that waits for room, and the reader that can make some.
func heldPrepare(w *world) (*error, *reader) {
	w.anonymous().send("out", "in the way")
	first := &manager{peer: w.anonymous()}
	first.begin("x", "1")
	answer := first.ask("x", prepare)
	same(w, "the first answer", *answer, errUnanswered)
	return answer, w.anonymous().read("out").expect("in the way")
}

var oneAtATime = Settings{Policies: []Policy{{Queue: "out", MaxCount: 1}}}

func TestABranchTakesNoWorkWhileItsPrepareIsHeld(t *testing.T) {
	w := newWorld(t, 1, oneAtATime)
	first, out := heldPrepare(w)
	plain, replaying := w.anonymous(), w.manager()
	_, err := plain.BeginBranch("x")
	same(t, "joining", errors.Is(err, ErrInUse), true)
	same(t, "committing", errors.Is(*plain.ask("x", commitPrepared), ErrInUse), true)
	tx, _ := replaying.BeginBranch("x")
	same(t, "sending", errors.Is(tx.Publish(replaying.Client, Send{Msg: text("out", "2"), Origin: "q", Sequence: 1}), ErrInUse), true)
	same(t, "that one's prepare", errors.Is(*replaying.ask("x", prepare), ErrInUse), true)
	second := plain.ask("x", prepare)
	same(t, "a repeated prepare", *second, errUnanswered)
	out.ackAll()
	same(t, "both answers", errors.Join(*first, *second), nil)
	plain.must("x", commitPrepared)
	out.expect("1")
}

func TestABranchCanBeRolledBackWhileItsPrepareIsHeld(t *testing.T) {
	w := newWorld(t, 1, oneAtATime)
	first, out := heldPrepare(w)
	w.anonymous().must("x", rollBack)
	same(t, "the prepare", says(*first, "was rolled back"), true)
	out.ackAll()
	out.expect()
	same(t, "branches left", w.counts().Branches, 0)
}

func TestARepeatedCommitIsAnsweredOnlyOnceTheFirstIsOnDisk(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p, other := w.anonymous(), w.anonymous()
	p.prepareSends("x", "out")
	w.store.HoldSyncs()
	answers := []*error{p.ask("x", commitPrepared), other.ask("x", commitPrepared)}
	for _, answer := range answers {
		same(t, "before the sync", *answer, errUnanswered)
	}
	w.store.ReleaseSyncs()
	w.settle()
	same(t, "the first", *answers[0], nil)
	same(t, "another's", errors.Is(*answers[1], ErrNotFound), true)
	same(t, "stored", w.pending("out"), 1)
}

func TestALateJoinersSendFailsItsPrepare(t *testing.T) {
	w := newWorld(t, 1, Settings{Policies: []Policy{{Queue: "out", MaxCount: 1}}})
	_, r := heldPrepare(w)
	late := w.anonymous()
	_, err := late.BeginBranch("x")
	same(t, "joining", errors.Is(err, ErrInUse), true)
	same(t, "sending on", errors.Is(late.Branch("x").Publish(late.Client, Send{Msg: text("out", "late")}), ErrInUse), true)
	_, _ = late.BeginBranch("x")
	answer := late.ask("x", prepare)
	r.ackAll()
	same(t, "its prepare", errors.Is(*answer, ErrInUse), true)
}

func TestBranchesThatAnotherConnectionEndsUseUpNothing(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	first, late := w.manager(), w.anonymous()
	for i := range 10_001 {
		xid := fmt.Sprint(i)
		first.begin(xid, "m")
		first.must(xid, prepare)
		_, err := late.BeginBranch(xid)
		same(t, "joining", errors.Is(err, ErrInUse), true)
		first.must(xid, rollBack)
	}
}
