package state

import (
	"cmp"
	"slices"

	"actormq/actors/internal/slab"
	"actormq/internal/base/pack"
)

// Departure is how a connection ended.
type Departure struct {
	Client   string
	At       int64 // epoch ms; 0 if none has in this run
	Cause    string
	Protocol string
	User     string
	Address  string
	Dropped  int64
}

// The usual causes of a Departure.
const (
	Disconnected   = "the client disconnected"
	ConnectionLost = "the connection was lost"
)

// usualTexts take one byte in a session's note.
var usualTexts = []string{"", "mqtt", Disconnected, ConnectionLost}

// encode returns the note that keeps a stored session's last departure, in few bytes, for as long as the broker runs.
func (d *Departure) encode(q *Queue) []byte {
	user := d.User
	if user == q.attributes.User {
		user = ""
	}
	b := pack.Int(pack.Int(make([]byte, 0, 64), d.At), d.Dropped)
	for _, text := range [...]string{d.Cause, d.Protocol, user, d.Address} {
		if i := slices.Index(usualTexts, text); i >= 0 {
			b = append(b, byte(i))
		} else {
			b = pack.Text(append(b, byte(len(usualTexts))), text)
		}
	}
	return b
}

// LastDeparture returns how a stored session's last connection ended.
func (q *Queue) LastDeparture(v View) (d Departure) {
	if q.row != 0 {
		d.decode(slices.Clone(v.g.catalog.Note(q.row)), q.Name, q.attributes.User)
	}
	return d
}

// decode undoes encode. Its texts refer to the note.
func (d *Departure) decode(note []byte, clientID, user string) {
	if *d = (Departure{}); len(note) == 0 {
		return
	}
	r := pack.NewReader(note)
	d.Client, d.At, d.Dropped = clientID, r.Int(), r.Int()
	for _, text := range [...]*string{&d.Cause, &d.Protocol, &d.User, &d.Address} {
		if i := int(r.Byte()); i < len(usualTexts) {
			*text = usualTexts[i]
		} else {
			*text = slab.Lend(r.Bytes())
		}
	}
	d.User = cmp.Or(d.User, user)
}
