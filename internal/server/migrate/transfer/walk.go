package transfer

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"actormq/actors"
	"actormq/connectors/openwire"
	"actormq/internal/base/message"
	"actormq/internal/server/migrate/kahadb"
)

// walker gives a sink the steps of an import. For one source they are the same each time.
type walker struct {
	converter
	*places
	ctx      context.Context
	source   *kahadb.Source
	into     sink
	findings *kahadb.Findings

	progress    Progress
	done, total int64
	xids        map[*kahadb.Branch]string
	// copyIn has, for each queue of the plan, 1 + the index of its copy of the message at hand.
	copyIn   []int
	retained map[string]storedAt // by topic
}

type storedAt struct {
	store    *kahadb.Store
	location kahadb.Location
}

func (s *Survey) walk(ctx context.Context, into sink, findings *kahadb.Findings, progress Progress) error {
	w := &walker{
		places: s.places, ctx: ctx, source: s.source, into: into, findings: findings, progress: progress,
		total: int64(s.source.Scheduler.Len()), xids: make(map[*kahadb.Branch]string), copyIn: make([]int, len(s.places.queues)),
		retained: make(map[string]storedAt),
	}
	for _, store := range s.source.Stores {
		w.total += int64(store.Len())
	}
	if err := w.branches(); err != nil {
		return err
	}
	for _, store := range s.source.Stores {
		if err := w.messages(store); err != nil {
			return err
		}
	}
	if err := w.retainedMessages(); err != nil {
		return err
	}
	return w.jobs()
}

func (w *walker) advance() error {
	const reportEvery = 256
	if w.done++; w.done%reportEvery != 1 {
		return nil
	}
	if w.progress != nil {
		w.progress(w.done, w.total)
	}
	return w.ctx.Err()
}

// read returns nil for a message that cannot be brought.
func (w *walker) read(stored *kahadb.Message) (*message.Message, int32) {
	m, deliveries, err := w.convert(stored.Frame)
	if err != nil {
		w.findings.Damaged(stored.At, "a message for %s is left out: %v", stored.In, err)
		return nil, 0
	}
	address(m, stored.In)
	if to := w.ofQueue[stored.In.Name]; stored.In.IsQueue() && to.filter.MQTT {
		addressToDevice(m, to.filter.To)
	}
	return m, deliveries
}

func (w *walker) messages(store *kahadb.Store) error {
	var copies []actors.ImportedCopy
	for stored, err := range store.Messages() {
		if err != nil {
			return err
		}
		if m, deliveries := w.read(stored); m != nil {
			w.noteRetained(store, stored, m)
			if copies = w.copiesOf(stored, m, copies[:0]); len(copies) > 0 {
				err = w.into.Message(actors.ImportedMessage{Msg: m, Copies: copies, Deliveries: deliveries, Prioritized: stored.Prioritized})
			}
		}
		if err != nil {
			return err
		}
		if err := w.advance(); err != nil {
			return err
		}
	}
	return nil
}

// copiesOf gives a session one copy, however many of its filters match. ActiveMQ stores a topic's message for
// every subscription, and may leave it to the delivery to apply the selector.
func (w *walker) copiesOf(stored *kahadb.Message, m *message.Message, copies []actors.ImportedCopy) []actors.ImportedCopy {
	for _, claim := range stored.Claims {
		to, ok := w.ofSubscription[claim.Subscription]
		if claim.Subscription == nil {
			to, ok = w.ofQueue[stored.In.Name]
		}
		switch heldBy := w.xids[claim.HeldBy]; {
		case !ok || heldBy == "" && to.filter.Selector != nil && !to.filter.Selector.Matches(m, 1):
		case w.copyIn[to.queue] > 0:
			c := &copies[w.copyIn[to.queue]-1]
			c.QoS = max(c.QoS, to.filter.QoS)
		default:
			copies = append(copies, actors.ImportedCopy{Queue: to.queue, QoS: to.filter.QoS, HeldBy: heldBy})
			w.copyIn[to.queue] = len(copies)
		}
	}
	for _, c := range copies {
		w.copyIn[c.Queue] = 0
	}
	return copies
}

// branches joins the parts that a branch has in the stores of an mKahaDB.
func (w *walker) branches() error {
	type part struct {
		store  *kahadb.Store
		branch *kahadb.Branch
	}
	var xids []string
	parts := make(map[string][]part)
	for _, store := range w.source.Stores {
		for _, b := range store.Branches {
			xid, ok := openwire.Xid(b.Format, b.Global, b.Branch)
			if !ok {
				w.findings.Damaged(kahadb.Place{File: store.Dir}, "a prepared XA branch is rolled back, since its id is longer than XA allows")
				continue
			} else if parts[xid] == nil {
				xids = append(xids, xid)
			}
			w.xids[b], parts[xid] = xid, append(parts[xid], part{store, b})
		}
	}
	for _, xid := range xids {
		var sends []*message.Message
		for _, p := range parts[xid] {
			for stored, err := range p.store.Sends(p.branch) {
				if err != nil {
					return err
				}
				if m, _ := w.read(stored); m != nil {
					m.Body = bytes.Clone(m.Body)
					sends = append(sends, m)
				}
			}
		}
		if err := w.into.Branch(xid, oncePerTopic(sends)); err != nil {
			return err
		}
	}
	return nil
}

// oncePerTopic drops the repeats among the sends to a topic: those that had been queued for each of its MQTT sessions.
func oncePerTopic(sends []*message.Message) []*message.Message {
	seen := make(map[[2]string]bool)
	return slices.DeleteFunc(sends, func(m *message.Message) bool {
		if m.To.IsQueue() {
			return false
		}
		key := [2]string{m.Head().SenderID, m.To.Name}
		isRepeat := seen[key]
		seen[key] = true
		return isRepeat
	})
}

// noteRetained keeps the place of each topic's last message that was published with the retain flag, unless that cleared it.
// ActiveMQ holds retained messages in memory, so they are on its disk only while a subscriber waits for them.
func (w *walker) noteRetained(store *kahadb.Store, stored *kahadb.Message, m *message.Message) {
	switch {
	case !m.Retain || m.To.Kind != message.Topic || m.To.IsPattern():
	case len(m.Body) == 0:
		delete(w.retained, m.To.Name)
	default:
		w.retained[m.To.Name] = storedAt{store, stored.Location}
	}
}

func (w *walker) retainedMessages() error {
	for _, topic := range slices.Sorted(maps.Keys(w.retained)) {
		at := w.retained[topic]
		stored, err := at.store.Reread(at.location)
		if err != nil {
			return err
		}
		if m, _ := w.read(stored); m != nil {
			if err := w.into.Retained(m); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walker) jobs() error {
	temporary := 0
	for job, err := range w.source.Scheduler.Jobs() {
		if err != nil {
			return err
		}
		timing := timingOf(job.Timing)
		m, _, err := w.convert(job.Frame)
		if err == nil {
			err = m.To.Check()
		}
		if err == nil {
			_, err = timing.Resume()
		}
		if err != nil {
			w.findings.Damaged(job.At, "a scheduled message is left out: %v", err)
		} else if m.To.IsTemporary() {
			temporary++
		} else if err := w.into.Job(m, timing); err != nil {
			return err
		}
		if err := w.advance(); err != nil {
			return err
		}
	}
	if temporary > 0 {
		w.findings.Note("%d scheduled messages are left out, since their temporary destinations ended with ActiveMQ", temporary)
	}
	return nil
}

func timingOf(t kahadb.Timing) actors.ImportedTiming {
	timing := actors.ImportedTiming{Due: t.Next, Delay: t.Delay, Period: t.Period, Repeat: t.Repeat, Cron: t.Cron}
	switch {
	case t.Cron == "" || t.Repeat == 0:
	case t.Delay > 0: // at the cron's time ActiveMQ only schedules the round
		timing.Due += t.Delay
	default:
		timing.Due += t.Period
	}
	return timing
}
