package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"actormq/internal/server/node"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/faultdisk"
	"actormq/persistence/journal"
	"actormq/persistence/replicated"
	"actormq/sim/scenario"
)

// journalFileBytes is small, so that checkpoints are frequent and power cuts meet them.
const journalFileBytes = 64 << 10

// machine is a simulated computer under the real broker: its clock, scheduler, disk and power.
type machine struct {
	*site
	number   int
	name     string
	random   *rand.Rand
	ahead    time.Duration // of the loop's clock
	disk     *faultdisk.Disk
	boot     *boot // nil while no broker runs
	lastSync time.Duration
	addedIn  uint64 // a layout that is sure to have it, or 0
	leaving  bool   // an operator wants it removed
	dead     bool   // it never starts again
	activeFaults
	harm
}

func (s *site) addMachine(name string) *machine {
	number := s.network.Add(name)
	seed := s.seed + uint64(number)<<56
	m := &machine{site: s, number: number, name: name, random: rand.New(rand.NewPCG(seed, 1)), disk: faultdisk.New(seed, journalFileBytes)}
	m.setClock()
	s.machines, s.everyMachine = append(s.machines, m), append(s.everyMachine, m)
	return m
}

// setClock puts it anywhere within the scenario's skew. Timers are monotonic, and take no notice.
func (m *machine) setClock() {
	m.ahead = scenario.Span{Most: time.Duration(m.scenario.ClockSkew)}.Pick(m.dice)
}

// start runs the broker on whatever the disk holds.
func (m *machine) start() {
	if m.dead {
		return
	}
	b := &boot{machine: m, inCluster: m.clustered}
	m.boot = b
	b.Spawn(func() {
		switch err := m.open(b); {
		case errors.Is(err, faultdisk.ErrPowerCut):
			m.losePower(b, "while recovering")
		case err == nil || !b.alive():
		case errors.Is(err, replicated.ErrRemoved):
			m.refused(err)
		case errors.Is(err, persistence.ErrDamaged) && m.unmended: // as a member's data folder does
			m.restart = new(outage)
			m.endProcess(b)
			m.replaceDisk()
		default:
			m.fail(fmt.Sprintf("the broker could not start: %v", err))
			m.losePower(b, "")
		}
	})
}

func (m *machine) open(b *boot) (err error) {
	if b.local, err = m.openJournal(b); err != nil {
		return err
	}
	options := node.CoreOptions{Host: b, System: m.system, Log: b.logger(), Config: m.config}
	if b.inCluster {
		m.torn = m.torn || b.local.TornBytes > 0
		options.Cluster, options.WrapStore = b.memberOptions(), b.wrapReplicated
	} else {
		options.Store = b.wrap(b.local)
	}
	if err := b.Open(options); err != nil {
		return err
	}
	if b.serving, m.torn = true, false; b.inCluster {
		b.join()
	}
	if m.tamper.gate != nil {
		b.Connections.Gate = m.tamper.gate(b.Connections.Gate)
	}
	return nil
}

func (m *machine) openJournal(b *boot) (*journal.Store, error) {
	delay := commit.Delay(b, m.syncTime)
	beforeSync := func(sync func()) {
		delay(func() {
			m.lastSync = m.loop.Now()
			sync()
		})
	}
	return m.disk.Start(commit.Options{Host: b, BeforeSync: beforeSync, Fatal: func(err error) {
		if !errors.Is(err, faultdisk.ErrPowerCut) {
			m.fail(fmt.Sprintf("the store failed: %v", err))
		}
		m.losePower(b, "in mid-write")
	}})
}

// wrap returns the store as the broker is to have it.
func (b *boot) wrap(store persistence.Store) persistence.Store {
	m := b.machine
	if b.store = m.inspector.Record(store, m.wrote); m.tamper.store != nil {
		return m.tamper.store(b.store, b)
	}
	return b.store
}

// serving returns the boot that takes clients and operators, or nil.
func (m *machine) serving() *boot {
	if m.boot != nil && m.boot.serving {
		return m.boot
	}
	return nil
}
