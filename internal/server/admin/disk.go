package admin

import (
	"iter"
	"net/http"

	"actormq/actors"
)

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

var holderList = newListing("holders", holderColumns, func(r *request, best *ranking[Holder]) error {
	return offerEach(r, best, func(g *actors.Group, shortlist actors.Shortlist[Holder]) iter.Seq[Holder] {
		var t actors.Totals
		g.AddCounts(&t)
		return where(holders(g, &t, r.search(), shortlist), func(h Holder) bool { return h.Messages > 0 })
	})
}, (*Holder).describe)

func (h *Holder) describe() {
	if h.backlog.Pending > 0 {
		h.backlog.Describe()
		h.Address, h.Oldest = h.backlog.Address, h.backlog.Oldest
	}
}

var diskOfNode = newQuestion("disk", everyNode, func(r *request, _ none) (Disk, error) {
	groups, err := r.groups()
	var t actors.Totals
	for _, g := range groups {
		g.AddCounts(&t)
	}
	return Disk{LiveBytes: t.LiveBytes, Store: r.store()}, err
})

func showDisk(r *request) error {
	page, err := holderList.read(r)
	if err != nil {
		return err
	}
	parts, err := diskOfNode.ask(r, none{})
	if err != nil {
		return err
	}
	disk := Disk{List: page}
	for _, p := range parts {
		disk.LiveBytes, disk.Store = disk.LiveBytes+p.Answer.LiveBytes, fuller(disk.Store, p.Answer.Store)
	}
	disk.Gaps = r.gaps()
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
