package record

import (
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
	"actormq/internal/base/selector"
	"actormq/persistence/keys"
)

// Filter is one thing that a consumer asks for.
type Filter struct {
	To       message.Destination // a queue, a topic or a pattern of either
	Selector *selector.Selector
	// The rest is for topics.
	NoLocal bool // leave out what this client sends
	// MQTT leaves out names that MQTT cannot carry and, under a leading wildcard, those that start with "$".
	MQTT              bool
	QoS               uint8
	RetainAsPublished bool
	ID                uint32 // MQTT's subscription identifier; 0 for none
	// Share names a shared subscription: each message goes to one of the online consumers
	// that have this Share and To.
	Share string
}

// Key tells the filters of one subscriber apart in the store.
func (f *Filter) Key() string {
	if f.Share == "" {
		return f.To.String()
	}
	return "$share/" + f.Share + "/" + message.SwapMQTT(f.To.Name)
}

// StoredFilter is a filter of a durable subscriber.
type StoredFilter struct {
	Filter
	Client string // whose own messages NoLocal keeps out
	During uint64 // the fan-out in steps that was running when it was added, and passes it by
}

// FilterKey is the key of one of a queue's filters.
func FilterKey(queue uint64, f *Filter) []byte {
	return keys.Named(keys.Of(keys.Filter, queue), f.Key())
}

// Encode returns the record.
func (f *StoredFilter) Encode() []byte {
	b := append(start(), f.QoS, pack.Flags(f.NoLocal, f.RetainAsPublished, f.MQTT))
	b = pack.Text(pack.Text(f.To.Append(b), f.Selector.String()), f.Share)
	if b = pack.Text(pack.Uint(b, uint64(f.ID)), f.Client); f.During != 0 {
		b = pack.Uint(b, f.During)
	}
	return b
}

// Read undoes Encode.
func (f *StoredFilter) Read(r *pack.Reader) {
	f.QoS = r.Byte()
	r.Flags(&f.NoLocal, &f.RetainAsPublished, &f.MQTT)
	f.To = message.ReadDestination(r)
	var err error
	if f.Selector, err = selector.Parse(r.Text(), selector.Options{}); err != nil {
		r.Fail()
	}
	if f.Share, f.ID, f.Client = r.Text(), uint32(r.Uint()), r.Text(); r.More() {
		f.During = r.Uint()
	}
}
