package amqp

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"actormq/internal/base/body/amqpdata"
)

// FuzzIDs holds that an id of each of AMQP's four types has that type and value again when a JMS client sends it back.
func FuzzIDs(f *testing.F) {
	f.Add([]byte("ID:AMQP_ULONG:7 or more"), uint64(1<<63))
	f.Add([]byte("plain"), uint64(0))
	f.Add([]byte{0xff}, uint64(255))
	f.Fuzz(func(t *testing.T, data []byte, n uint64) {
		var ids amqpdata.Writer
		ids.Ulong(n)
		ids.Binary(data)
		ids.UUID([16]byte(append(bytes.Clone(data), make([]byte, 16)...)))
		if len(data) > 0 && utf8.Valid(data) {
			ids.String(string(data))
		}
		for encoded := ids.B; len(encoded) > 0; {
			id, rest, err := amqpdata.Parse(encoded)
			if err != nil {
				t.Fatal(err)
			}
			for _, inJMS := range []string{jmsMessageID(id), jmsCorrelationID(id)} {
				var again amqpdata.Writer
				if writeID(&again, inJMS); !bytes.Equal(again.B, encoded[:len(encoded)-len(rest)]) {
					t.Fatalf("%q is %q in JMS, and came back as %q", encoded[:len(encoded)-len(rest)], inJMS, again.B)
				}
			}
			encoded = rest
		}
	})
}
