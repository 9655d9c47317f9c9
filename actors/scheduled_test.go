package actors

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/mail"
	"actormq/internal/base/host/seeded"
	"actormq/internal/base/message"
	"actormq/persistence/keys"
	"actormq/persistence/memstore"
)

// operated is a seeded host on which the test's own goroutine is an operator.
type operated struct {
	*seeded.Host
	w *world
}

func (h operated) Spawn(work func()) { work() }

func (h operated) Await(ready func() bool) {
	for deadline := h.Elapsed() + time.Minute; !ready(); {
		if h.w.waiting(); !h.Step() {
			h.Run(100 * time.Microsecond)
		}
		same(h.w, "the operator is answered in time", h.Elapsed() < deadline, true)
	}
}

func newOperatedWorld(t *testing.T, seed uint64, settings Settings) *world {
	w := &world{T: t, state: memstore.NewState(), settings: settings, runs: seed << 8, waiting: func() {}}
	w.restart()
	t.Cleanup(w.checkFailures)
	return w
}

// meanwhile runs something once the operator's calls have waited for so many tasks.
func (w *world) meanwhile(tasks int, work func()) {
	w.waiting = func() {
		if tasks--; tasks == -1 {
			work()
		}
	}
}

func answered[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) cancel(choice ScheduledChoice) int64 {
	return answered(w.group.CancelScheduled(w.Context(), "ada", choice)).Count
}

func (w *world) scheduled(choice ScheduledChoice) []Stored {
	return answered(w.group.BrowseScheduled(w.Context(), "", choice, 1000)).Messages
}

func after(millis int, destination, body string, properties ...string) *message.Message {
	return text(destination, body, append(properties, message.ScheduledDelay, fmt.Sprint(millis))...)
}

func every(millis int, destination, body string) *message.Message {
	return after(millis, destination, body, message.ScheduledPeriod, fmt.Sprint(millis), message.ScheduledRepeat, "-1")
}

func TestAScheduledMessageIsSentOrCancelled(t *testing.T) {
	const count = 600
	var raced, crashed int
	for seed := range uint64(9) {
		w := newOperatedWorld(t, seed, Settings{})
		p := w.anonymous()
		for i := range count {
			p.post(after(200+i/60, "q", "x", "kind", "once"))
		}
		p.post(after(205, "other", "on time"), every(1, "q", "again"))
		w.host.Run(time.Duration(197+seed) * time.Millisecond)
		ctx, cutOff := context.WithCancel(t.Context())
		switch tasks := 2 * int(seed); seed % 3 {
		case 1:
			w.meanwhile(tasks, func() { w.group.state.TellScheduler(new(mail.Crash)) })
		case 2:
			w.meanwhile(tasks, cutOff)
		}
		result, err := w.group.CancelScheduled(ctx, "ada", ScheduledChoice{To: to("q")})
		if cutOff(); err != nil {
			same(t, "it was cut off", errors.Is(err, context.Canceled), true)
			crashed++
			w.restart()
			w.cancel(ScheduledChoice{To: to("q")})
		}
		w.restart() // what was confirmed holds
		sent := answered(w.group.CountMessages(t.Context(), "q", "", Choice{Selector: "kind = 'once'"})).Count
		cancelled := w.removed(backlog.Deleted)
		same(t, "sent and cancelled, with the one that repeats", sent+cancelled, count+1)
		same(t, "what the operator was told", result.Count == cancelled || err != nil, true)
		same(t, "left in the store", len(w.stored(keys.Scheduled)), 0)
		same(t, "another queue's", w.pending("other"), 1)
		if w.audit(); sent > 0 && sent < count {
			raced++
		}
	}
	same(t, "some cancellations met messages as they fell due", raced > 0, true)
	same(t, "some were cut off by a crash", crashed > 0, true)
}

func TestARepeatingMessageIsKnownThroughItsRepeats(t *testing.T) {
	w := newOperatedWorld(t, 1, Settings{})
	p := w.anonymous()
	p.post(every(30, "q", "by position"), every(30, "q", "counted"), after(1, "burst", "x", message.ScheduledRepeat, "50"))
	w.settle()
	same(t, "repeats without a period", w.pending("burst"), 51)
	listed := w.scheduled(ScheduledChoice{})
	counted := answered(w.group.CountScheduled(t.Context(), "", ScheduledChoice{To: to("q")}))
	same(t, "listed and counted", fmt.Sprint(len(listed), counted.Count), "2 2")
	w.restart()
	w.anonymous().post(every(30, "q", "later"))
	w.host.Run(time.Second)

	found := answered(w.group.ScheduledAt(t.Context(), listed[0].Position))
	same(t, "found again", string(found.Msg.Body), "by position")
	same(t, "it has moved on", found.Schedule.Sent > listed[0].Schedule.Sent && found.Position != listed[0].Position, true)
	same(t, "by its old position", w.cancel(ScheduledChoice{Positions: []string{listed[0].Position}}), 1)
	same(t, "a second time", w.cancel(ScheduledChoice{Positions: []string{listed[0].Position}}), 0)
	same(t, "what was counted", w.cancel(ScheduledChoice{All: true, Through: counted.Through}), 1)
	left := w.scheduled(ScheduledChoice{})
	same(t, "left", fmt.Sprint(len(left), " ", string(left[0].Msg.Body)), "1 later")
}

func TestCancellingFreesRoomAndPassesWhatIsBlocked(t *testing.T) {
	w := newOperatedWorld(t, 2, Settings{Quota: Quota{DiskBytes: 64 << 10}, Policies: []Policy{{Queue: "full", MaxCount: 1}}})
	p := w.anonymous()
	p.post(after(1, "full", "1"), after(2, "full", "2"), after(3, "full", "3"), after(3_600_000, "q", strings.Repeat("x", 40<<10)))
	w.settle()
	p.post(text("q", strings.Repeat("y", 40<<10)))
	w.settle()
	same(t, "confirmed at the quota", len(p.confirmed), 4)
	same(t, "cancelled", w.cancel(ScheduledChoice{To: to("q")}), 1)
	w.settle()
	same(t, "confirmed once there is room", len(p.confirmed), 5)

	blocked := w.scheduled(ScheduledChoice{To: to("full")})
	same(t, "the first that waits for room", w.cancel(ScheduledChoice{Positions: []string{blocked[0].Position}}), 1)
	r := p.read("full").expect("1")
	r.ackAll()
	w.host.Run(time.Second)
	r.expect("3").ackAll()
	w.audit()
}

func TestADeletedQueueTakesWhatWasCountedAndNoMore(t *testing.T) {
	w := newOperatedWorld(t, 3, Settings{})
	p := w.anonymous()
	p.post(text("q", "now"), after(60_000, "q", "later"), every(60_000, "q", "again"), after(60_000, "other", "x"))
	w.settle()
	count := func() string {
		return answered(w.group.CountMessages(t.Context(), "q", "", Choice{All: true})).Through
	}
	remove := func(through string) error {
		return w.group.DeleteBacklogWith(t.Context(), "q", "ada", Deletion{Through: through, Scheduled: true})
	}
	for _, m := range []*message.Message{text("q", "unseen"), after(60_000, "q", "unseen")} {
		through, before := count(), w.counts().ScheduledCount
		p.post(m)
		w.settle()
		same(t, "refused", errors.Is(remove(through), ErrInUse) && w.counts().ScheduledCount >= before, true)
	}
	through := count()
	p.post(after(60_000, "other", "x"))
	w.settle()
	same(t, "deleted", remove(through), nil)
	w.restart()
	w.host.Run(3 * time.Minute)
	same(t, "it stays away", w.queueAt("q").queue, nil)
	same(t, "the other's", w.pending("other"), 2)
	same(t, "counted as deleted", w.removed(backlog.Deleted), 5)
	w.audit()
}

func TestAnExpiredRetainedMessageIsNotListed(t *testing.T) {
	w := newOperatedWorld(t, 4, Settings{})
	p := w.anonymous()
	retain := func(topic, body string, expires int64) {
		m := text("topic://"+topic, body)
		m.Retain, m.Expires = true, expires
		p.post(m)
	}
	for _, topic := range []string{"a", "b"} {
		retain(topic, "old", w.group.state.Now()+500)
	}
	retain("c", "lasting", 0)
	w.host.Run(time.Second)
	list := func() Page { return answered(w.group.BrowseRetained(t.Context(), "", nil, 10)) }
	w.meanwhile(0, func() { retain("b", "new", 0) })
	list()
	w.settle()
	page := list()
	same(t, "listed", fmt.Sprintf("%d %s %s", page.Total, page.Messages[0].Msg.Body, page.Messages[1].Msg.Body), "2 new lasting")
	same(t, "counted as expired", w.removed(backlog.Expired) >= 1, true)
	w.audit()
}

func TestACountOfPositionsReadsOnlyWhatLiesBetweenThem(t *testing.T) {
	w := newOperatedWorld(t, 1, Settings{})
	w.anonymous().send("q", numbers(50, 0)...)
	listed := answered(w.group.Browse(t.Context(), "q", "", nil, 50)).Messages
	count := answered(w.group.CountMessages(t.Context(), "q", "", Choice{Positions: []string{listed[24].Position, listed[20].Position}}))
	same(t, "counted and read", fmt.Sprint(count.Count, count.Looked), "2 5")
}
