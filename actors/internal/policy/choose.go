package policy

import (
	"iter"
	"math"
	"slices"
	"strings"

	"actormq/actors/backlog"
	"actormq/internal/base/message"
)

// best returns the policy that fit rates highest, or Default if it rates none above 0. Among equals the last wins.
func (s *Settings) best(fit func(*Policy) int) *Policy {
	best, bestScore := Default, 0
	for i := range s.Policies {
		if score := fit(&s.Policies[i]); score > 0 && score >= bestScore {
			best, bestScore = &s.Policies[i], score
		}
	}
	return best
}

// ForQueue picks the policy of a queue.
func (s *Settings) ForQueue(name string) *Policy {
	best := s.best(func(p *Policy) int {
		if p.Queue == "" || !message.Matches(p.Queue, name) {
			return 0
		}
		return specificity(p.Queue)
	})
	if best.DeleteAfterIdle > 0 && s.declared[message.QueueNamed(name)] {
		best = best.lasting()
	}
	if !best.Limited() || !s.TakesDeadLetters(name) || s.TakesDeadLetters(best.Queue) {
		return best
	}
	// Limits that were meant for all queues would remove the very messages that they have put aside.
	unlimited := *best
	unlimited.MaxBytes, unlimited.MaxCount, unlimited.MaxAge = 0, 0, 0
	return &unlimited
}

// lasting returns the policy without what deletes an unused queue or subscriber.
func (p *Policy) lasting() *Policy {
	lasting := *p
	lasting.AbandonAfter, lasting.DeleteAfterIdle = 0, 0
	return &lasting
}

// ForTopic picks the policy of a topic itself, or of all that a pattern covers.
func (s *Settings) ForTopic(topic message.Destination) *Policy {
	return s.best(func(p *Policy) int {
		if topic.Kind != message.Topic || !p.Covers(topic) {
			return 0
		}
		return specificity(p.Topic)
	})
}

// KeptLast is how many of its latest messages a topic keeps.
func (s *Settings) KeptLast(topic message.Destination) int {
	if !s.keepsLast || message.IsSystemTopic(topic.Name) {
		return 0
	}
	return s.ForTopic(topic).KeepLast
}

// ForSubscriber picks the policy of a durable subscriber that has filters on these topics.
func (s *Settings) ForSubscriber(name string, topics iter.Seq[message.Destination]) *Policy {
	best := s.best(func(p *Policy) int {
		switch start, open := strings.CutSuffix(p.Subscriber, "*"); {
		case p.Subscriber == "":
			return p.fitTopics(topics)
		case p.Subscriber == name:
			return math.MaxInt
		case open && strings.HasPrefix(name, start):
			return math.MaxInt/2 + len(start)
		}
		return 0
	})
	if best.AbandonAfter > 0 && s.declaredSubscribers[name] {
		return best.lasting()
	}
	return best
}

// ForShared is ForSubscriber for one that several consumers may share. A topic's StickBy holds under a policy by name too.
func (s *Settings) ForShared(name string, topics iter.Seq[message.Destination]) *Policy {
	best := s.ForSubscriber(name, topics)
	if best.Subscriber == "" || best.StickBy != backlog.NoAffinity {
		return best
	}
	byTopic := s.best(func(p *Policy) int { return p.fitTopics(topics) })
	if byTopic.StickBy == backlog.NoAffinity {
		return best
	}
	sticky := *best
	sticky.StickBy = byTopic.StickBy
	return &sticky
}

// ForOverflow picks the limits on what waits on disk for a plain subscriber, which never holds a producer.
func (s *Settings) ForOverflow(topics iter.Seq[message.Destination]) *Policy {
	best := s.best(func(p *Policy) int { return p.fitTopics(topics) })
	return &Policy{MaxBytes: best.MaxBytes, MaxCount: best.MaxCount, MaxAge: best.MaxAge, WhenFull: DropOldest}
}

func (p *Policy) fitTopics(topics iter.Seq[message.Destination]) int {
	if p.Topic == "" {
		return 0
	}
	for topic := range topics {
		if p.Covers(topic) {
			return specificity(p.Topic)
		}
	}
	return 0
}

// Covers reports whether a filter on this topic or pattern puts its subscriber under the policy.
func (p *Policy) Covers(filter message.Destination) bool {
	return p.Topic != "" && message.Matches(p.Topic, filter.Name)
}

// Rivals reports whether a new filter could put its subscriber under another policy than the present one.
func (s *Settings) Rivals(present *Policy, filter message.Destination) bool {
	return slices.ContainsFunc(s.Policies, func(p Policy) bool {
		return p != *present && p.Covers(filter) && (present.Topic == "" || specificity(p.Topic) >= specificity(present.Topic))
	})
}

// TakesDeadLetters reports whether a queue, or every queue of a pattern, is a dead-letter queue.
func (s *Settings) TakesDeadLetters(queue string) bool {
	for i := range s.Policies {
		start, end, varies := strings.Cut(s.Policies[i].DeadLetterQueue, "{name}")
		if !varies && queue == start || varies && start+end != "" && strings.HasPrefix(queue, start) && strings.HasSuffix(queue, end) {
			return true
		}
	}
	return queue == DefaultDeadLetterQueue
}

func specificity(pattern string) int {
	score := 1
	for level := range strings.SplitSeq(pattern, ".") {
		switch level {
		case ">":
		case "*":
			score++
		default:
			score += 1000
		}
	}
	return score
}
