// Package swarm draws scenarios from seeds, and shrinks those that fail.
//
// Each seed turns on a random few features and leaves the rest off, rather than a little of everything: one feature
// often keeps another from its rare states. What it draws must be able to drain in a broker that keeps its promises,
// so it avoids a few combinations, each with its reason where it is drawn.
package swarm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"actormq/sim/scenario"
)

// Name stands for a drawn scenario wherever a shipped one's name could.
const Name = "swarm"

// Summary describes all of them.
const Summary = "Each seed draws a scenario of its own: a few features, tight limits and random faults"

// feature is something that a seed turns on or leaves off.
type feature string

const (
	wills         feature = "wills"
	retained      feature = "retained messages"
	shared        feature = "shared subscriptions"
	presence      feature = "presence"
	sessionExpiry feature = "session expiry"
	messageExpiry feature = "message expiry"
	severalQueues feature = "wildcards and composites"
	selectors     feature = "selectors"
	priorities    feature = "priorities"
	virtualTopics feature = "virtual topics"
	routes        feature = "routes"
	bridges       feature = "bridges"
	schedules     feature = "schedules"
	rejections    feature = "rejections"
	poison        feature = "poison"
	transactions  feature = "transactions"
	xa            feature = "XA"
	failover      feature = "failover"
	duplicateIDs  feature = "duplicate ids"
	lateJoins     feature = "late joins"
	policies      feature = "policies"
	operator      feature = "an operator"
	diskQuota     feature = "a disk quota"
	memoryQuota   feature = "a memory quota"
	countQuotas   feature = "quotas on numbers"
	refusals      feature = "refusals"
	rateQuota     feature = "a rate quota"
	clientLimits  feature = "limits on each client"
)

var features = []feature{
	wills, retained, shared, presence, sessionExpiry, messageExpiry, severalQueues, selectors, priorities, virtualTopics, schedules, rejections,
	poison, transactions, xa, failover, duplicateIDs, lateJoins, policies, operator, diskQuota, memoryQuota, countQuotas, rateQuota, refusals, routes, clientLimits, bridges,
}

// dice is what all of one scenario is drawn with.
type dice struct {
	*rand.Rand
	on       map[feature]bool
	duration int // in milliseconds
	// writes are the short ones that its flows will make.
	writes []scenario.Write
	needed []*entry // faults without which a flow would meet nothing
}

func (d *dice) chance(percent int) bool { return d.IntN(100) < percent }

// often reports true for most uses of a feature that is on.
func (d *dice) often(f feature) bool { return d.on[f] && d.chance(70) }

func (d *dice) between(least, most int) int { return least + d.IntN(most-least+1) }

func oneOf[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// Scenario returns the seed's.
func (n Nodes) Scenario(seed uint64) (*scenario.Scenario, error) {
	return scenario.Parse(Name, n.Text(seed))
}

// Scenario is that of a single node.
func Scenario(seed uint64) (*scenario.Scenario, error) { return Single.Scenario(seed) }

// Text returns the seed's scenario as a file.
func (n Nodes) Text(seed uint64) []byte {
	d := &dice{Rand: rand.New(rand.NewPCG(seed, 0x737761726d)), on: make(map[feature]bool)}
	if d.duration = 1000 * d.between(3, 8); n != Single {
		d.duration += 3000 // an election takes some of it
	}
	var names []string
	share := oneOf(d, 12, 25, 25, 40)
	for _, f := range features {
		if d.on[f] = d.chance(share); d.on[f] {
			names = append(names, string(f))
		}
	}
	summary := fmt.Sprintf("Seed %d of the swarm", seed)
	if names != nil {
		summary += ", with " + strings.Join(names, ", ")
	}
	file := newEntry("summary", summary).set("duration", millis(d.duration)).set("drain", "5m")
	changing := n == Changing
	if n != Single {
		n = d.cluster(file, n)
	}
	file.add("groups", d.group("one"))
	if d.chance(10) || n != Single && d.chance(15) { // with the same names, so that a leak shows
		file.add("groups", d.group("two"))
	}
	if n == Single {
		d.faults(file, oneOf(d, 15, 30, 30, 50))
	} else {
		d.faults(file, oneOf(d, 0, 10, 15, 30))
		d.clusterFaults(file, n)
	}
	if changing {
		d.changes(file)
	}
	var text strings.Builder
	file.write(&text, "")
	return []byte(text.String())
}

// faults draws a share of the kinds, in percent, each with its mean interval and its length in milliseconds.
func (d *dice) faults(file *entry, share int) {
	for _, f := range []struct {
		kind           scenario.FaultKind
		every, lasting int
	}{
		{scenario.Cut, 2000, 0}, {scenario.Cut, 3000, 0}, {scenario.Handover, 6000, 0}, {scenario.HalfOpen, 12_000, 0}, {scenario.BadLogin, 15_000, 0},
		{scenario.Tunnel, 8000, 3000}, {scenario.Delay, 6000, 2000}, {scenario.Stall, 8000, 4000},
		{scenario.Absence, 5000, 3000}, {scenario.Kill, 4000, 300}, {scenario.Kill, 10_000, 7000},
		{scenario.ActorCrash, 300, 0}, {scenario.GroupCrash, 2500, 0}, {scenario.PowerCut, 2000, 500}, {scenario.PowerCut, 3000, 5},
		{scenario.Restart, 4000, 500}, {scenario.SlowDisk, 2000, 2000}, {scenario.FullDisk, 3000, 3000},
	} {
		if !d.chance(share) {
			continue
		}
		file.add("faults", newEntry("kind", string(f.kind))).set("every", millis(f.every*oneOf(d, 1, 2, 2, 4)/2)).
			setIf(f.lasting > 0, "for", "1ms to "+millis(f.lasting)).
			setIf(f.kind == scenario.Delay || f.kind == scenario.SlowDisk, "by", "1ms to "+oneOf(d, "20ms", "200ms")).
			setIf(f.kind == scenario.FullDisk && d.chance(50), "room", oneOf(d, "1KiB", "8KiB"))
	}
	for _, fault := range d.needed {
		file.add("faults", fault)
	}
	for _, write := range d.writes {
		if d.chance(40) {
			d.faultDuring(file, write)
		}
	}
}

func (d *dice) needs(kind scenario.FaultKind) *entry {
	fault := newEntry("kind", string(kind))
	d.needed = append(d.needed, fault)
	return fault
}

// expect notes a write that a fault may wait for.
func (d *dice) expect(write scenario.Write) {
	if !slices.Contains(d.writes, write) {
		d.writes = append(d.writes, write)
	}
}

func (d *dice) faultDuring(file *entry, write scenario.Write) {
	kind := oneOf(d, scenario.PowerCut, scenario.PowerCut, scenario.GroupCrash, scenario.ActorCrash, scenario.Restart, scenario.SlowDisk, scenario.FullDisk)
	file.add("faults", newEntry("kind", string(kind))).set("during", string(write)).set("every", oneOf(d, "700ms", "2s")).
		setIf(kind != scenario.GroupCrash && kind != scenario.ActorCrash, "for", "1ms to "+oneOf(d, "5ms", "500ms")).
		setIf(kind == scenario.SlowDisk, "by", "200ms to 600ms")
}
