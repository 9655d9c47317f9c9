package admin

import (
	"net/http"
	"time"

	"actormq/actors"
	"actormq/internal/base/release"
	"actormq/internal/server/directory"
	"actormq/persistence/replicated"
)

// Overview is the state of the groups that an operator asked about.
type Overview struct {
	Version      string        `json:"version"`
	Started      int64         `json:"started"`
	Now          int64         `json:"now"`
	Groups       int           `json:"groups"`
	Totals       actors.Totals `json:"totals"`
	InPerSecond  float64       `json:"in_per_second"`
	OutPerSecond float64       `json:"out_per_second"`
	Store        *StoreInfo    `json:"store"`
	Alarms       []*Alarm      `json:"alarms"`
	AlarmCount   int           `json:"alarm_count"`
	Cluster      *ClusterInfo  `json:"cluster,omitempty"`
	Gaps
}

// StoreInfo describes the data folder, or in a cluster the one that is nearest to its limit.
type StoreInfo struct {
	AllocatedBytes int64   `json:"allocated_bytes"`
	ApparentBytes  int64   `json:"apparent_bytes"`
	FreeBytes      int64   `json:"free_bytes"`
	TotalBytes     int64   `json:"total_bytes"`
	FreeInodes     int64   `json:"free_inodes"`
	Usage          float64 `json:"usage"`
	State          string  `json:"state"`
	Damage         string  `json:"damage"`
	Node           string  `json:"node,omitempty"`
}

// store is nil for an operator that is bound to a group: the folder is all groups'.
func (r *request) store() *StoreInfo {
	if r.operator.Group != "" {
		return nil
	}
	s := r.server.Store.Stats()
	info := &StoreInfo{s.AllocatedBytes, s.ApparentBytes, s.FreeBytes, s.TotalBytes, s.FreeInodes, s.Usage, s.Alarm.String(), s.Damage, ""}
	if c := r.server.Cluster; c != nil {
		info.Node = c.Node()
	}
	return info
}

func fuller(a, b *StoreInfo) *StoreInfo {
	if a == nil || b != nil && b.Usage > a.Usage {
		return b
	}
	return a
}

// nodeOverview is one node's part of an Overview.
type nodeOverview struct {
	Overview
	Weights   []int64 // of the alarms
	Declared  map[string]string
	Peers     []string
	Elections map[replicated.Shard]int
}

var overviewOfNode = newQuestion("overview", everyNode, func(r *request, _ none) (o nodeOverview, _ error) {
	groups, outages, err := r.scope()
	if err != nil {
		return o, err
	}
	o.Overview = r.server.survey(groups, outages, r.store(), time.Now())
	for _, alarm := range o.Alarms {
		o.Weights = append(o.Weights, alarm.weight)
	}
	if c := r.server.Cluster; c != nil && r.operator.Group == "" {
		o.Declared, o.Peers, o.Elections = c.Declared(), c.Peers(), recentElections(c, time.Now())
	}
	return o, nil
})

func (s *Server) overview(r *request) error {
	parts, err := overviewOfNode.ask(r, none{})
	if err != nil {
		return err
	} else if s.Cluster == nil {
		return reply(r, http.StatusOK, parts[0].Answer.Overview)
	}
	now := time.Now()
	o, found, declared := s.survey(nil, nil, nil, now), newAlarms(now), map[string]map[string]string{}
	peers, elections := map[string][]string{}, map[replicated.Shard]int{}
	for _, p := range parts {
		of := &p.Answer
		peers[p.Node] = of.Peers
		for shard, count := range of.Elections {
			elections[shard] += count
		}
		o.Groups, o.Store, declared[p.Node] = o.Groups+of.Groups, fuller(o.Store, of.Store), of.Declared
		o.InPerSecond, o.OutPerSecond = o.InPerSecond+of.InPerSecond, o.OutPerSecond+of.OutPerSecond
		addTotals(&o.Totals, &of.Totals)
		for i, weight := range of.Weights {
			of.Alarms[i].weight = weight
			found.gravest.offer(*of.Alarms[i])
		}
		found.gravest.offered += of.AlarmCount - len(of.Alarms)
	}
	found.checkDeclared(declared)
	found.checkPeers(s.Cluster.Status(), peers)
	found.checkElections(elections)
	o.Cluster, o.Gaps = found.checkCluster(s.Cluster, r.operator.Group != ""), r.gaps()
	o.Alarms, o.AlarmCount = found.list()
	return reply(r, http.StatusOK, o)
}

func addTotals(sum, t *actors.Totals) {
	counts := func(t *actors.Totals) []*int64 {
		return []*int64{
			&t.Connections, &t.Queues, &t.Topics, &t.Subscribers, &t.Consumers, &t.Retained, &t.RetainedBytes, &t.Scheduled, &t.ScheduledBytes,
			&t.PreparedTransactions, &t.HeldProducers, &t.Pending, &t.InFlight, &t.Retrying, &t.DeadLetters, &t.LiveBytes,
			&t.MessagesIn, &t.MessagesOut, &t.BytesIn, &t.BytesOut, &t.Logins,
		}
	}
	sums := counts(sum)
	for i, count := range counts(t) {
		*sums[i] += *count
	}
	for reason, count := range t.Removed {
		sum.Removed[reason] += count
	}
}

func (s *Server) survey(groups []*actors.Group, outages []actors.Outage, store *StoreInfo, now time.Time) Overview {
	o := Overview{Version: release.Version, Started: s.started.UnixMilli(), Now: now.UnixMilli(), Groups: len(groups) + len(outages), Store: store}
	o.Totals.Removed = map[string]int64{}
	found := newAlarms(now)
	if store != nil {
		found.checkStore(store)
	}
	for _, outage := range outages {
		found.checkOutage(outage)
	}
	for _, g := range groups {
		past := s.history.of(g)
		g.AddTotals(&o.Totals)
		for b := range mayRaiseAlarms(g) {
			found.checkBacklog(&b, past.trends[backlogKey{b.Kind, b.Name}])
		}
		found.checkGroup(g.Name, past.quotaUse(g))
		for _, h := range g.Holds() {
			found.checkHold(h, store)
		}
		for _, b := range s.Bridges.Statuses(g) {
			found.checkBridge(&b)
		}
		for c := range g.RecentClients() {
			found.checkClient(&c)
		}
		o.InPerSecond += past.last().InPerSecond
		o.OutPerSecond += past.last().OutPerSecond
	}
	o.Alarms, o.AlarmCount = found.list()
	return o
}

// GroupInfo is a group's use against its quota.
type GroupInfo struct {
	Name      string          `json:"name"`
	Suspended bool            `json:"suspended"`
	Users     int             `json:"users"`
	Totals    actors.Totals   `json:"totals"`
	Quota     actors.QuotaUse `json:"quota"`
	// Outage says why the group is not running, and so has no figures.
	Outage string `json:"outage"`

	Origin      directory.Origin     `json:"origin"`
	SuspendedBy directory.Suspension `json:"suspended_by,omitempty"`
}

var groupColumns = columns[GroupInfo]{
	usual:    "name",
	identity: func(g *GroupInfo) (string, string, string) { return g.Name, g.Name, "" },
	numbers: map[string]func(*GroupInfo) int64{
		"connections": func(g *GroupInfo) int64 { return g.Totals.Connections },
		"pending":     func(g *GroupInfo) int64 { return g.Totals.Pending },
		"bytes":       func(g *GroupInfo) int64 { return g.Totals.LiveBytes },
	},
}

var groupList = newListing("groups", groupColumns, offerGroups, nil)

func offerGroups(r *request, best *ranking[GroupInfo]) error {
	running, outages, err := r.scope()
	if err != nil {
		return err
	}
	s, search := r.server, r.search()
	add := func(name string, fill func(*GroupInfo)) {
		if entry, err := s.Directory.Group(name); err == nil && (search == nil || search(name)) {
			state := entry.State()
			info := GroupInfo{
				Name: name, Origin: state.Origin, Suspended: state.Suspended, SuspendedBy: state.SuspendedBy,
				Users: entry.UserCount(), Totals: actors.Totals{Removed: map[string]int64{}},
			}
			fill(&info)
			best.offer(info)
		}
	}
	for _, g := range running {
		add(g.Name, func(info *GroupInfo) {
			info.Quota = s.history.of(g).quotaUse(g)
			g.AddTotals(&info.Totals)
		})
	}
	for _, outage := range outages {
		add(outage.Group, func(info *GroupInfo) { info.Outage = causeOf(outage) })
	}
	return nil
}
