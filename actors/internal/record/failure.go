package record

import (
	"cmp"

	"actormq/actors/backlog"
	"actormq/internal/base/message"
	"actormq/internal/base/pack"
)

// CrashProperty is left out of a dead letter, which would else crash its new queue too.
const CrashProperty = "ActorMQCrash"

// Failure is what sets a dead letter apart from the message that it was. It is stored beside that message, or beside
// the reference to it, so that dead-lettering needs next to no room: nobody is there to be blocked when there is none.
type Failure struct {
	Reason backlog.Reason
	Copy   uint64
	// These are left out where they are empty.
	Cause      string              // else the reason's
	Subscriber string              // whose copy it was
	Origin     message.Destination // else the message's destination
	Expires    int64               // of the dead letter itself
}

// Letter returns the dead letter that m is in the queue q.
func (f *Failure) Letter(m *message.Message, q *Identity) *message.Message {
	letter := m.Clone()
	head := letter.Edit()
	letter.To, letter.Expires, letter.Retain = q.Destination(), f.Expires, false
	head.Original, head.Copy = cmp.Or(f.Origin, m.To), f.Copy
	head.Properties.Delete(CrashProperty)
	head.Properties.Set(message.FailureCause, message.StringValue(cmp.Or(f.Cause, Causes[f.Reason])))
	if m.Expires != 0 {
		head.Properties.Set(message.OriginalExpiration, message.LongValue(m.Expires))
	}
	if !m.Persistent { // what has been put aside must last
		letter.Persistent = true
		head.Properties.Set(message.OriginalDeliveryMode, message.StringValue("NON_PERSISTENT"))
	}
	if f.Subscriber != "" {
		head.Properties.Set(message.FailedSubscriber, message.StringValue(f.Subscriber))
	}
	return letter
}

// Bytes is what it adds to a record.
func (f *Failure) Bytes() int {
	const fixed = 8
	return fixed + len(f.Cause) + len(f.Subscriber) + len(f.Origin.Name)
}

func (f *Failure) append(b []byte) []byte {
	b = pack.Uint(append(b, byte(f.Reason), byte(f.Origin.Kind)), f.Copy)
	return pack.Text(pack.Text(pack.Text(b, f.Cause), f.Subscriber), f.Origin.Name)
}

func readFailure(r *pack.Reader) *Failure {
	f := &Failure{Reason: backlog.Reason(r.Byte()), Origin: message.Destination{Kind: message.DestinationKind(r.Byte())}, Copy: r.Uint()}
	if f.Cause, f.Subscriber, f.Origin.Name = r.Text(), r.Text(), r.Text(); f.Reason >= backlog.Reasons {
		r.Fail()
	}
	return f
}
