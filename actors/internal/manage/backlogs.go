package manage

import (
	"iter"
	"slices"
	"strings"

	"actormq/actors/internal/record"
	"actormq/actors/internal/state"
	"actormq/internal/base/message"
)

// Figures are ActiveMQ's four.
type Figures struct {
	Pending   int64 `json:"pending"`
	Consumers int64 `json:"consumers"`
	Enqueued  int64 `json:"enqueued"`
	Dequeued  int64 `json:"dequeued"`
}

// BacklogInfo describes a queue or a durable subscriber.
type BacklogInfo struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	Figures
	InFlight        int64  `json:"in_flight"`
	Retrying        int64  `json:"retrying"` // of those in flight
	Acknowledged    int64  `json:"acknowledged"`
	Expired         int64  `json:"expired"`
	Dropped         int64  `json:"dropped"`
	DeadLettered    int64  `json:"dead_lettered"`
	Removed         int64  `json:"removed"` // with Acknowledged and DeadLettered, this makes Dequeued
	Bytes           int64  `json:"bytes"`
	LastSeen        int64  `json:"last_seen"`
	Paused          bool   `json:"paused"`
	DeadLetterQueue bool   `json:"dead_letter_queue"`
	WhyKept         string `json:"why_kept"` // why deleting it would fail, or only make it anew
	Client          string `json:"client"`
	Subscription    string `json:"subscription"`
	// Describe fills in these.
	Address string       `json:"address"`
	Oldest  int64        `json:"oldest"`
	Filters []FilterInfo `json:"filters"`
	// Only Group.Backlog fills in these.
	Attached []ConsumerInfo `json:"attached,omitzero"`
	Limits   *BacklogLimits `json:"limits,omitempty"`
	Holds    []Hold         `json:"holds,omitzero"`

	group *state.Group
	queue record.Identity
}

// FilterInfo is one thing that a subscriber asks for.
type FilterInfo struct {
	Destination string `json:"destination"`
	MQTT        string `json:"mqtt"`
	Selector    string `json:"selector"`
	QoS         uint8  `json:"qos"`
}

// ConsumerInfo is one consumer of a queue or a subscriber.
type ConsumerInfo struct {
	Client   string `json:"client"`
	Selector string `json:"selector"`
	Prefetch int    `json:"prefetch"`
	InFlight int32  `json:"in_flight"`
}

var kindNames = [...]string{
	record.NamedQueue: "queue", record.DurableQueue: "durable", record.SharedQueue: "shared",
	record.SessionQueue: "session", record.TempQueue: "temp-queue", record.OverflowQueue: "overflow",
}

// Family is a set of kinds of backlog.
type Family uint8

// The families.
const (
	Queues      Family = 1<<record.NamedQueue | 1<<record.TempQueue
	Subscribers Family = 1<<record.DurableQueue | 1<<record.SharedQueue | 1<<record.SessionQueue
	AllBacklogs        = Queues | Subscribers | 1<<record.OverflowQueue
)

// In reports whether the backlog is of the family.
func (info *BacklogInfo) In(family Family) bool { return family&(1<<info.queue.Kind) != 0 }

// Backlogs yields a family's backlogs, in no order. The search also looks at a subscriber's topics.
func (g Group) Backlogs(family Family, search Search) iter.Seq[BacklogInfo] {
	return g.ShortlistBacklogs(family, search, nil, WithName)
}

// ShortlistBacklogs is Backlogs without the offline sessions that are not wanted.
func (g Group) ShortlistBacklogs(family Family, search Search, wanted Shortlist[BacklogInfo], detail Detail) iter.Seq[BacklogInfo] {
	info := &BacklogInfo{Group: g.state.Name, Kind: kindNames[record.SessionQueue], queue: record.Identity{Kind: record.SessionQueue}}
	queues := g.state.QueuesWhere(func(o *state.Outline) bool {
		if search != nil && !search(o.ClientID) && !o.Takes(search, maxListed) {
			return false
		}
		if info.Name, info.Pending = o.ClientID, o.Count; detail == WithNumbers {
			totals, attributes := o.Totals(), o.Attributes()
			info.Figures, info.Dropped, info.Bytes = figuresOf(&totals), totals.Dropped, totals.Bytes
			info.LastSeen, info.Paused = attributes.LastSeen, attributes.Paused
		}
		return wanted == nil || wanted(info)
	})
	if family&(1<<record.SessionQueue) == 0 {
		queues = g.state.LoadedQueues()
	}
	return state.Walk(queues, func(v state.View, _ uint64, q *state.Queue) (BacklogInfo, bool) {
		if family&(1<<q.Kind) == 0 || !search.finds(q.Name) && !takes(v, q.Subscriber, search) {
			return BacklogInfo{}, false
		}
		return g.backlogInfo(v, q), true
	})
}

// NotableBacklogs yields all backlogs but the cold sessions that have fewer messages than this, unless they have some and are paused.
func (g Group) NotableBacklogs(pending int64) iter.Seq[BacklogInfo] {
	return g.describeAll(g.state.NotableQueues(pending))
}

func (g Group) describeAll(queues state.Table[uint64, *state.Queue]) iter.Seq[BacklogInfo] {
	return state.Walk(queues, func(v state.View, _ uint64, q *state.Queue) (BacklogInfo, bool) { return g.backlogInfo(v, q), true })
}

// someFilters yields up to maxListed of a subscriber's filters. The subscriber may be nil.
func someFilters(v state.View, s *state.Subscriber) iter.Seq[record.Filter] {
	return func(yield func(record.Filter) bool) {
		count := 0
		for f := range s.Filters(v) {
			if count++; count > maxListed || !yield(f) {
				return
			}
		}
	}
}

func takes(v state.View, s *state.Subscriber, search Search) bool {
	for f := range someFilters(v, s) {
		if search(f.To.Name) {
			return true
		}
	}
	return false
}

func (g Group) backlogInfo(v state.View, q *state.Queue) BacklogInfo {
	s := q.Status(v)
	info := BacklogInfo{
		Group: g.state.Name, Kind: kindNames[q.Kind], Name: q.Name,
		Figures:  figuresOf(&s.Totals),
		InFlight: min(q.InFlight.Load(), s.Count), Acknowledged: s.Consumed, Expired: s.Expired, Dropped: s.Dropped,
		DeadLettered: s.DeadLettered, Bytes: s.Bytes, LastSeen: s.LastSeen, Paused: s.Paused,
		DeadLetterQueue: q.Kind == record.NamedQueue && g.state.Settings().TakesDeadLetters(q.Name),
		Client:          ownerOf(v, q), group: g.state, queue: *q.Identity,
	}
	info.Retrying, info.WhyKept = min(q.Retrying.Load(), s.Count-info.InFlight), g.whyKept(v, q)
	info.InFlight += info.Retrying
	info.Removed = max(info.Dequeued-info.Acknowledged-info.DeadLettered, 0)
	for _, l := range q.Links(v) {
		if l.Consumes(v) {
			info.Consumers++
		}
	}
	if info.Consumers > 0 {
		info.LastSeen = g.state.Now()
	}
	if isSubscription(q) {
		if info.Subscription = strings.TrimPrefix(q.Name, "$global/"); info.Client != "" {
			_, info.Subscription, _ = strings.Cut(q.Name, ":")
		}
	}
	return info
}

func figuresOf(t *record.Totals) Figures {
	return Figures{Pending: t.Count, Enqueued: int64(t.Serial), Dequeued: int64(t.Serial) - t.Count}
}

func isSubscription(q *state.Queue) bool {
	return q.Kind == record.DurableQueue || q.Kind == record.SharedQueue
}

// ownerOf returns the client id that a queue is kept under, if any.
func ownerOf(v state.View, q *state.Queue) string {
	if q.Kind == record.SessionQueue || isSubscription(q) && !strings.HasPrefix(q.Name, "$") {
		return q.Subscriber.Status(v).Client
	}
	return ""
}

// Locate returns the backlog's address, without the cost of Describe.
func (info *BacklogInfo) Locate() string { return info.queue.String() }

// ListFilters returns a subscriber's filters, without the cost of Describe.
func (info *BacklogInfo) ListFilters() (filters []FilterInfo) {
	filters = []FilterInfo{}
	info.view(func(v state.View, q *state.Queue) { filters = filterInfos(v, q.Subscriber) })
	return filters
}

// view looks at the backlog's queue, unless that has been deleted.
func (info *BacklogInfo) view(look func(state.View, *state.Queue)) {
	info.group.View(func(v state.View) {
		if q := v.Peek(info.queue.ID); q != nil {
			look(v, q)
		}
	})
}

// Describe fills in what is too costly to find out for a whole list. It blocks on the disk. An age
// that cannot be read stays unknown: a damaged store is when the lists are needed most.
func (info *BacklogInfo) Describe() {
	if info.Address, info.Filters = info.Locate(), info.ListFilters(); info.Pending == 0 {
		return
	}
	g := Group{state: info.group}
	found, _ := g.readOldest(g.extentOf(info.queue.ID))
	info.Oldest = found.arrived
}

// Dispatched is how many of those in flight are with consumers or in transactions. ActiveMQ's counters mean these.
func (info *BacklogInfo) Dispatched() int64 { return info.InFlight - info.Retrying }

func filterInfos(v state.View, s *state.Subscriber) []FilterInfo {
	infos := []FilterInfo{}
	for f := range someFilters(v, s) {
		info := FilterInfo{Destination: f.To.String(), Selector: f.Selector.String(), QoS: f.QoS}
		if f.Share != "" {
			info.MQTT = f.Key()
		} else if f.MQTT {
			info.MQTT = message.SwapMQTT(f.To.Name)
		}
		infos = append(infos, info)
	}
	slices.SortFunc(infos, func(a, b FilterInfo) int { return strings.Compare(a.Destination, b.Destination) })
	return infos
}

// Backlog describes the queue or subscriber at an address. It blocks on the disk.
func (g Group) Backlog(address string) (info BacklogInfo, err error) {
	g.state.View(func(v state.View) {
		var q *state.Queue
		if q, err = v.QueueAt(address); err != nil {
			return
		}
		info = g.backlogInfo(v, q)
		info.Attached = []ConsumerInfo{}
		for _, l := range firstListed(q.Links(v)) {
			if c := l.Consumer; l.Consumes(v) {
				info.Attached = append(info.Attached, ConsumerInfo{c.Endpoint.Name, l.Selector.String(), c.Spec.Prefetch, l.InFlight.Load()})
			}
		}
	})
	if err == nil {
		info.Describe()
		g.addLimits(&info)
	}
	return info, err
}

func firstListed[T any](items []T) []T { return items[:min(len(items), maxListed)] }

// QueueFigures returns what is known of a lasting queue without reading the disk.
func (g Group) QueueFigures(name string) (info BacklogInfo, exists bool) {
	g.state.View(func(v state.View) {
		if q := v.Destination(message.QueueNamed(name)); q != nil {
			info, exists = g.backlogInfo(v, q), true
		}
	})
	return info, exists
}
