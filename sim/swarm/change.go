package swarm

import "actormq/sim/scenario"

// changes draws an operator's, some at random times and some in the middle of a copy or an election.
func (d *dice) changes(file *entry) {
	kinds := []scenario.FaultKind{scenario.AddNode, scenario.AddNode, scenario.RemoveNode, scenario.ReplaceNode, scenario.Drain, scenario.MoveGroup, scenario.MoveGroup}
	always := d.IntN(len(kinds))
	for i, kind := range kinds {
		if !d.chance(40) && i != always {
			continue
		}
		change := file.add("faults", newEntry("kind", string(kind))).set("every", oneOf(d, "1s", "2s", "4s")).
			setIf(kind == scenario.Drain, "for", "1ms to 2s")
		change.setIf(d.chance(15), "during", string(oneOf(d, scenario.WritingSnapshot, scenario.WritingVote)))
	}
	for _, kind := range []scenario.FaultKind{scenario.NodeKill, scenario.PowerCut, scenario.Partition} {
		if d.chance(20) {
			file.add("faults", newEntry("kind", string(kind))).set("every", "1s").set("for", "1ms to 1500ms").set("during", string(scenario.WritingChange))
		}
	}
}
