package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// gap puts a recovered layout, and a revived log, past whatever the lost nodes may have reached unheard.
const gap = 1 << 32

// Revival starts a shard anew from one replica, after its majority was lost for good.
type Revival struct {
	// Replica, which is on Node, makes all that it has the shard's state at Index and Term, with itself as the only voter.
	Node    string `json:"node"`
	Replica uint64 `json:"replica"`
	Index   uint64 `json:"index"`
	Term    uint64 `json:"term"`
	// Empty says that no survivor had the shard's records, so it starts with none.
	Empty bool `json:"empty,omitempty"`
}

// Recover drops nodes that are lost for good, without asking a majority, and revives the shards that cannot elect a leader without them.
func (l *Layout) Recover(lost []string, f *Facts) (revived []Shard, _ error) {
	for _, name := range lost {
		if err := l.checkKnown(name); err != nil {
			return nil, err
		}
	}
	if lost = slices.DeleteFunc(slices.Clone(lost), func(name string) bool { return l.Node(name) == nil }); len(lost) == 0 {
		return nil, nil
	}
	if i := slices.IndexFunc(lost, f.up); i >= 0 {
		return nil, refuse("%s is up, and so not lost; if it has lost its folder, stop it first", lost[i])
	}
	survivors := without(l.Names(), lost...)
	if down := slices.DeleteFunc(slices.Clone(survivors), f.up); len(down) > 0 {
		return nil, refuse("these are down too, and may have what the others lack: %s; start them, or name them as lost", strings.Join(down, ", "))
	}
	l.Version += gap
	for shard := range l.Shards {
		p, facts := &l.Shards[shard], &f.Shards[shard]
		switch {
		case len(without(p.Holders(), lost...)) == len(p.Holders()):
			continue
		case facts.Leader != "":
		case !facts.Stalled || len(facts.Logs) < len(survivors):
			return nil, fmt.Errorf("shard %d may still elect a leader by itself; %w", shard, ErrTooSoon)
		default:
			if p.Revival, revived = l.revivalFrom(facts.Logs, survivors), append(revived, Shard(shard)); shard == 0 && p.Revival.Empty {
				return nil, refuse("no survivor has a whole copy of the groups and users; restore a backup")
			}
		}
		p.Pinned = p.Pinned && !slices.Contains(lost, p.Homes[0])
		p.Homes, p.Former, p.Since = without(p.Homes, lost...), without(p.Former, lost...), l.Version
		if first := cmp.Or(facts.Leader, p.Revival.Node); !p.HasHome(first) {
			l.addHome(p, first)
		}
	}
	if revived == nil {
		return nil, refuse("every shard has a leader, so nothing has to be given up; remove the lost nodes instead")
	}
	l.dropNodes(func(n Node) bool { return slices.Contains(lost, n.Name) })
	for i := range l.Nodes {
		l.Nodes[i].Removing = false
	}
	if l.Move.Number != 0 && !l.Move.Clearing {
		l.recoverMove(revived, f)
	}
	return revived, nil
}

// recoverMove goes on with the copy if that is whole. If not, it begins again, since either shard may have forgotten its part.
func (l *Layout) recoverMove(revived []Shard, f *Facts) {
	m := &l.Move
	to := l.ShardStoring(m.To)
	p, handover := &l.Shards[to], f.Shards[to].Handover
	switch {
	case !slices.Contains(revived, to) && m.Switched:
		return
	case !slices.Contains(revived, to):
	case p.Revival.Empty:
		handover = 0
	default:
		handover = f.Shards[to].Logs[p.Revival.Node].Handover
	}
	if handover == m.Number {
		l.switchMove()
		return
	}
	l.storeAs(m.Group, m.From)
	m.Number, m.Switched, p.Received = l.Version, false, min(p.Received, handover)
}

// Recoveries counts those that the cluster has been through.
func (l *Layout) Recoveries() int { return int(l.Version / gap) }

// revivalFrom picks the whole replica whose log is the most up to date.
func (l *Layout) revivalFrom(logs map[string]Log, survivors []string) Revival {
	node := slices.MaxFunc(survivors, func(a, b string) int {
		x, y := logs[a], logs[b]
		return cmp.Or(compareBools(x.Whole, y.Whole), cmp.Compare(x.LastTerm, y.LastTerm), cmp.Compare(x.Index, y.Index), l.load(b)-l.load(a))
	})
	r := Revival{Node: node, Replica: logs[node].Replica, Empty: !logs[node].Whole}
	for _, log := range logs {
		r.Index, r.Term = max(r.Index, log.Index+gap), max(r.Term, log.Term+1)
	}
	return r
}
