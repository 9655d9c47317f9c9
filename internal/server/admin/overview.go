package admin

import (
	"iter"
	"net/http"
	"slices"
	"time"

	"actormq/actors"
	"actormq/internal/base/release"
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
}

// StoreInfo describes the data folder.
type StoreInfo struct {
	AllocatedBytes int64   `json:"allocated_bytes"`
	ApparentBytes  int64   `json:"apparent_bytes"`
	FreeBytes      int64   `json:"free_bytes"`
	TotalBytes     int64   `json:"total_bytes"`
	FreeInodes     int64   `json:"free_inodes"`
	Usage          float64 `json:"usage"`
	State          string  `json:"state"`
	Damage         string  `json:"damage"`
}

// store is nil for an operator that is bound to a group: the folder is all groups'.
func (r *request) store() *StoreInfo {
	if r.operator.Group != "" {
		return nil
	}
	s := r.server.Store.Stats()
	return &StoreInfo{s.AllocatedBytes, s.ApparentBytes, s.FreeBytes, s.TotalBytes, s.FreeInodes, s.Usage, s.Alarm.String(), s.Damage}
}

func (s *Server) overview(r *request) error {
	groups, outages, err := r.scope()
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, s.survey(groups, outages, r.store(), time.Now()))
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
		past, heldBefore := s.history.of(g), o.Totals.HeldProducers
		g.AddTotals(&o.Totals)
		for b := range mayRaiseAlarms(g) {
			found.checkBacklog(&b, past.trends[backlogKey{b.Kind, b.Name}])
		}
		found.checkGroup(g.Name, past.quotaUse(g), o.Totals.HeldProducers-heldBefore)
		for c := range g.RecentClients() {
			found.checkClient(&c)
		}
		o.InPerSecond += past.last().InPerSecond
		o.OutPerSecond += past.last().OutPerSecond
	}
	o.Alarms, o.AlarmCount = append([]*Alarm{}, found.sorted()...), found.offered
	return o
}

func (s *Server) showHistory(r *request) error {
	groups, err := r.groups()
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, map[string][]Point{"items": s.history.points(groups)})
}

// Holder is something that keeps messages on the disk.
type Holder struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Address   string `json:"address"`
	Messages  int64  `json:"messages"`
	Bytes     int64  `json:"bytes"`
	Oldest    int64  `json:"oldest"`
	Consumers int64  `json:"consumers"`
	LastSeen  int64  `json:"last_seen"`

	backlog actors.BacklogInfo
}

// Disk says who holds the disk.
type Disk struct {
	List[Holder]
	LiveBytes int64      `json:"live_bytes"`
	Store     *StoreInfo `json:"store"`
}

var holderColumns = columns[Holder]{
	usual:    "-bytes",
	identity: func(h *Holder) (string, string, string) { return h.Name, h.Group, h.Kind },
	numbers: map[string]func(*Holder) int64{
		"bytes":     func(h *Holder) int64 { return h.Bytes },
		"messages":  func(h *Holder) int64 { return h.Messages },
		"last_seen": func(h *Holder) int64 { return h.LastSeen },
	},
}

func showDisk(r *request) (err error) {
	disk := Disk{Store: r.store()}
	disk.List, err = list(r, holderColumns, func(g *actors.Group, shortlist actors.Shortlist[Holder]) iter.Seq[Holder] {
		var t actors.Totals
		g.AddCounts(&t)
		disk.LiveBytes += t.LiveBytes
		return where(holders(g, &t, r.search(), shortlist), func(h Holder) bool { return h.Messages > 0 })
	})
	if err != nil {
		return err
	}
	for i := range disk.Items {
		if h := &disk.Items[i]; h.backlog.Pending > 0 {
			h.backlog.Describe()
			h.Address, h.Oldest = h.backlog.Address, h.backlog.Oldest
		}
	}
	return reply(r, http.StatusOK, disk)
}

func holders(g *actors.Group, t *actors.Totals, search actors.Search, shortlist actors.Shortlist[Holder]) iter.Seq[Holder] {
	return func(yield func(Holder) bool) {
		for _, h := range []Holder{
			{Group: g.Name, Kind: "retained", Name: "retained messages", Messages: t.Retained, Bytes: t.RetainedBytes},
			{Group: g.Name, Kind: "scheduled", Name: "scheduled messages", Messages: t.Scheduled, Bytes: t.ScheduledBytes},
		} {
			if (search == nil || search(h.Name)) && !yield(h) {
				return
			}
		}
		var h Holder
		describe := func(b *actors.BacklogInfo) *Holder {
			h.Group, h.Kind, h.Name, h.Messages, h.Bytes, h.Consumers, h.LastSeen = b.Group, b.Kind, b.Name, b.Pending, b.Bytes, b.Consumers, b.LastSeen
			return &h
		}
		wanted := func(b *actors.BacklogInfo) bool { return b.Pending > 0 && shortlist(describe(b)) }
		for b := range g.ShortlistBacklogs(actors.AllBacklogs, search, wanted, actors.WithNumbers) {
			if h.backlog = b; !yield(*describe(&b)) {
				return
			}
		}
	}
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

func (s *Server) listGroups(r *request) error {
	running, outages, err := r.scope()
	if err != nil {
		return err
	}
	var found []GroupInfo
	search := r.search()
	add := func(name string, fill func(*GroupInfo)) {
		if entry, err := s.Directory.Group(name); err == nil && (search == nil || search(name)) {
			info := GroupInfo{Name: name, Suspended: entry.State().Suspended, Users: entry.UserCount(), Totals: actors.Totals{Removed: map[string]int64{}}}
			fill(&info)
			found = append(found, info)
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
	page, err := pageOf(r, groupColumns, slices.Values(found))
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, page)
}
