package backlog

import "actormq/internal/base/message"

// Position is a message's place in its queue: a lane in the top byte, then a serial number.
// Serials count all arrivals from 1. Lower lanes go out first.
type Position uint64

// Lanes is the number of lanes: one for each priority.
const Lanes = 10

const serialBits = 56

// At makes a position.
func At(lane int, serial uint64) Position { return Position(uint64(lane)<<serialBits | serial) }

// LaneOf returns the lane for a priority.
func LaneOf(priority uint8) int { return Lanes - 1 - min(int(priority), Lanes-1) }

// Lane returns the position's lane.
func (p Position) Lane() int { return int(p >> serialBits) }

// Serial returns the position's serial number.
func (p Position) Serial() uint64 { return uint64(p) & (1<<serialBits - 1) }

// Slot is what it takes to remove a stored message without reading it.
type Slot struct {
	Pos      Position
	Shared   uint64 // the shared message that has its body; 0 if its own record has
	Size     int32
	Saved    int32 // how much of Size is in the shared message, and counted there
	Returns  int32 // times that a consumer had it and gave it back
	Returned bool  // it has come back, if only unseen; Returns is then stored
	Volatile bool  // not persistent
	Stub     bool  // its headers are in the shared message too
}

// DiskBytes is what the message's own record counts as.
func (s Slot) DiskBytes() int64 { return int64(s.Size - s.Saved) }

// Entry is a stored message.
type Entry struct {
	Slot
	Msg     *message.Message
	Grant   *Grant // nil in a queue
	Arrived int64  // epoch ms
	// Suspect says that it may have gone out before a crash.
	Suspect bool
	// FirstOfGroup says that its message group is new to the consumer.
	FirstOfGroup bool
	// Bucket stands for its topic or its sender, if it was handed out by Rules.StickBy.
	Bucket uint32
}

// Footprint is roughly the memory that the entry keeps in use.
func (e *Entry) Footprint() int { return int(e.Size) + e.Msg.Overhead() }

// Earlier is the number of deliveries to own up to before this one.
func (e *Entry) Earlier() int {
	if e.Suspect {
		return max(int(e.Returns), 1)
	}
	return int(e.Returns)
}

// Expires is when the message may no longer go out, or 0. One that has gone out at QoS 2 must finish
// its handshake, or its client would take the next message with that packet id for a repeat.
func (e *Entry) Expires() int64 {
	if e.Msg.Expires != 0 && e.Earlier() > 0 && e.Grant != nil && min(e.Grant.QoS, e.Msg.QoS) == 2 {
		return 0
	}
	return e.Msg.Expires
}

// Expired reports whether that time has come.
func (e *Entry) Expired(now int64) bool {
	expires := e.Expires()
	return expires != 0 && expires <= now
}

// Grant is how a subscriber's filters matched one topic message. It never changes.
type Grant struct {
	QoS               uint8 // the highest of the filters'
	RetainAsPublished bool
	Retained          bool     // it comes from the retained messages, not from a live send
	IDs               []uint32 // the filters' MQTT subscription identifiers
}

// Reason says why a message was removed without being consumed. The values are stored.
type Reason uint8

// The reasons.
const (
	Kept          Reason = iota // not removed
	Expired                     // its time to live ran out
	Exhausted                   // it came back too often
	Poison                      // it keeps crashing an actor
	Rejected                    // a consumer refused it
	OverLimit                   // a limit on bytes or count
	TooOld                      // a limit on age
	Purged                      // an operator emptied its queue
	Deleted                     // an operator removed it, or its queue was deleted
	Moved                       // an operator sent it elsewhere
	Stale                       // not persistent, and from before a restart
	Slow                        // not persistent, and its subscriber was too far behind
	Denied                      // its subscriber may not read its topic
	Undeliverable               // its subscriber's protocol cannot carry it
	Damaged                     // its record could not be decoded
	Reasons                     // the number of reasons
)

var reasonNames = [Reasons]string{
	"kept", "expired", "too-many-deliveries", "poison", "rejected", "over-limit", "too-old", "purged",
	"deleted", "moved", "restart", "slow-subscriber", "denied", "undeliverable", "damaged",
}

func (r Reason) String() string { return reasonNames[r] }
