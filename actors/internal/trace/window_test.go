package trace

import (
	"math/rand/v2"
	"strings"
	"testing"

	"actormq/actors/internal/memory"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

func open(quota int64) (*Trace, *memory.Account) {
	account := new(memory.Account)
	account.Open(new(memory.Pool))
	account.SetQuota(quota)
	return New(account, 1), account
}

func (t *Trace) bytes() int64 {
	return t.sends.bytes() + t.sends.failures.bytes() + t.copies.bytes() + t.steps.bytes() + t.steps.failures.bytes() + t.unconfirmed.bytes()
}

func TestMemoryIsBoundedAndCounted(t *testing.T) {
	trace, account := open(0)
	random, now := rand.New(rand.NewPCG(1, 2)), int64(1)
	for _, phase := range []struct {
		quota   int64
		longest int
	}{{16 << 20, 5}, {16 << 20, 400}, {100 << 10, 400}, {32 << 20, 5}} {
		account.SetQuota(phase.quota)
		for range 8000 {
			now++
			name := strings.Repeat("n", 1+random.IntN(phase.longest))
			m := &message.Message{ID: message.ID{Sequence: uint64(now)}, To: message.TopicNamed(name)}
			trace.Sent(now, m, name, Sent, Audience{})
			trace.Made(now, m.ID, Place{Number: 1}, name)
			trace.Failure(now, Step{ID: m.ID, Client: name, Removal: Note(record.Removal{Cause: name})})
			trace.Unconfirmed(now, []Run{{m.ID, 1}}, 1, name)
		}
		most, taken, counted := max(phase.quota/16, leastBytes), trace.bytes(), account.UsedFor(memory.Cached)
		if taken > most || taken < most/2 || counted < taken*9/10 || counted > taken*11/10 {
			t.Errorf("%+v: it takes %d bytes and counts %d, with a bound of %d", phase, taken, counted, most)
		}
		// It has all that it claims to see, in order.
		s := trace.Snapshot(now, func(read func()) { read() })
		for i, send := range s.Sends {
			if send.At != now-int64(len(s.Sends)-1-i) || uint64(send.At) != send.Event.ID.Sequence {
				t.Fatalf("%+v: send %d of %d is %+v", phase, i, len(s.Sends), send)
			}
		}
		if s.Sends[0].At > s.FailuresSince || s.Steps[0].At > s.FailuresSince || s.Copies[0].At > s.Since || s.Unconfirmed[0].At > s.Since {
			t.Errorf("%+v: it claims to see back to %d and %d, and has forgotten more", phase, s.Since, s.FailuresSince)
		}
	}
}

func TestAMessageThatGoesWellAllocatesNothing(t *testing.T) {
	trace, _ := open(1 << 20)
	m, place := &message.Message{To: message.TopicNamed("t")}, In(&record.Identity{ID: 1}, 1)
	pass := func() {
		trace.Sent(2, m, "sender", Sent, Audience{Copies: 1})
		trace.Made(2, m.ID, place, "")
		trace.Step(2, Step{ID: m.ID, Place: place, Client: "reader", Kind: Delivered})
	}
	for range 1000 {
		pass()
	}
	if allocations := testing.AllocsPerRun(1000, pass); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
