package sim

import (
	"fmt"
	"strings"
	"time"

	"actormq/sim/history"
	"actormq/sim/scenario"
)

// probe logs in to each group through each node, since the balancer may have sent no client that way.
func (s *site) probe() {
	for _, b := range s.boots() {
		for i := range s.scenario.Groups {
			if g := &s.scenario.Groups[i]; !s.admits(b, g) {
				s.inspector.Find(history.Undrained, "after the run, %s let no client of %s in", b.machine, g.Name)
			}
		}
	}
}

func (s *site) admits(b *boot, g *scenario.Group) bool {
	const tries, pause = 3, 500 * time.Millisecond // one may meet a leader that is handing over
	account := s.Account(g, g.Classes()[0])
	for range tries {
		var answer prober
		connection := s.dial(b, scenario.STOMP, &answer)
		connection.Write(fmt.Appendf(nil, "CONNECT\naccept-version:1.2\nlogin:%s\npasscode:%s\n\n\x00", account.User, account.Password))
		s.runUntil(func() bool { return answer.Len() > 0 })
		if connection.Close(); strings.HasPrefix(answer.String(), "CONNECTED") {
			return true
		}
		s.loop.Advance(pause)
	}
	return false
}

// prober keeps all that a connection has said.
type prober struct{ strings.Builder }

func (p *prober) Received(data []byte) { p.Write(data) }
func (p *prober) Closed(cause string)  { p.WriteString(cause) }
