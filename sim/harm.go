package sim

import (
	"fmt"
	"slices"
	"time"

	"actormq/persistence"
	"actormq/persistence/faultdisk"
	"actormq/persistence/replicated"
	"actormq/sim/fleet"
	"actormq/sim/scenario"
)

// harm is what a machine's disk has lost. A cluster promises to outlive that only on a minority at a time.
type harm struct {
	unmended bool
	// everHarmed excuses the errors that a node logs as it mends itself.
	everHarmed bool
	damaged    []faultdisk.Record
	// torn is the mark that a data folder keeps of a lost write, until a start has stored that in the node's record.
	torn bool
}

func (m *machine) hasDamage() bool {
	m.damaged = slices.DeleteFunc(m.damaged, m.disk.Readable)
	return len(m.damaged) > 0
}

// noteMended comes before each fault, since a node that is down cannot say that it had.
func (s *site) noteMended() {
	for _, m := range s.machines {
		if b := m.serving(); m.unmended && !m.leaving && b != nil && b.inCluster && b.whole() && !m.hasDamage() && s.loop.Now() > m.overrunUntil {
			m.unmended = false
		}
	}
}

// admitHarm counts the machine among those that have yet to mend, unless they would be more than a minority.
func (m *machine) admitHarm() bool {
	others := 0
	for _, other := range m.machines {
		if other.unmended && other != m {
			others++
		}
	}
	if !m.clustered || others >= m.scenario.Quorum()-1 || m.shortOfVoters() {
		return false
	}
	m.unmended, m.everHarmed = true, true
	return true
}

// shortOfVoters reports whether a shard has too few voters to outlive one, as when a dead node has left before its replacement has caught up.
func (s *site) shortOfVoters() bool {
	l := s.layout()
	if l == nil {
		return false
	}
	for shard, p := range l.Shards {
		if len(p.Homes) < leastNodes || p.Since != 0 && s.votersOf(shard) < leastNodes {
			return true
		}
	}
	return false
}

// votersOf counts the running nodes that, by their own word, vote in a shard.
func (s *site) votersOf(shard int) (voters int) {
	for _, b := range s.boots() {
		if !b.inCluster {
			continue
		}
		if shards := b.Member.Store.Status().Shards; shard < len(shards) && b.hasRole(shards[shard], replicated.Role.Votes) {
			voters++
		}
	}
	return voters
}

// harmDisk reports what it did, or "".
func (m *machine) harmDisk(fault fleet.Fault) (detail string) {
	switch {
	case m.boot == nil || !m.admitHarm():
		return ""
	case fault.Kind == scenario.RecordDamage:
		return m.damageRecord()
	case fault.Kind == scenario.LostDisk:
		m.cutPower(fault.Lasting)
		m.replaceDisk()
		return "with all that it held"
	case m.random.IntN(2) == 0:
		m.cutPower(fault.Lasting)
	default:
		m.kill(fault.Lasting)
	}
	if m.random.IntN(3) == 0 {
		return m.disk.FlipAnyBit()
	}
	return m.disk.FlipLastSyncedBit()
}

func (m *machine) replaceDisk() {
	m.disk, m.damaged, m.torn, m.cut = faultdisk.New(m.random.Uint64(), journalFileBytes), nil, false, nil
}

func (m *machine) damageRecord() (detail string) {
	record, found := m.disk.DamageAnyRecord()
	if !found {
		return ""
	}
	if m.damaged = append(m.damaged, record); m.boot.serving {
		m.boot.auditDiskSoon()
	}
	return "to " + record.String()
}

var errAudit = fmt.Errorf("%w: the audit found a record that cannot be read", persistence.ErrDamaged)

// auditDiskSoon stands in for a real node's audit, which comes upon damage that no read has met.
func (b *boot) auditDiskSoon() {
	const longest = 3 * time.Second
	m := b.machine
	if !m.hasDamage() {
		return
	}
	b.AfterFunc(scenario.Span{Most: longest}.Pick(m.random), func() {
		if m.hasDamage() && !b.Member.Store.Mend(errAudit) {
			b.auditDiskSoon()
		}
	})
}
