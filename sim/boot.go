package sim

import (
	"fmt"
	"runtime/debug"
	"time"

	"actormq/internal/base/host"
	"actormq/internal/base/host/seeded"
	"actormq/internal/base/rare"
	"actormq/internal/server/node"
	"actormq/persistence/journal"
	"actormq/sim/inspect"
	"actormq/sim/scenario"
)

// boot is one life of the broker, from power on to power off, and its host.Cooperative.
type boot struct {
	node.Core
	machine *machine
	local   *journal.Store
	store   *inspect.Recorder
	sockets []*socket

	reached     rare.Counts
	frozenUntil time.Duration

	inCluster, serving, changingDirectory bool
	routines                              []*routine
	running                               *routine
}

func (b *boot) alive() bool { return b != nil && b.machine.boot == b }

// Now implements host.Host.
func (b *boot) Now() time.Time { return seeded.Epoch.Add(b.machine.loop.Now() + b.machine.ahead) }

// Reached implements rare.Counter.
func (b *boot) Reached(branch rare.Branch) {
	m := b.machine
	m.reached[branch]++
	b.reached[branch]++
	switch branch {
	case rare.PullPaged:
		m.did(scenario.WritingSnapshot)
	case rare.Campaigned:
		m.did(scenario.WritingVote)
	case rare.LearnerPromoted, rare.MemberRemoved, rare.Vacated, rare.MoveBegun, rare.GroupReleased:
		m.did(scenario.WritingChange)
	default:
	}
}

// Frozen implements network.Process.
func (b *boot) Frozen() bool { return b.machine.loop.Now() < b.frozenUntil }

// Go implements host.Host.
func (b *boot) Go(work func()) { b.AfterFunc(0, work) }

// AfterFunc implements host.Host. The work is forgotten if the power fails first.
func (b *boot) AfterFunc(d time.Duration, work func()) host.Timer {
	const never = 100 * 365 * 24 * time.Hour
	return b.machine.loop.After(min(d, never)+b.lag(), func() {
		switch {
		case !b.alive():
		case b.Frozen():
			b.AfterFunc(b.frozenUntil-b.machine.loop.Now(), work)
		default:
			defer b.contain()
			work()
		}
	})
}

// lag is how long a task waits for a processor, which is how the seed decides every interleaving.
// Now and then it is long enough for a sync, or a round trip to a client, to overtake the task.
func (b *boot) lag() time.Duration {
	random, most := b.machine.random, 100*time.Microsecond
	switch draw := random.IntN(256); {
	case draw == 0:
		most = 40 * time.Millisecond
	case draw < 16:
		most = 4 * time.Millisecond
	}
	return 1 + time.Duration(random.Int64N(int64(most)))
}

// contain treats a panic outside any actor as the end of the process, which it would be.
func (b *boot) contain() {
	if reason := recover(); reason != nil {
		b.machine.fail("the broker panicked: " + withStack(reason))
		b.machine.losePower(b, "")
	}
}

func withStack(reason any) string { return fmt.Sprintf("%v\n%s", reason, debug.Stack()) }
