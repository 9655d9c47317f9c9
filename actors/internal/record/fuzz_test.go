package record

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/errs"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/internal/base/selector"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// format is one kind of record: a sample with every field set, and how to read one and write it again.
type format struct {
	name    string
	sample  []byte
	rewrite func(value []byte) (again []byte, err error)
}

func rewriting(name string, sample []byte, rewrite func(*pack.Reader) []byte) format {
	return format{name, sample, func(value []byte) ([]byte, error) {
		r := NewReader(value)
		again := rewrite(r)
		return again, r.Err()
	}}
}

func formatOf[T any, P interface {
	*T
	Encode() []byte
	Read(*pack.Reader)
}](name string, sample P) format {
	return rewriting(name, sample.Encode(), func(r *pack.Reader) []byte {
		read := P(new(T))
		read.Read(r)
		return read.Encode()
	})
}

func formats() []format {
	to, key := message.TopicNamed("t"), keys.Of(keys.Queue, 1)
	m := &message.Message{ID: message.ID{Run: 1, Producer: 2, Sequence: 3}, To: to, Expires: 9, Body: []byte("body"), Persistent: true}
	m.Edit().Properties.Set("n", message.LongValue(7))
	condition, _ := selector.Parse("n > 1", selector.Options{}) // it is well-formed
	slot := backlog.Slot{Pos: 5, Shared: 6, Size: 70, Saved: 8, Returns: 2, Returned: true}
	entry := func(name string, e backlog.Entry, failure *Failure) format {
		return format{name, AppendEntry(nil, &e, failure), func(value []byte) ([]byte, error) {
			if e := ReadEntry(0, value); e.Intact {
				return AppendEntry(nil, &e.Entry, e.Failure), nil
			}
			return nil, pack.ErrMalformed
		}}
	}
	return []format{
		formatOf("counters", &Counters{1, 2, 3, 4, 5, 6, [backlog.Reasons]int64{7, 8}, 9, 10, 11, 12, 13, []int64{12}, 14, []int64{11}}),
		formatOf("presence", &Presence{"c", "id", "u", "a", "mqtt"}),
		formatOf("filter", &StoredFilter{Filter{to, condition, true, true, 2, true, 9, "g"}, "c", 4}),
		formatOf("removal", &Removal{1, 2, backlog.Poison, m.ID, "f", "t", "s", "c", "why", "dlq", "last"}),
		formatOf("references", &References{2, 300}),
		formatOf("fan-out", &FanOut{1, 2, "s", 3, 4, 5, 6, 7}),
		formatOf("prepared", &Prepared{"x", "u", []*message.Message{m, m}, nil, []Ack{{1, slot}}}),
		formatOf("routed", &Prepared{"x", "u", []*message.Message{m, m}, []byte{2, 4}, []Ack{{1, slot}}}),
		entry("entry", backlog.Entry{Slot: backlog.Slot{Size: 70, Volatile: true}, Msg: m, Arrived: 4, Grant: &backlog.Grant{QoS: 1, Retained: true, IDs: []uint32{1, 2}}}, nil),
		entry("dead stub", backlog.Entry{Slot: backlog.Slot{Shared: 6, Saved: 8, Stub: true}}, &Failure{backlog.Rejected, 1, "why", "s", to, 9}),
		rewriting("message", EncodeMessage(m), func(r *pack.Reader) []byte { return EncodeMessage(message.Read(r)) }),
		rewriting("will", EncodeWill("c", &Will{m, 1, 2}), func(r *pack.Reader) []byte { return EncodeWill(ReadWill(r)) }),
		rewriting("queue", EncodeQueue(&Identity{1, SessionQueue, "q"}, &Attributes{"u", true, true, 1, []string{"a > 1"}, "memo", "a:1", "left", 2, m, 3}), func(r *pack.Reader) []byte {
			q, a := ReadQueue(1, r)
			return EncodeQueue(&q, &a)
		}),
		rewriting("departure", EncodeDeparture(1, &Departure{"c", 2, "why", "mqtt", "u", "a:1", 3}), func(r *pack.Reader) []byte {
			number, d := ReadDeparture(r)
			return EncodeDeparture(number, &d)
		}),
		rewriting("totals", (&Totals{backlog.Tail{Serial: 1, Lanes: 2}, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, true, 14}).Append(nil), func(r *pack.Reader) []byte {
			var totals Totals
			totals.Read(r)
			return totals.Append(nil)
		}),
		rewriting("progress", EncodeProgress(&backlog.Progress{Reserved: 1, Heads: [backlog.Lanes]uint64{2, 3}}), func(r *pack.Reader) []byte {
			return EncodeProgress(new(ReadProgress(r)))
		}),
		rewriting("replay", EncodeReplay("t.>", []byte("from")), func(r *pack.Reader) []byte {
			filter, from, _ := ReadReplay(ReplayKey(1, 2), r)
			return EncodeReplay(filter, from)
		}),
		rewriting("passed", EncodePassed("t.>", "t"), func(r *pack.Reader) []byte {
			filter, _, topic := ReadReplay(PassedKey(1, 2, "t"), r)
			return EncodePassed(filter, topic)
		}),
		rewriting("sighting", (&Sighting{Number: 1, Clock: 2}).Encode(), func(r *pack.Reader) []byte {
			var s Sighting
			s.Read(key, r)
			return s.Encode()
		}),
		{"job", EncodeJob(&Schedule{1, 2, 3, "* * * * *", 4, 5, 6}, m), func(value []byte) ([]byte, error) {
			if job := ReadJob(persistence.Entry{Value: value}); job.Msg != nil {
				return EncodeJob(job.Schedule, job.Msg), nil
			}
			return nil, pack.ErrMalformed
		}},
	}
}

func TestEveryRecordReadsBackWhole(t *testing.T) {
	for _, format := range formats() {
		if again, err := format.rewrite(format.sample); err != nil || !bytes.Equal(again, format.sample) {
			t.Errorf("%s: %q came back as %q, %v", format.name, format.sample, again, err)
		}
	}
}

// FuzzRecords holds that any bytes are refused, or read as a record of about their size that stays the same however often it is stored.
func FuzzRecords(f *testing.F) {
	all := formats()
	for i, format := range all {
		f.Add(uint8(i), format.sample)
	}
	f.Fuzz(func(t *testing.T, kind uint8, value []byte) {
		const addedLater = 64 // fields that an older record lacks
		format := all[int(kind)%len(all)]
		once, err := format.rewrite(value)
		if err != nil {
			return
		}
		if twice, err := format.rewrite(once); err != nil || !bytes.Equal(twice, once) || len(once) > 2*len(value)+addedLater {
			t.Fatalf("%s: %q was stored as %q, and then as %q, %v", format.name, value, once, twice, err)
		}
	})
}

// FuzzReferenceLog holds that the changes to counts add up, and that what follows them in a record cannot keep a reader going.
func FuzzReferenceLog(f *testing.F) {
	f.Add(uint64(1), int64(3), int64(-2), []byte{0x80})
	f.Fuzz(func(t *testing.T, id uint64, first, second int64, noise []byte) {
		log, deltas := AppendReferenceChange(AppendReferenceChange(nil, id, first), id, second), map[uint64]int64{}
		if SumReferenceChanges(deltas, log); len(deltas) != 1 || deltas[id] != first+second {
			t.Fatalf("%d and %d came to %v", first, second, deltas)
		}
		if SumReferenceChanges(deltas, append(log, noise...)); len(deltas) > 1+len(noise) {
			t.Fatalf("%d bytes held %d changes", len(noise), len(deltas)-1)
		}
	})
}

// FuzzSchedule holds that a schedule is refused as invalid, or never falls due in the past, and cannot fire without end at one moment.
func FuzzSchedule(f *testing.F) {
	f.Add("1000", "500", "3", "")
	f.Add("0", "1", "-1", "*/5 1-3,7 * JAN mon")
	f.Add("0", "0", "0", "@every 1h")
	f.Add("0", "0", "0", "0 0 30 2 *")
	f.Add("2305843009213693951", "2305843009213693951", "9", "")
	f.Fuzz(func(t *testing.T, delay, period, repeat, cron string) {
		m, now := new(message.Message), time.Date(2026, 1, 31, 23, 59, 59, 999e6, time.UTC).UnixMilli()
		for i, text := range []string{delay, period, repeat, cron} {
			m.Edit().Properties.Set(scheduleProperties[i], message.StringValue(text))
		}
		s, err := ScheduleOf(m, now)
		if err != nil {
			if !errors.Is(err, errs.ErrInvalid) {
				t.Fatal(err)
			}
			return
		}
		const lastMoment = 1 << 45 // a thousand years on
		for moments, atOnce := 0, 0; s != nil && now < lastMoment && moments < 5; s = s.After(now) {
			if atOnce++; s.Due() < now || atOnce > maxRepeatsAtOnce+1 {
				t.Fatalf("at %d, after firing %d times, it is %+v", now, atOnce, s)
			} else if s.Due() > now {
				now, moments, atOnce = s.Due(), moments+1, 0
			}
		}
	})
}

// FuzzRemovalIDs holds that a text is cut to its bound, and that a run covers the ids that it starts and ends with.
func FuzzRemovalIDs(f *testing.F) {
	f.Add("ID:a:1:1:", "7", "9")
	f.Add("", "18446744073709551615", "x")
	f.Fuzz(func(t *testing.T, sender, first, last string) {
		if clipped := Clip(sender); len(clipped) > MaxTextBytes+len("…") {
			t.Fatalf("%d bytes are left", len(clipped))
		}
		run := Removal{SenderID: sender + first, LastID: sender + last}
		from, low := SplitID(run.SenderID)
		to, high := SplitID(run.LastID)
		if from == "" || from != to || low > high {
			return
		}
		for _, id := range []string{run.SenderID, run.LastID} {
			if within, certain := run.Covers(id); !within || !certain {
				t.Fatalf("%+v does not cover %q", run, id)
			}
		}
	})
}
