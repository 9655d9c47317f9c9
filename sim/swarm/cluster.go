package swarm

import (
	"actormq/sim/scenario"
)

// Nodes says how many machines a seed's scenario has.
type Nodes int

// Mixed draws three, and now and then five that all hold every shard. Changing draws three to five, and an operator who changes them.
const (
	Single   Nodes = 1
	Mixed    Nodes = -1
	Changing Nodes = -2
)

// cluster draws the machines. A log is mostly so short that a node which was away needs a snapshot.
func (d *dice) cluster(file *entry, nodes Nodes) Nodes {
	if drawn := oneOf[Nodes](d, 3, 3, 3, 5); nodes == Mixed {
		nodes = drawn
	}
	shards, five := oneOf(d, 1, 1, 2, 3), nodes == 5
	if nodes == Changing {
		nodes, shards, five = oneOf[Nodes](d, 3, 3, 4, 5), shards+1, d.chance(10)
		file.setIf(d.chance(25), "zones", number(d.between(2, 3)))
	}
	file.set("nodes", number(int(nodes))).setIf(five, "replicas", "5").set("shards", number(shards)).
		setIf(d.chance(70), "log_size", oneOf(d, "1KiB", "4KiB", "16KiB"))
	if d.chance(40) { // the checker has to allow for it, and is sharper without
		file.set("clock_skew", oneOf(d, "20ms", "300ms", "3s"))
		if d.chance(50) {
			d.needs(scenario.ClockJump).set("every", oneOf(d, "500ms", "2s"))
		}
	}
	return nodes
}

// clusterFaults draws some kinds, each with its mean interval and its greatest length in milliseconds.
func (d *dice) clusterFaults(file *entry, nodes Nodes) {
	type kind struct {
		name           scenario.FaultKind
		on             string
		every, lasting int
	}
	kinds := []kind{
		{scenario.Partition, "", 2500, 2500}, {scenario.Partition, scenario.Leader, 5000, 6000}, {scenario.SlowNetwork, "", 3000, 3000}, {scenario.LinkReset, "", 1500, 0},
		{scenario.Freeze, "", 3000, 2000}, {scenario.Freeze, scenario.Leader, 5000, 5000},
		{scenario.NodeKill, "", 2500, 1500}, {scenario.NodeKill, scenario.Follower, 5000, 8000}, {scenario.PowerCut, "", 4000, 4000}, {scenario.Restart, "", 3000, 2000},
		{scenario.NodeKill, scenario.AllNodes, 6000, 500}, {scenario.PowerCut, scenario.AllNodes, 4000, 500}, {scenario.Restart, scenario.AllNodes, 8000, 500},
		{scenario.LostDisk, "", 3000, 1000}, {scenario.JournalDamage, "", 2500, 1000}, {scenario.RecordDamage, "", 1500, 0}, {scenario.FullDisk, "", 4000, 4000},
	}
	add := func(k kind) *entry {
		return file.add("faults", newEntry("kind", string(k.name))).setIf(k.on != "", "on", k.on).set("every", millis(k.every*oneOf(d, 1, 2, 2, 4)/2)).
			setIf(k.lasting > 0, "for", "1ms to "+millis(k.lasting)).setIf(k.name == scenario.SlowNetwork, "by", "1ms to "+oneOf(d, "20ms", "300ms"))
	}
	share, always := oneOf(d, 8, 15, 15, 30), d.IntN(len(kinds))
	for i, k := range kinds {
		if d.chance(share) || i == always {
			add(k)
		}
	}
	for _, write := range append([]scenario.Write{scenario.WritingSnapshot, scenario.WritingSnapshot, scenario.WritingVote}, d.writes...) {
		if d.chance(20) {
			add(oneOf(d, kinds...)).set("during", string(write))
		}
	}
	if d.chance(15) {
		d.harmBareMajority(file, int(nodes))
	}
	if d.chance(8) {
		file.add("faults", newEntry("kind", string(scenario.FormCluster))).set("at", "1ms to "+millis(d.duration/2))
	}
}

// harmBareMajority draws what random faults seldom line up. A minority is away while the rest confirm. Then one of those
// forgets, the others stop, and the minority returns: a majority is up, of which no node has all that was confirmed.
func (d *dice) harmBareMajority(file *entry, nodes int) {
	begin, away := d.between(1, d.duration/2), d.between(1500, 2500)
	for i, node := range d.Perm(nodes) {
		kind, at, lasting := scenario.NodeKill, begin+away, d.between(2000, 7000)
		switch {
		case i < nodes/2:
			at, lasting = begin, away+10
		case i == nodes/2:
			kind, lasting = oneOf(d, scenario.LostDisk, scenario.JournalDamage, scenario.JournalDamage), 10
		}
		file.add("faults", newEntry("kind", string(kind))).set("on", "n"+number(node)).set("at", millis(at)).set("for", millis(lasting))
	}
}
