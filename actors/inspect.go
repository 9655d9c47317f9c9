package actors

import (
	"cmp"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"actormq/internal/message"
)

// The inspect files are what operators see of a group. No view asks an actor, so all of them answer
// while one is stuck. They may block, so no actor calls them. Their JSON is the operator API's.

// maxListed bounds the filters, consumers or subscriptions shown of one thing.
const maxListed = 1000

// Search picks things by their names. Nil picks all. It runs under the group's lock.
type Search func(name string) bool

func (s Search) finds(names ...string) bool { return s == nil || slices.ContainsFunc(names, s) }

// briefly yields what look makes of each entry of one of the group's tables. It holds the lock
// for a moment at a time, and never while yielding. Entries that come or go meanwhile may be missed.
func briefly[K comparable, V, T any](g *Group, table map[K]V, look func(K, V) (T, bool)) iter.Seq[T] {
	const stride, patience = 16, 200 * time.Microsecond
	return func(yield func(T) bool) {
		var found []T
		hand := func() bool { return !slices.ContainsFunc(found, func(item T) bool { return !yield(item) }) }
		g.mu.Lock()
		defer g.mu.Unlock() // a look changes nothing, so its panic does the group no harm
		unlocked := func() bool {
			g.mu.Unlock()
			defer g.mu.Lock()
			defer runtime.Gosched()
			return hand()
		}
		looked, since := 0, g.host.Now()
		for key, value := range table {
			if item, ok := look(key, value); ok {
				found = append(found, item)
			}
			if looked++; looked%stride == 0 && g.host.Now().Sub(since) > patience {
				if !unlocked() {
					return
				}
				found, since = found[:0], g.host.Now()
			}
		}
		unlocked()
	}
}

// glance is briefly for a look that keeps its own notes.
func glance[K comparable, V any](g *Group, table map[K]V, look func(K, V)) {
	briefly(g, table, func(key K, value V) (struct{}, bool) {
		look(key, value)
		return struct{}{}, false
	})(nil)
}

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
	Acknowledged    int64  `json:"acknowledged"`
	Expired         int64  `json:"expired"`
	Dropped         int64  `json:"dropped"`
	DeadLettered    int64  `json:"dead_lettered"`
	Bytes           int64  `json:"bytes"`
	LastSeen        int64  `json:"last_seen"`
	Paused          bool   `json:"paused"`
	DeadLetterQueue bool   `json:"dead_letter_queue"`
	Client          string `json:"client"`
	Subscription    string `json:"subscription"`
	// Describe fills in these.
	Address string       `json:"address"`
	Oldest  int64        `json:"oldest"`
	Filters []FilterInfo `json:"filters"`
	// Only Group.Backlog fills in this.
	Attached []ConsumerInfo `json:"attached,omitzero"`

	group *Group
	box   *box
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

var boxKindNames = [...]string{
	queueBox: "queue", durableBox: "durable", sharedBox: "shared", sessionBox: "session", tempQueueBox: "temp-queue", spillBox: "overflow",
}

// Family is a set of kinds of backlog.
type Family uint8

// The families.
const (
	Queues      Family = 1<<queueBox | 1<<tempQueueBox
	Subscribers Family = 1<<durableBox | 1<<sharedBox | 1<<sessionBox
	AllBacklogs        = Queues | Subscribers | 1<<spillBox
)

// In reports whether the backlog is of the family.
func (info *BacklogInfo) In(family Family) bool { return family&(1<<info.box.kind) != 0 }

// Backlogs yields a family's backlogs, in no order. The search also looks at a subscriber's topics.
func (g *Group) Backlogs(family Family, search Search) iter.Seq[BacklogInfo] {
	return briefly(g, g.boxes, func(_ uint64, b *box) (BacklogInfo, bool) {
		if family&(1<<b.kind) == 0 || !search.finds(b.name) && !b.subscriber.takes(search) {
			return BacklogInfo{}, false
		}
		return g.backlogInfo(b), true
	})
}

// someFilters yields up to maxListed of a subscriber's filters. The subscriber may be nil.
func (s *subscriber) someFilters(yield func(*filter) bool) {
	if s == nil {
		return
	}
	count := 0
	for _, f := range s.filters {
		if count++; count > maxListed || !yield(f) {
			return
		}
	}
}

func (s *subscriber) takes(search Search) bool {
	for f := range s.someFilters {
		if search(f.To.Name) {
			return true
		}
	}
	return false
}

func (g *Group) backlogInfo(b *box) BacklogInfo {
	t := &b.totals
	info := BacklogInfo{
		Group: g.Name, Kind: boxKindNames[b.kind], Name: b.name,
		Figures:  Figures{Pending: t.count, Enqueued: int64(t.Serial), Dequeued: int64(t.Serial) - t.count},
		InFlight: min(b.out.Load(), t.count), Acknowledged: t.consumed, Expired: t.expired, Dropped: t.dropped,
		DeadLettered: t.deadLettered, Bytes: t.bytes, LastSeen: b.lastSeen, Paused: b.paused,
		DeadLetterQueue: b.kind == queueBox && g.settings.Load().takesDeadLetters(b.name),
		Client:          b.owner(), group: g, box: b,
	}
	for _, l := range b.links {
		if l.consumes() {
			info.Consumers++
		}
	}
	if info.Consumers > 0 {
		info.LastSeen = g.now()
	}
	if b.kind == durableBox || b.kind == sharedBox {
		if info.Subscription = strings.TrimPrefix(b.name, "$global/"); info.Client != "" {
			_, info.Subscription, _ = strings.Cut(b.name, ":")
		}
	}
	return info
}

func (l *link) consumes() bool { return !l.closed && !l.consumer.spec.Browse }

// owner returns the client id that a box is kept under, if any.
func (b *box) owner() string {
	if b.kind == sessionBox || (b.kind == durableBox || b.kind == sharedBox) && !strings.HasPrefix(b.name, "$") {
		return b.subscriber.client
	}
	return ""
}

// Locate returns the backlog's address, without the cost of Describe.
func (info *BacklogInfo) Locate() string { return info.box.String() }

// ListFilters returns a subscriber's filters, without the cost of Describe.
func (info *BacklogInfo) ListFilters() []FilterInfo {
	info.group.mu.Lock()
	defer info.group.unlock()
	return info.box.subscriber.filterInfos()
}

// Describe fills in what is too dear to find out for a whole list. It blocks on the disk. An age
// that cannot be read stays unknown: a damaged store is when the lists are needed most.
func (info *BacklogInfo) Describe() {
	info.Address, info.Filters = info.Locate(), info.ListFilters()
	if info.Pending > 0 {
		info.Oldest, _ = info.group.oldest(info.box)
	}
}

func (s *subscriber) filterInfos() []FilterInfo {
	infos := []FilterInfo{}
	for f := range s.someFilters {
		infos = append(infos, f.info())
	}
	slices.SortFunc(infos, func(a, b FilterInfo) int { return strings.Compare(a.Destination, b.Destination) })
	return infos
}

func (f *Filter) info() FilterInfo {
	info := FilterInfo{Destination: f.To.String(), Selector: f.Selector.String(), QoS: f.QoS}
	if f.Share != "" {
		info.MQTT = f.key()
	} else if f.MQTT {
		info.MQTT = message.SwapMQTT(f.To.Name)
	}
	return info
}

// Backlog describes the queue or subscriber at an address. It blocks on the disk.
func (g *Group) Backlog(address string) (BacklogInfo, error) {
	var info BacklogInfo
	var err error
	g.view(func() {
		var b *box
		if b, err = g.boxAt(address); err != nil {
			return
		}
		info = g.backlogInfo(b)
		info.Attached = []ConsumerInfo{}
		for _, l := range b.links[:min(len(b.links), maxListed)] {
			if c := l.consumer; l.consumes() {
				info.Attached = append(info.Attached, ConsumerInfo{c.client.Name(), l.filter.Selector.String(), c.spec.Prefetch, l.inFlight.Load()})
			}
		}
	})
	if err == nil {
		info.Describe()
	}
	return info, err
}

// QueueFigures returns what is known of a lasting queue without reading the disk.
func (g *Group) QueueFigures(name string) (info BacklogInfo, exists bool) {
	g.mu.Lock()
	defer g.unlock()
	if b := g.queues[name]; b != nil {
		return g.backlogInfo(b), true
	}
	return info, false
}

// boxAt finds a box by what its String gives, or a queue by its bare name.
func (g *Group) boxAt(address string) (b *box, err error) {
	to := message.ParseDestination(address, message.Queue)
	if id, ok := strings.CutPrefix(address, "session://"); ok {
		if s := g.sessions[id]; s != nil {
			b = s.box
		}
	} else if name, ok := strings.CutPrefix(address, "subscription://"); ok {
		id, _ := strconv.ParseUint(name[strings.LastIndexByte(name, '/')+1:], 10, 64) // an overflow's name ends in its id
		if b = cmp.Or(g.subscriptions[name], g.boxes[id]); b != nil && b.String() != address {
			b = nil
		}
	} else if !to.IsQueue() {
		return nil, fmt.Errorf("%w: a topic holds no messages; its subscribers do", ErrInvalid)
	} else if t := g.temporaries[to]; t != nil {
		b = t.box
	} else if address = to.String(); to.Kind == message.Queue {
		b = g.queues[to.Name]
	}
	if b == nil {
		return nil, fmt.Errorf("%w: group %s has no %s", ErrNotFound, g.Name, address)
	}
	return b, nil
}
