package record

import (
	"strings"
	"time"

	"actormq/actors/backlog"
	"actormq/actors/internal/slab"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
)

// Kind says whose queue it is. Every backlog is a queue, whether clients name it or a subscriber owns it. The values are stored.
type Kind uint8

// The kinds of queue.
const (
	NamedQueue    Kind = 1 + iota
	DurableQueue       // of a subscription that lasts until it is deleted
	SharedQueue        // of a subscription that lasts while it has members
	SessionQueue       // of a persistent MQTT session
	TempQueue          // gone at a restart
	OverflowQueue      // what a slow plain subscriber is owed; gone at a restart
)

// IsDestination reports whether clients send to such a queue by its name.
func (k Kind) IsDestination() bool { return k == NamedQueue || k == TempQueue }

// Lasts reports whether such a queue is there after a restart.
func (k Kind) Lasts() bool { return k < TempQueue }

// Identity is what never changes of a queue.
type Identity struct {
	ID   uint64
	Kind Kind
	Name string
}

// Destination names a queue that is one.
func (q *Identity) Destination() message.Destination {
	if q.Kind == TempQueue {
		return message.Destination{Kind: message.TempQueue, Name: q.Name}
	}
	return message.QueueNamed(q.Name)
}

// String is the queue's address, for operators, errors and the trace.
func (q *Identity) String() string {
	switch q.Kind {
	case NamedQueue, TempQueue:
		return q.Destination().String()
	case SessionQueue:
		return "session://" + q.Name
	default:
		return "subscription://" + q.Name
	}
}

// CopyOf returns a message as the queue delivers it, which differs in the queue of a virtual topic.
func (q *Identity) CopyOf(m *message.Message) *message.Message {
	if q.Kind != NamedQueue || m.To.IsQueue() {
		return m
	}
	virtual := m.Clone()
	virtual.To, virtual.Edit().Original = q.Destination(), m.To
	return virtual
}

// GrowthOf returns how much larger CopyOf makes a message.
func (q *Identity) GrowthOf(m *message.Message) int {
	if q.Kind != NamedQueue {
		return 0
	}
	return q.CopyOf(m).Size() - m.Size()
}

// Attributes are the rest of a queue's own record.
type Attributes struct {
	User     string // who may resume it
	Paused   bool
	Online   bool  // it had a consumer when this was written
	LastSeen int64 // when it last had one, or was made
	// Selectors are those that the consumers of a virtual topic's queue have had, if it remembers them.
	Selectors []string
	// Memo is what a bridge remembers of the other side, in its own form.
	Memo string
	// For a session:
	// Address is that of its connection, from the login until the logout. After a crash it is there although the session is offline.
	Address string
	// Departure is how the connection before that ended, as from Departure.Encode.
	Departure string
	Expiry    time.Duration
	Will      *message.Message // waiting for its delay
	WillDue   int64
}

// BelongsTo lets a user adopt what was made before there were logins.
func (a *Attributes) BelongsTo(user string) bool { return a.User == "" || a.User == user }

// EncodeQueue returns a queue's own record.
func EncodeQueue(q *Identity, a *Attributes) []byte {
	b := append(start(), byte(q.Kind), pack.Flags(a.Paused, a.Online, a.Will != nil, a.Selectors != nil, a.Memo != "", a.Address != "", a.Departure != ""))
	b = pack.Int(pack.Int(pack.Text(pack.Text(b, q.Name), a.User), a.LastSeen), int64(a.Expiry))
	for _, text := range [...]string{a.Address, a.Departure} {
		if text != "" {
			b = pack.Text(b, text)
		}
	}
	if a.Will != nil {
		b = a.Will.Append(pack.Int(b, a.WillDue))
	}
	if a.Selectors != nil {
		b = pack.Uint(b, uint64(len(a.Selectors)))
		for _, text := range a.Selectors {
			b = pack.Text(b, text)
		}
	}
	if a.Memo != "" {
		b = pack.Text(b, a.Memo)
	}
	return b
}

// ReadQueue undoes EncodeQueue.
func ReadQueue(id uint64, r *pack.Reader) (q Identity, a Attributes) {
	BorrowQueue(&q, &a, id, r)
	for _, text := range [...]*string{&q.Name, &a.User, &a.Address, &a.Departure} {
		*text = strings.Clone(*text)
	}
	return q, a
}

// BorrowQueue is ReadQueue without the copies of the texts that every session has. They are valid while the record is.
func BorrowQueue(q *Identity, a *Attributes, id uint64, r *pack.Reader) {
	*a = Attributes{}
	var hasWill, hasSelectors, hasMemo, hasAddress, hasDeparture bool
	if q.ID, q.Kind = id, Kind(r.Byte()); q.Kind < NamedQueue || !q.Kind.Lasts() {
		r.Fail()
	}
	r.Flags(&a.Paused, &a.Online, &hasWill, &hasSelectors, &hasMemo, &hasAddress, &hasDeparture)
	q.Name, a.User, a.LastSeen, a.Expiry = slab.Lend(r.Bytes()), slab.Lend(r.Bytes()), r.Int(), time.Duration(r.Int())
	if hasAddress {
		a.Address = slab.Lend(r.Bytes())
	}
	if hasDeparture {
		a.Departure = slab.Lend(r.Bytes())
	}
	if hasWill {
		a.WillDue, a.Will = r.Int(), message.Read(r)
	}
	if hasSelectors {
		for range r.Count() {
			a.Selectors = append(a.Selectors, r.Text())
		}
	}
	if hasMemo {
		a.Memo = r.Text()
	}
}

// QueueOutline is the start of such a record. It refers to the record's bytes.
type QueueOutline struct {
	Name, User         []byte
	Address, Departure []byte
	Paused, Online     bool
	LastSeen           int64
}

// versionAndKind are the bytes of such a record before its flags.
const versionAndKind = 2

// QueueName is QueueOutline.Read for the name alone.
func QueueName(value []byte) []byte { return pack.NewReader(value[versionAndKind+1:]).Bytes() }

// Read takes a record that ReadQueue has read before.
func (o *QueueOutline) Read(value []byte) {
	r := pack.NewReader(value[versionAndKind:])
	var other, hasAddress, hasDeparture bool
	r.Flags(&o.Paused, &o.Online, &other, &other, &other, &hasAddress, &hasDeparture)
	o.Name, o.User, o.LastSeen, o.Address, o.Departure = r.Bytes(), r.Bytes(), r.Int(), nil, nil
	if r.SkipNumber(); hasAddress { // the expiry
		o.Address = r.Bytes()
	}
	if hasDeparture {
		o.Departure = r.Bytes()
	}
}

// Totals is stored with every batch that adds to a queue or takes from it.
type Totals struct {
	backlog.Tail
	Count, Bytes                 int64
	VolatileCount, VolatileBytes int64
	Saved, VolatileSaved         int64 // how much of those bytes is in shared messages
	Consumed, Expired, Dropped   int64
	DeadLettered                 int64
	NextExpiry                   int64  // no message expires before this; 0 if none does
	HasStale                     bool   // volatile messages of an earlier run are still stored
	StaleThrough                 uint64 // those have serials up to this
}

// TotalsBytes is ample for the record and its key.
const TotalsBytes = 72

func (t *Totals) numbers() [9]*int64 {
	return [...]*int64{
		&t.Count, &t.Bytes, &t.VolatileCount, &t.VolatileBytes,
		&t.Consumed, &t.Expired, &t.Dropped, &t.DeadLettered, &t.NextExpiry,
	}
}

// Append appends the record.
func (t *Totals) Append(b []byte) []byte {
	numbers := t.numbers()
	b = pack.Uint(pack.Uint(append(b, version, pack.Flags(t.HasStale)), t.Serial), uint64(t.Lanes))
	if b = appendInts(b, numbers[:]...); t.Saved != 0 || t.HasStale {
		b = appendInts(b, &t.Saved, &t.VolatileSaved)
	}
	if t.HasStale {
		b = pack.Uint(b, t.StaleThrough)
	}
	return b
}

// Read undoes Append.
func (t *Totals) Read(r *pack.Reader) {
	numbers := t.numbers()
	r.Flags(&t.HasStale)
	t.Serial, t.Lanes = r.Uint(), uint16(r.Uint())
	if readInts(r, numbers[:]...); r.More() {
		readInts(r, &t.Saved, &t.VolatileSaved)
	}
	if r.More() {
		t.StaleThrough = r.Uint()
	}
}

// Restart makes them the totals that a new run begins with, and returns the number of volatile messages that it has lost.
func (t *Totals) Restart() (lost int64) {
	lost = t.VolatileCount
	t.Count, t.Bytes, t.Saved, t.Dropped = t.Count-lost, t.Bytes-t.VolatileBytes, t.Saved-t.VolatileSaved, t.Dropped+lost
	t.VolatileCount, t.VolatileBytes, t.VolatileSaved = 0, 0, 0
	t.HasStale, t.StaleThrough = t.HasStale || lost > 0, t.Serial
	return lost
}

// EncodeProgress returns the record of where a queue's reading starts.
func EncodeProgress(p *backlog.Progress) []byte {
	b := pack.Uint(start(), p.Reserved)
	for _, head := range p.Heads {
		b = pack.Uint(b, head)
	}
	return b
}

// ReadProgress undoes EncodeProgress.
func ReadProgress(r *pack.Reader) (p backlog.Progress) {
	p.Reserved = r.Uint()
	for lane := range p.Heads {
		p.Heads[lane] = r.Uint()
	}
	return p
}
