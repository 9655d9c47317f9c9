package external

import (
	"encoding/binary"
	"errors"
	"net"
	"runtime"
	"testing"

	"actormq/connectors/conn"
)

func TestAnLDAPServerCannotFillTheMemory(t *testing.T) {
	nested := append([]byte{4, 0x84, 0, 1, 0, 0}, make([]byte, 1<<16)...)
	for range 990 {
		nested = append(binary.BigEndian.AppendUint32([]byte{0x30, 0x84}, uint32(len(nested))), nested...)
	}
	for name, reply := range map[string][]byte{"nested": nested, "announced": {4, 0x84, 0x70, 0, 0, 0}} {
		server := must(net.Listen("tcp", "127.0.0.1:0"))
		go func() {
			defer server.Close()
			c := must(server.Accept())
			defer c.Close()
			_, _ = c.Read(make([]byte, 1024))
			_, _ = c.Write(reply)
		}()
		s, _ := open(t, object{"ldap": object{"url": "ldap://" + server.Addr().String(), "user_base": "dc=x"}})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r := <-s.logIn("ann", "p")
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(r.err, conn.ErrLoginOutage) || used > maxLDAPDepth*maxLDAPBytes {
			t.Errorf("%s: got %v, at a cost of %d bytes", name, r.err, used)
		}
	}
}
