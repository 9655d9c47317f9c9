package record

import (
	"cmp"
	"slices"

	"actormq/actors/internal/slab"
	"actormq/internal/base/pack"
	"actormq/persistence/keys"
)

// Departure is how a connection ended.
type Departure struct {
	Client   string
	At       int64 // epoch ms; 0 if none is known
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
	BrokerStopped  = "the broker stopped"
)

// usualTexts are stored as their place in this list, so it may only grow. Any other text follows spelledOut.
var usualTexts = []string{
	"", "mqtt", Disconnected, ConnectionLost, BrokerStopped, "the broker is shutting down", "another connection took over the client id",
}

const spelledOut = 255

// Encode returns it in few bytes, for a record that has the client id and this user already.
func (d *Departure) Encode(knownUser string) []byte {
	user := d.User
	if user == knownUser {
		user = ""
	}
	b := pack.Int(pack.Int(make([]byte, 0, 64), d.At), d.Dropped)
	for _, text := range [...]string{d.Cause, d.Protocol, user, d.Address} {
		if i := slices.Index(usualTexts, text); i >= 0 {
			b = append(b, byte(i))
		} else {
			b = pack.Text(append(b, spelledOut), text)
		}
	}
	return b
}

// Decode undoes Encode, and takes no bytes for no departure. Its texts refer to the bytes.
func (d *Departure) Decode(encoded []byte, clientID, knownUser string) {
	if *d = (Departure{}); len(encoded) == 0 {
		return
	}
	r := pack.NewReader(encoded)
	d.Client, d.At, d.Dropped = clientID, r.Int(), r.Int()
	d.Cause, d.Protocol, d.User, d.Address = readUsual(r), readUsual(r), cmp.Or(readUsual(r), knownUser), readUsual(r)
}

// DepartureOrigin returns the User and Address that Decode would find in the bytes, at less cost.
func DepartureOrigin(encoded []byte) (user, address string) {
	if len(encoded) == 0 {
		return "", ""
	}
	r := pack.NewReader(encoded)
	r.SkipNumber()
	r.SkipNumber()
	_, _, user, address = readUsual(r), readUsual(r), readUsual(r), readUsual(r)
	return user, address
}

func readUsual(r *pack.Reader) string {
	if i := int(r.Byte()); i < len(usualTexts) {
		return usualTexts[i]
	}
	return slab.Lend(r.Bytes())
}

// KeptDepartures is how many of its latest departures a group keeps, beside those of its stored sessions.
const KeptDepartures = 4096

// DepartureKey is the key of the group's departure with this number. It replaces an old one.
func DepartureKey(number uint64) []byte { return keys.Of(keys.Departure, number%KeptDepartures) }

// EncodeDeparture returns that record.
func EncodeDeparture(number uint64, d *Departure) []byte {
	return pack.Text(pack.Text(pack.Uint(start(), number), d.Client), d.Encode(""))
}

// ReadDeparture undoes EncodeDeparture.
func ReadDeparture(r *pack.Reader) (number uint64, d Departure) {
	number, clientID := r.Uint(), r.Text()
	d.Decode(slices.Clone(r.Bytes()), clientID, "")
	return number, d
}
