package admin

import (
	"cmp"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"strings"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/address"
)

var backlogColumns = columns[actors.BacklogInfo]{
	usual:    "name",
	identity: func(b *actors.BacklogInfo) (string, string, string) { return b.Name, b.Group, b.Kind },
	numbers: map[string]func(*actors.BacklogInfo) int64{
		"pending":   func(b *actors.BacklogInfo) int64 { return b.Pending },
		"consumers": func(b *actors.BacklogInfo) int64 { return b.Consumers },
		"enqueued":  func(b *actors.BacklogInfo) int64 { return b.Enqueued },
		"dequeued":  func(b *actors.BacklogInfo) int64 { return b.Dequeued },
		"in_flight": func(b *actors.BacklogInfo) int64 { return b.InFlight },
		"dropped":   func(b *actors.BacklogInfo) int64 { return b.Dropped },
		"bytes":     func(b *actors.BacklogInfo) int64 { return b.Bytes },
		"last_seen": func(b *actors.BacklogInfo) int64 { return b.LastSeen },
	},
}

var queueList, subscriberList = backlogList("queues", actors.Queues), backlogList("subscribers", actors.Subscribers)

func backlogList(name string, family actors.Family) listing[actors.BacklogInfo] {
	return newListing(name, backlogColumns, func(r *request, best *ranking[actors.BacklogInfo]) error {
		if family == actors.Queues && r.param("state") == "dead-letters" {
			return offerEach(r, best, func(g *actors.Group, _ actors.Shortlist[actors.BacklogInfo]) iter.Seq[actors.BacklogInfo] {
				return where(g.Backlogs(family, r.search()), func(b actors.BacklogInfo) bool { return b.DeadLetterQueue })
			})
		}
		wanted, err := r.state()
		if err != nil {
			return err
		}
		return offerEach(r, best, func(g *actors.Group, shortlist actors.Shortlist[actors.BacklogInfo]) iter.Seq[actors.BacklogInfo] {
			listed := g.ShortlistBacklogs(family, r.search(), func(offline *actors.BacklogInfo) bool { return wanted(false) && shortlist(offline) }, r.detail())
			return where(listed, func(b actors.BacklogInfo) bool { return wanted(b.Consumers > 0) })
		})
	}, (*actors.BacklogInfo).Describe)
}

// in gives a handler the one group that its request is about.
func in(handle func(*request, *actors.Group) error) func(*request) error {
	return func(r *request) error {
		g, err := r.group()
		if err != nil {
			return err
		}
		return handle(r, g)
	}
}

// at is in for a handler that also needs one parameter.
func at(parameter string, handle func(*request, *actors.Group, string) error) func(*request) error {
	return in(func(r *request, g *actors.Group) error {
		value, err := r.required(parameter)
		if err != nil {
			return err
		}
		return handle(r, g, value)
	})
}

// who names the operator in the trace.
func (r *request) who() string {
	if r.operator.Name == "" {
		return "an operator"
	}
	return "operator " + r.operator.Name
}

func showBacklog(r *request, g *actors.Group, address string) error {
	return replyBacklog(r, g, address, http.StatusOK)
}

func replyBacklog(r *request, g *actors.Group, address string, status int) error {
	info, err := g.Backlog(address)
	if err != nil {
		return err
	}
	r.explainHolds(info.Holds)
	return reply(r, status, info)
}

type newDestination struct {
	Name string `json:"name"`
}

func createQueue(r *request, g *actors.Group) error {
	queue, err := decode[newDestination](r, maxRequestBytes)
	if err != nil {
		return err
	}
	if queue.Name, err = targetOf(g, queue.Name, address.Queue); err != nil {
		return err
	}
	if err := g.CreateQueue(r.Context(), queue.Name); err != nil {
		return err
	}
	return replyBacklog(r, g, message.QueueNamed(queue.Name).String(), http.StatusCreated)
}

func createSubscriber(r *request, g *actors.Group) error {
	s, err := decode[struct {
		ClientID string `json:"client_id"`
		Name     string `json:"name"`
		Topic    string `json:"topic"`
		Selector string `json:"selector"`
	}](r, maxRequestBytes)
	if err != nil {
		return err
	}
	if err := address.CheckSpaces(s.ClientID); err != nil {
		return failure(http.StatusBadRequest, "client_id: %w", err)
	} else if err := address.CheckSpaces(s.Name); err != nil {
		return failure(http.StatusBadRequest, "name: %w", err)
	} else if s.Topic, err = targetOf(g, s.Topic, address.Topic); err != nil {
		return fmt.Errorf("topic: %w", err)
	}
	created, err := g.CreateSubscription(r.Context(), s.ClientID, s.Name, s.Topic, s.Selector)
	if err != nil {
		return err
	}
	return replyBacklog(r, g, created, http.StatusCreated)
}

func pauseBacklog(r *request, g *actors.Group, address string) error {
	patch, err := decode[struct {
		Paused *bool `json:"paused"`
	}](r, maxRequestBytes)
	if err != nil || patch.Paused == nil {
		return cmp.Or(err, failure(http.StatusBadRequest, "paused must be true or false"))
	}
	if err := g.Pause(r.Context(), address, *patch.Paused); err != nil {
		return err
	}
	return showBacklog(r, g, address)
}

func deleteBacklog(r *request, g *actors.Group, address string) error {
	deletion := actors.Deletion{Through: r.param("through")}
	switch r.param("scheduled") {
	case "cancel":
		deletion.Scheduled = true
	case "", "keep":
	default:
		return failure(http.StatusBadRequest, "scheduled must be keep or cancel")
	}
	err := g.DeleteBacklogWith(r.Context(), address, r.who(), deletion)
	if name, isQueue := strings.CutPrefix(address, "queue://"); err == nil && isQueue && !deletion.Scheduled {
		// The queue is gone whether or not they can be counted.
		if left, _ := g.CountScheduled(r.Context(), "", actors.ScheduledChoice{To: message.QueueNamed(name)}); left.Count > 0 {
			r.w.Header().Set("Scheduled-Messages", strconv.FormatInt(left.Count, 10))
		}
	}
	return r.done(err)
}

var topicColumns = columns[actors.TopicInfo]{
	usual:    "name",
	identity: func(t *actors.TopicInfo) (string, string, string) { return t.Name, t.Group, "" },
	numbers: map[string]func(*actors.TopicInfo) int64{
		"pending":   func(t *actors.TopicInfo) int64 { return t.Pending },
		"consumers": func(t *actors.TopicInfo) int64 { return t.Consumers },
		"enqueued":  func(t *actors.TopicInfo) int64 { return t.Enqueued },
		"dequeued":  func(t *actors.TopicInfo) int64 { return t.Dequeued },
	},
}

var topicList = newListing("topics", topicColumns, func(r *request, best *ranking[actors.TopicInfo]) error {
	return offerEach(r, best, func(g *actors.Group, shortlist actors.Shortlist[actors.TopicInfo]) iter.Seq[actors.TopicInfo] {
		return g.ShortlistTopics(r.search(), shortlist, r.detail())
	})
}, nil)

func createTopic(r *request, g *actors.Group) error {
	topic, err := decode[newDestination](r, maxRequestBytes)
	if err != nil {
		return err
	}
	if topic.Name, err = targetOf(g, topic.Name, address.Topic); err != nil {
		return err
	}
	if err := g.CreateTopic(r.Context(), topic.Name); err != nil {
		return err
	}
	info, _ := g.Topic(topic.Name)
	return reply(r, http.StatusCreated, info)
}

func deleteTopic(r *request, g *actors.Group, name string) error {
	return r.done(g.DeleteTopic(r.Context(), name, r.param("retained_id")))
}
