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
	"actormq/internal/base/host"
	"actormq/internal/base/message"
	"actormq/persistence/keys"
)

// begin starts an operator's blocking call. What it returns is nil until that has ended.
func begin[T any](w *world, call func(context.Context, *Group) (T, error)) func() (*T, error) {
	var answer *T
	var failure error
	g := w.group
	host.Spawn(w.host, func() {
		value, err := call(context.Background(), g)
		answer, failure = &value, err
	})
	return func() (*T, error) { return answer, failure }
}

func operate[T any](w *world, call func(context.Context, *Group) (T, error)) T {
	w.Helper()
	outcome := begin(w, call)
	w.settle()
	answer, err := outcome()
	if answer == nil || err != nil {
		w.Fatalf("the operator got %v, %v", answer, err)
	}
	return *answer
}

func cancelling(choice ScheduledChoice) func(context.Context, *Group) (Result, error) {
	return func(ctx context.Context, g *Group) (Result, error) { return g.CancelScheduled(ctx, "ada", choice) }
}

func (w *world) scheduled(choice ScheduledChoice) []Stored {
	w.Helper()
	return operate(w, func(ctx context.Context, g *Group) (Page, error) { return g.BrowseScheduled(ctx, "", choice, 1000) }).Messages
}

func after(millis int, destination, body string, properties ...string) *message.Message {
	return text(destination, body, append(properties, message.ScheduledDelay, fmt.Sprint(millis))...)
}

func every(millis int, destination, body string) *message.Message {
	return after(millis, destination, body, message.ScheduledPeriod, fmt.Sprint(millis), message.ScheduledRepeat, "-1")
}

func TestAScheduledMessageIsSentOrCancelled(t *testing.T) {
	const count = 600
	var raced int
	for seed := range uint64(9) {
		w := newWorld(t, seed, Settings{})
		p := w.anonymous()
		for i := range count {
			p.post(after(200+i/60, "q", "x"))
		}
		p.post(after(205, "other", "on time"), every(1, "q", "again"))
		w.host.Run(time.Duration(197+seed) * time.Millisecond)
		outcome := begin(w, cancelling(ScheduledChoice{To: to("q")}))
		switch w.host.Run(time.Duration(seed) * 100 * time.Microsecond); seed % 3 {
		case 1:
			w.group.state.TellScheduler(new(mail.Crash))
		case 2:
			w.restart()
			outcome = begin(w, cancelling(ScheduledChoice{To: to("q")}))
		}
		w.host.Run(time.Second)
		result, err := outcome()
		if result == nil || err != nil {
			t.Fatalf("seed %d: got %v, %v", seed, result, err)
		}
		w.restart() // what was confirmed holds
		var sent int64
		for cursor := ""; ; {
			page := operate(w, func(ctx context.Context, g *Group) (Page, error) { return g.Browse(ctx, "q", cursor, nil, 1000) })
			for _, stored := range page.Messages {
				if string(stored.Msg.Body) == "x" {
					sent++
				}
			}
			if cursor = page.Next; cursor == "" {
				break
			}
		}
		cancelled := w.removed(backlog.Deleted)
		same(t, "sent and cancelled, with the one that repeats", sent+cancelled, count+1)
		same(t, "what the operator was told", result.Count == cancelled || seed%3 == 2, true)
		same(t, "left in the store", len(w.stored(keys.Scheduled)), 0)
		same(t, "another queue's", w.pending("other"), 1)
		if w.audit(); sent > 0 && sent < count {
			raced++
		}
	}
	same(t, "some cancellations met messages as they fell due", raced > 0, true)
}

func TestARepeatingMessageIsKnownThroughItsRepeats(t *testing.T) {
	w := newWorld(t, 1, Settings{})
	p := w.anonymous()
	p.post(every(30, "q", "by position"), every(30, "q", "counted"), after(1, "burst", "x", message.ScheduledRepeat, "50"))
	w.settle()
	same(t, "repeats without a period", w.pending("burst"), 51)
	listed := w.scheduled(ScheduledChoice{})
	counted := operate(w, func(ctx context.Context, g *Group) (Count, error) {
		return g.CountScheduled(ctx, "", ScheduledChoice{To: to("q")})
	})
	same(t, "listed and counted", fmt.Sprint(len(listed), counted.Count), "2 2")
	p.post(every(30, "q", "later"))
	w.restart()
	w.anonymous().post(every(30, "q", "later"))
	w.host.Run(time.Second)

	found := operate(w, func(ctx context.Context, g *Group) (Stored, error) { return g.ScheduledAt(ctx, listed[0].Position) })
	same(t, "found again", string(found.Msg.Body), "by position")
	same(t, "it has moved on", found.Schedule.Sent > listed[0].Schedule.Sent && found.Position != listed[0].Position, true)
	same(t, "by its old position", operate(w, cancelling(ScheduledChoice{Positions: []string{listed[0].Position}})).Count, 1)
	same(t, "a second time", operate(w, cancelling(ScheduledChoice{Positions: []string{listed[0].Position}})).Count, 0)
	same(t, "what was counted", operate(w, cancelling(ScheduledChoice{All: true, Through: counted.Through})).Count, 1)
	left := w.scheduled(ScheduledChoice{})
	same(t, "left", fmt.Sprint(len(left), " ", string(left[0].Msg.Body)), "1 later")
}

func TestCancellingFreesRoomAndPassesWhatIsBlocked(t *testing.T) {
	w := newWorld(t, 2, Settings{Quota: Quota{DiskBytes: 64 << 10}, Policies: []Policy{{Queue: "full", MaxCount: 1}}})
	p := w.anonymous()
	p.post(after(1, "full", "1"), after(2, "full", "2"), after(3, "full", "3"), after(3_600_000, "q", strings.Repeat("x", 40<<10)))
	w.settle()
	p.post(text("q", strings.Repeat("y", 40<<10)))
	w.settle()
	same(t, "confirmed at the quota", len(p.confirmed), 4)
	same(t, "cancelled", operate(w, cancelling(ScheduledChoice{To: to("q")})).Count, 1)
	w.settle()
	same(t, "confirmed once there is room", len(p.confirmed), 5)

	blocked := w.scheduled(ScheduledChoice{To: to("full")})
	same(t, "the first that waits for room", operate(w, cancelling(ScheduledChoice{Positions: []string{blocked[0].Position}})).Count, 1)
	r := p.read("full").expect("1")
	r.ackAll()
	w.host.Run(time.Second)
	r.expect("3").ackAll()
	w.audit()
}

func TestADeletedQueueTakesWhatWasCountedAndNoMore(t *testing.T) {
	w := newWorld(t, 3, Settings{})
	p := w.anonymous()
	p.post(text("q", "now"), after(60_000, "q", "later"), every(60_000, "q", "again"), after(60_000, "other", "x"))
	w.settle()
	count := func() string {
		return operate(w, func(ctx context.Context, g *Group) (Count, error) {
			return g.CountMessages(ctx, "q", "", Choice{All: true})
		}).Through
	}
	remove := func(through string) error {
		return operate(w, func(ctx context.Context, g *Group) (error, error) {
			return g.DeleteBacklogWith(ctx, "q", "ada", Deletion{Through: through, Scheduled: true}), nil
		})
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
	w := newWorld(t, 4, Settings{})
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
	list := func(ctx context.Context, g *Group) (Page, error) { return g.BrowseRetained(ctx, "", nil, 10) }
	begin(w, list)
	retain("b", "new", 0) // while the list is being read
	w.settle()
	page := operate(w, list)
	same(t, "listed", fmt.Sprintf("%d %s %s", page.Total, page.Messages[0].Msg.Body, page.Messages[1].Msg.Body), "2 new lasting")
	same(t, "counted as expired", w.removed(backlog.Expired) >= 1, true)
	w.audit()
}
