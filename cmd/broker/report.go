package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"actormq/internal/server/directory"
	"actormq/persistence"
	"actormq/persistence/damage"
	"actormq/persistence/datadir"
	"actormq/persistence/replicated"
)

// storeReport words what was found in a data folder.
type storeReport struct {
	datadir.Report
	names map[persistence.GroupID]string
}

// mendNote is what a repair did to a group.
type mendNote struct {
	group persistence.GroupID
	text  string
}

func printReport(cmd *cobra.Command, report datadir.Report, notes []mendNote) error {
	r, p := storeReport{report, map[persistence.GroupID]string{}}, newPage(cmd.OutOrStdout())
	for i := range report.System {
		listed, _ := directory.List(report.System[i : i+1]) // a group whose record cannot be read goes by its number
		for _, g := range listed {
			r.names[g.ID] = g.Name
		}
	}
	for _, finding := range r.Findings {
		p.line("damaged: %s: %s", finding.File, finding.Problem)
		for _, lost := range finding.Lost {
			p.line("  lost: %s", damage.NameGroup(lost, func(stored persistence.GroupID) string { return r.Holdings.Describe(stored, r.name) }))
		}
	}
	r.describeShards(p)
	for _, note := range notes {
		if note.group == persistence.System {
			p.line("%s", note.text)
		} else {
			p.line("%s: %s", r.name(note.group), note.text)
		}
	}
	switch intact := describeRecords(r.Summary); {
	case len(r.Findings) == 0 && r.KeptIn == "":
		p.line("no damage: %s are intact", intact)
	case r.KeptIn == "":
		p.line("%s are intact", intact)
	case len(r.Findings) == 0:
		p.line("repaired: %s were saved, and the earlier store is kept in %s", intact, r.KeptIn)
	default:
		p.line("repaired: %s were saved, and the damaged store is kept in %s", intact, r.KeptIn)
	}
	return p.flush()
}

func (r *storeReport) name(group persistence.GroupID) string {
	if name, known := r.names[group]; known {
		return fmt.Sprintf("group %q", name)
	} else if group == persistence.System {
		return "the groups and users"
	}
	return fmt.Sprint("group ", group)
}

// groupsIn lists those of the shards that are picked, or returns "".
func (r *storeReport) groupsIn(pick func(replicated.Shard) bool) string {
	var names []string
	for _, id := range slices.Sorted(maps.Keys(r.names)) {
		if l := r.Holdings.Layout; l != nil && pick(l.ShardOf(id)) {
			names = append(names, r.names[id])
		}
	}
	return strings.Join(names, ", ")
}

func (r *storeReport) describeShards(p *page) {
	for _, shard := range r.Incomplete {
		if groups := r.groupsIn(func(s replicated.Shard) bool { return s == shard }); !r.Holdings.Lacks(shard) {
			p.line("incomplete: shard %d%s was being copied or mended, or has lost part of its log", shard, note(groups != "", " ("+groups+")"))
		}
	}
	switch absent := r.groupsIn(r.Holdings.Lacks); {
	case absent == "":
	case r.KeptIn == "":
		p.line("%s holds only some shards, and these groups are on other nodes: %s", r.Holdings.Node, absent)
	default:
		p.line("missing: %s did not hold these groups, which keep only their settings and users: %s", r.Holdings.Node, absent)
	}
}
