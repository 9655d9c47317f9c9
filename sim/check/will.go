package check

import (
	"slices"
	"time"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

// wills judges when each was published, and enters in the ledger those that had to be.
// That none is published twice follows from the rules for any repeat.
func (j *judge) wills() {
	for _, d := range j.h.Deliveries {
		if d.Copy.Message.Will && d.Copy.Forwards == nil {
			j.willDelivery(d)
		}
	}
	next := make(map[*history.Client]*history.Connection)
	for _, c := range slices.Backward(j.h.Copies) {
		if !c.Message.Will || c.Forwards != nil {
			continue
		}
		if j.isDue(c, next[c.Conn.Client]) {
			j.witness(c, c.Conn.Ended)
		}
		if next[c.Conn.Client] = c.Conn; j.stored[c] != 0 {
			j.Published++
		}
	}
}

func (j *judge) willDelivery(d *history.Delivery) {
	will, conn := d.Copy.Message, d.Copy.Conn
	switch {
	case d.Seen < conn.Answered:
		j.blameDelivery(&j.Untimely, d, "while its client was still connected")
	case d.Seen < conn.Answered+will.Delay-j.tick && !j.acted(sessionOf(conn.Client), conn.Opened, d.Seen, scenario.Delete):
		j.blameDelivery(&j.Untimely, d, "before its delay had passed")
	case conn.Goodbye != 0 && conn.Goodbye < j.h.Ended && !will.Refusable && j.undisturbed(conn, conn.Goodbye+conn.Client.KeepAlive, true):
		j.blameDelivery(&j.Untimely, d, "although its client had said goodbye")
	}
}

// isDue reports whether the broker had to publish a will. next is the client's following connection, if it had one.
func (j *judge) isDue(will *history.Copy, next *history.Connection) bool {
	conn, delay := will.Conn, will.Message.Delay
	switch {
	case conn.Online == 0 || conn.Ended == 0 || conn.Goodbye != 0 || next == nil:
		return false
	case delay == 0:
		return true
	}
	due := conn.Ended + 2*conn.Client.KeepAlive + delay + time.Second
	return next.Opened > due && j.undisturbed(conn, due, false)
}

// undisturbed reports whether a connection's last bytes, and the broker, met no fault until this time.
// If alone, the client must also have made no other connection, which could overtake them.
func (j *judge) undisturbed(conn *history.Connection, until history.Moment, alone bool) bool {
	const aftermath = 2 * time.Second // of a fault, in which bytes may still be held
	return !slices.ContainsFunc(j.h.Faults, func(f history.Fault) bool {
		harmless := f.Client != nil && (f.Client != conn.Client || f.Kind == scenario.Absence || f.Kind == scenario.Kill) || f.Kind == scenario.SlowDisk
		return !harmless && f.At <= until && f.At+f.Lasting+aftermath >= conn.Answered
	}) && !slices.ContainsFunc(j.h.Connections, func(other *history.Connection) bool {
		return alone && other != conn && other.Client == conn.Client && other.Opened > conn.Opened && other.Opened < until
	})
}
