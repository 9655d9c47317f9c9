package state

import (
	"fmt"

	"actormq/actors/internal/errs"
	"actormq/actors/internal/policy"
)

// rates are two token buckets, each a second deep. Either may go into debt for one large send.
type rates struct {
	at              int64
	messages, bytes float64
}

func (r *rates) take(q *policy.Quota, now, messages, bytes int64) bool {
	if q.MessagesPerSecond == 0 && q.BytesPerSecond == 0 {
		return true
	}
	seconds := float64(max(now-r.at, 0)) / 1000
	refill := func(tokens *float64, rate int64) bool {
		*tokens = min(*tokens+seconds*float64(rate), float64(rate))
		if rate == 0 {
			*tokens = 0
		}
		return rate == 0 || *tokens > 0
	}
	r.at = now
	messagesLeft, bytesLeft := refill(&r.messages, q.MessagesPerSecond), refill(&r.bytes, q.BytesPerSecond)
	if !messagesLeft || !bytesLeft {
		return false
	}
	r.messages, r.bytes = r.messages-float64(messages), r.bytes-float64(bytes)
	return true
}

// tooFast says which rate has made take fail.
func (r *rates) tooFast(q *policy.Quota) error {
	limit := Limit{MaxByteRate, 0, q.BytesPerSecond, q.BytesPerSecond}
	if q.MessagesPerSecond > 0 && r.messages <= 0 {
		limit = Limit{MaxMessageRate, 0, q.MessagesPerSecond, q.MessagesPerSecond}
	}
	return noRoom{error: limitError{errTooFast, limit}}
}

var errTooFast = fmt.Errorf("%w: the group is sending faster than its quota allows", errs.ErrQuota)

// giveBack undoes take, for sends that are admitted again later.
func (r *rates) giveBack(sent Amount) {
	r.messages, r.bytes = r.messages+float64(sent.Count), r.bytes+float64(sent.Bytes)
}
