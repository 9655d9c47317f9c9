package history

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"actormq/internal/base/pack"
)

// Digest is equal for equal histories, to the nanosecond.
func (h *History) Digest() string {
	hash := sha256.New()
	var line []byte
	add := func(text string, numbers ...time.Duration) {
		line = pack.Text(line[:0], text)
		for _, n := range numbers {
			line = pack.Int(line, int64(n))
		}
		hash.Write(line)
	}
	for _, c := range h.Connections {
		add(c.Client.Name, c.Opened, c.Online, c.Ended, c.Answered)
	}
	for _, m := range h.Messages {
		add(m.To.Name(), m.Created, m.Confirmed, m.Abandoned)
	}
	for _, c := range h.Copies {
		add(c.Conn.Client.Name, c.Message.Created, c.Sent, c.Confirmed, c.Refused)
	}
	for _, d := range h.Deliveries {
		if add(d.ID, d.Copy.Sent, d.Conn.Opened, d.Seen, d.Acked); d.Flagged {
			add("again")
		}
	}
	for _, f := range h.Faults {
		add(f.Detail, f.At, f.Lasting)
	}
	for _, p := range h.Presence {
		add(p.Event, p.Seen)
	}
	for _, a := range h.Actions {
		add(a.Address, a.Began, a.Done, a.Undone)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
