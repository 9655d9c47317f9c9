package actors

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/state"
	"actormq/persistence"
	"actormq/persistence/keys"
)

func TestAPanicUnderTheLockCostsOnlyTheConnections(t *testing.T) {
	for seed := range uint64(20) {
		w := newWorld(t, seed, Settings{})
		other, err := w.broker.OpenGroup("other", 2, Settings{})
		same(t, "opening", err, nil)
		will := device("lamp")
		will.Will = &Will{Msg: text("wills", "gone")}
		p, lamp := w.anonymous(), w.connect(will)
		p.send("q", "1")
		r := w.anonymous().read("q").expect("1")
		w.anonymous().post(text("later", "due", "AMQ_SCHEDULED_DELAY", "5000"))
		w.settle()
		failed := w.group
		if seed%2 == 0 {
			p.post(text("q", "half made", "_AMQ_DUPL_ID", "7"), text("q", "", GroupCrashProperty, "yes"))
		} else {
			failed.Crash()
		}
		w.reloaded()
		for _, closed := range []*peer{r.peer, lamp} {
			same(t, "closed", errors.Is(closed.closedBy, ErrInternal) && closed.Gone(), true)
		}
		same(t, "confirmed", len(p.confirmed), 1)
		same(t, "the other group", w.broker.Group("other"), other)
		same(t, "timers left", failed.state.Timers(), 0)
		same(t, "groups that share the memory", w.broker.shared.Memory.Groups(), 2)
		w.anonymous().post(text("q", "its retry", "_AMQ_DUPL_ID", "7"))
		w.anonymous().read("q").expect("1+", "its retry")
		w.anonymous().read("wills").expect("gone")
		w.audit()
		w.anonymous().read("later").expect("due")
	}
}

func TestARefusedWriteLoadsTheGroupAgain(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	w.mayFail = true
	p := w.anonymous()
	p.send("q", "1")
	w.store.SetCapacity(1 << 20)
	q, large := w.queueAt("q").queue, backlog.Entry{Msg: text("q", strings.Repeat("x", 2<<20))}
	w.group.update(func(tx *state.Txn) { q.Discard(tx, &large, backlog.Rejected, "") }) // past admission
	w.reloaded()
	p = w.anonymous()
	p.send("q", "2")
	p.read("q").expect("1", "2")
	w.audit()
}

func TestAGroupThatCannotLoadIsAnOutageUntilItCan(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	w.anonymous().send("q", "1")
	record := w.stored(keys.Box)[0]
	write := func(value []byte) {
		handle, _ := w.store.Open(1)
		handle.Submit(persistence.Batch{{Key: record.Key, Value: value}}, nil)
	}
	w.group.Crash()
	write([]byte("garbage"))
	w.host.Run(time.Minute)
	outages := w.broker.Outages()
	if len(outages) != 1 || outages[0].Attempts < 3 || outages[0].Attempts > 20 || !errors.Is(outages[0].Cause, persistence.ErrDamaged) {
		t.Fatalf("got %+v", outages)
	}
	same(t, "configured meanwhile", w.broker.Configure("g", Settings{DuplicateWindow: 7}), true)
	write(record.Value)
	w.host.Run(maxReloadWait)
	w.reloaded()
	same(t, "outages", len(w.broker.Outages()), 0)
	same(t, "its settings", w.group.Settings().DuplicateWindow, 7)
	w.anonymous().read("q").expect("1")
}

func TestAGroupThatIsClosedDuringAnOutageStaysClosed(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	w.group.Crash()
	w.broker.CloseGroup("g")
	w.host.Run(time.Minute)
	same(t, "groups", len(w.broker.Groups())+len(w.broker.Outages()), 0)
}

func TestTheActorsOfAClosedGroupTakeNoFenceForAFault(t *testing.T) {
	for steps := range 40 {
		w := newWorld(t, uint64(steps), Settings{})
		w.anonymous().send("q", numbers(5, 100)...)
		w.restart()
		w.anonymous().read("q") // which has to be read from the disk
		for range steps {
			w.host.Step()
		}
		w.broker.CloseGroup("g")
		_, err := w.store.Open(1)
		same(t, "fencing", err, nil)
		w.settle()
		w.checkFailures()
	}
}

func TestADamagedQueueCanBeDeleted(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	p.send("q", numbers(5, 100)...)
	same(t, "damaged", w.store.Damage(1, w.stored(keys.Message)[2].Key), true)
	same(t, "deleting", p.DeleteQueue("q"), nil)
	w.audit()
	same(t, "messages and work left", len(w.stored(keys.Message))+len(w.stored(keys.Dead)), 0)
}

func TestEveryMessageThatCrashesItsQueueIsDeadLettered(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p, healthy := w.anonymous(), []string(nil)
	for i := range 20 {
		if i%5 == 2 {
			p.post(text("q", "poison", CrashProperty, "yes"))
		} else {
			healthy = append(healthy, fmt.Sprint(i))
			p.post(text("q", fmt.Sprint(i)))
		}
	}
	w.settle()
	r := w.anonymous().read("q")
	w.host.Run(time.Minute)
	r.expect(healthy...)
	same(t, "dead letters", w.pending(DefaultDeadLetterQueue), 4)
}
