package client

import (
	"cmp"
	"slices"

	"actormq/actors/backlog"
	"actormq/internal/base/message"
)

// Tag numbers a consumer's unacknowledged deliveries, from 1 and without gaps.
type Tag uint64

// maxUnacked bounds a consumer's unsettled deliveries, whatever its client asks for.
const maxUnacked = 1 << 20

// Span is a range of tags, both ends included. Every verb passes over
// those that are settled or in a transaction, so a repeat is harmless.
type Span struct{ First, Last Tag }

// One is the span of one delivery.
func One(tag Tag) Span { return Span{tag, tag} }

// Through is the span of a delivery and all before it.
func Through(tag Tag) Span { return Span{1, tag} }

// delivered is an unsettled delivery. It keeps no body, so a large prefetch costs little.
type delivered struct {
	tag     Tag
	link    *link     // nil if no queue has it
	kept    *keptCopy // nil unless it can be given back without one
	slot    backlog.Slot
	id      message.ID
	topic   string // for the trace, if no queue has it
	group   uint64
	repeats int32 // deliveries that the client made of it by itself
	state   deliveryState
	inUse   bool // it counts against the prefetch
	// exclusive says that no other member of its shared subscription may have it (MQTT-4.8.2-5).
	exclusive bool
}

type deliveryState uint8

const (
	unsettled deliveryState = iota
	claimed                 // by a transaction, or by a settlement that waits for the disk
	settled
)

// unacked is a consumer's unsettled deliveries.
type unacked struct {
	all             []delivered // by tag; some may be settled
	holes           int         // those
	inUse           int         // those that count against the prefetch
	lastTag         Tag
	receivedThrough Tag // none up to here counts against the prefetch
	claimedThrough  Tag // none up to here is unsettled
}

func (u *unacked) len() int { return len(u.all) - u.holes }

// add gives a delivery the next tag. coming is a hint of how many more may follow.
func (u *unacked) add(d delivered, coming int) {
	if len(u.all) == cap(u.all) {
		u.all = slices.Grow(u.all, max(1, coming))
	}
	u.lastTag++
	u.inUse++
	d.tag, d.inUse = u.lastTag, true
	u.all = append(u.all, d)
}

// search returns the index of the first delivery with this tag or a later one.
func (u *unacked) search(tag Tag) int {
	if len(u.all) == 0 || tag <= u.all[0].tag {
		return 0
	}
	if i := tag - u.all[0].tag; i < Tag(len(u.all)) && u.all[i].tag == tag {
		return int(i)
	}
	i, _ := slices.BinarySearchFunc(u.all, tag, func(d delivered, tag Tag) int { return cmp.Compare(d.tag, tag) })
	return i
}

// at returns a delivery that is known to be claimed.
func (u *unacked) at(tag Tag) *delivered { return &u.all[u.search(tag)] }

// each visits the unsettled deliveries of a span.
func (u *unacked) each(span Span, visit func(*delivered)) {
	for i := u.search(max(span.First, u.claimedThrough+1)); i < len(u.all) && u.all[i].tag <= span.Last; i++ {
		if d := &u.all[i]; d.state == unsettled {
			visit(d)
		}
	}
}

// tidy drops settled deliveries from the list.
func (u *unacked) tidy() {
	for len(u.all) > 0 && u.all[0].state == settled {
		u.all[0] = delivered{}
		u.all, u.holes = u.all[1:], u.holes-1
	}
	if len(u.all) == 0 && cap(u.all) > 16 {
		u.all = nil
	} else if u.holes > 64 && u.holes > len(u.all)/2 {
		u.all, u.holes = slices.DeleteFunc(u.all, func(d delivered) bool { return d.state == settled }), 0
	}
}

// free stops a delivery counting against the prefetch.
func (u *unacked) free(d *delivered) {
	if d.inUse {
		d.inUse = false
		u.inUse--
	}
}

func (u *unacked) claim(d *delivered) {
	u.free(d)
	d.state = claimed
}

func (u *unacked) unclaim(d *delivered) {
	d.state, u.claimedThrough = unsettled, min(u.claimedThrough, d.tag-1)
}

// hasClaims reports whether the fate of some delivery is being decided.
func (u *unacked) hasClaims() bool {
	return slices.ContainsFunc(u.all, func(d delivered) bool { return d.state == claimed })
}
