package actors

// A login is refused before it has a Client, and in a cluster perhaps on a node that does not have its group.

// LogRefusal gives a refused login its line in the log, within a bound. Its group has to be one that exists, or empty.
func (b *Broker) LogRefusal(r Refusal) { b.shared.RefusalLog.Write(b.Log, r) }

// KeepRefusal counts it, and keeps it for its group's operator. If that group is not open here, it counts as a stray.
func (b *Broker) KeepRefusal(r Refusal) {
	b.mu.Lock()
	s := b.groups[r.Group]
	b.mu.Unlock()
	if s != nil {
		s.traffic.Refusals.Add(r)
	} else {
		b.strays.Count(r.Kind)
	}
}

// StrayRefusals counts those that no group has been told of.
func (b *Broker) StrayRefusals() map[RefusalKind]int64 { return b.strays.Counts() }
