package state

import (
	"container/list"
	"iter"
	"slices"

	"actormq/actors/internal/fifo"
	"actormq/actors/internal/memory"
	"actormq/actors/internal/policy"
	"actormq/actors/internal/record"
	"actormq/internal/base/message"
)

// latest is the last messages of the topics whose policy keeps some for retroactive subscribers. They are only in
// memory, of which they may take an eighth. Past that the oldest go, whichever topic they are of.
type latest struct {
	order   list.List // of *keptMessage, the oldest first
	byTopic map[message.Destination]*fifo.Queue[*list.Element]
	bytes   int64
}

type keptMessage struct {
	msg    *message.Message
	sender string
}

func (k *keptMessage) bytes() int64 {
	const entryBytes = 200
	return int64(k.msg.Size() + k.msg.Overhead() + entryBytes)
}

// keep is told of each message to a topic, but for retained ones.
func (l *latest) keep(g *Group, m *message.Message, sender string) {
	count := g.Settings().KeptLast(m.To)
	if count == 0 {
		return
	}
	if l.byTopic == nil {
		l.byTopic = make(map[message.Destination]*fifo.Queue[*list.Element])
	}
	if l.byTopic[m.To] == nil {
		l.byTopic[m.To] = new(fifo.Queue[*list.Element])
	}
	kept := &keptMessage{m, sender}
	l.byTopic[m.To].Push(l.order.PushBack(kept))
	l.charge(g, kept.bytes())
	room := g.Memory.Limit() / 8
	if kept.bytes() > room { // it would push out all the others, and then go too
		count = 0
	}
	for l.shorten(g, m.To, count); l.bytes > room; {
		oldest := l.order.Front().Value.(*keptMessage).msg.To
		l.shorten(g, oldest, l.byTopic[oldest].Len()-1)
	}
}

func (l *latest) charge(g *Group, bytes int64) {
	l.bytes += bytes
	g.Memory.Add(memory.Cached, bytes)
}

// shorten leaves a topic this many.
func (l *latest) shorten(g *Group, topic message.Destination, count int) {
	line := l.byTopic[topic]
	if line == nil {
		return
	}
	for ; line.Len() > count; line.Pop() {
		l.charge(g, -l.order.Remove(*line.First()).(*keptMessage).bytes())
	}
	if line.Len() == 0 {
		delete(l.byTopic, topic)
	}
}

func (l *latest) forget(g *Group, topic message.Destination) { l.shorten(g, topic, 0) }

// fit holds every topic to new settings.
func (l *latest) fit(g *Group) {
	for topic := range l.byTopic {
		l.shorten(g, topic, g.Settings().KeptLast(topic))
	}
}

// recover yields, in the order of their sending, the messages that a new filter covers. Unless it has
// asked for them, those are only of the topics whose policy makes every subscriber retroactive.
func (l *latest) recover(g *Group, s *Subscriber, f record.Filter, asked bool) iter.Seq[*message.Message] {
	return func(yield func(*message.Message) bool) {
		if !asked && !slices.ContainsFunc(g.Settings().Policies, func(p policy.Policy) bool { return p.Retroactive }) {
			return
		}
		offer := func(e *list.Element) bool {
			kept := e.Value.(*keptMessage)
			to := kept.msg.To
			wanted := message.Matches(f.To.Name, to.Name) && (asked || g.Settings().ForTopic(to).Retroactive) && (!f.NoLocal || kept.sender != s.client)
			return !wanted || yield(kept.msg)
		}
		if f.To.IsPattern() {
			for e := l.order.Front(); e != nil && offer(e); {
				e = e.Next()
			}
		} else if line := l.byTopic[f.To]; line != nil {
			for _, e := range line.All() {
				if !offer(e) {
					return
				}
			}
		}
	}
}
