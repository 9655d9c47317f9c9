package inspect

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/internal/base/host/seeded"
	"actormq/persistence"
	"actormq/persistence/keys"
	"actormq/persistence/memstore"
	"actormq/sim/history"
)

// CompareWithColdLoad loads each group, in a broker of its own, from all that it has submitted to its store so far.
// That one must know what the running one knows, and after a while its counts must agree with its records.
// ahead is how far the running one's clock is.
func (in *Inspector) CompareWithColdLoad(running *actors.Broker, store *Recorder, ahead time.Duration) {
	for _, g := range running.Groups() {
		if in.groups[g.Name] == nil {
			continue
		}
		if err := in.compareWithColdLoad(g, store, ahead); err != nil && !errors.Is(err, persistence.ErrDeposed) {
			in.Find(history.Miscounted, "the group %s could not be loaded from what it had stored: %v", g.Name, err)
		}
	}
}

func (in *Inspector) compareWithColdLoad(g *actors.Group, store *Recorder, ahead time.Duration) error {
	state, err := store.snapshot(g.ID, keys.Will, keys.Online) // a load would publish those
	if err != nil {
		return err
	}
	host, log := seeded.New(0), zap.NewNop()
	host.Run(in.now() + ahead)
	broker := actors.NewBroker(actors.Options{
		Host: host, Store: memstore.Open(host, state), Log: log, Supervisor: in.system.Start(host, log).Groups, NoTrace: true,
	})
	cold, err := broker.OpenGroup(g.Name, g.ID, g.Settings())
	if err != nil {
		return err
	}
	inMemory, loaded := describe(g), describe(cold)
	all := maps.Clone(inMemory)
	maps.Copy(all, loaded)
	for _, subject := range slices.Sorted(maps.Keys(all)) {
		if inMemory[subject] != loaded[subject] {
			in.Find(history.Miscounted, "%s of %s is {%s} in memory, and {%s} after a cold load", subject, g.Name, inMemory[subject], loaded[subject])
		}
	}
	in.AuditCounts(cold, "after a cold load", host.Run)
	return nil
}

// describe words all of a group that a restart must leave as it is.
func describe(g *actors.Group) map[string]string {
	var t actors.Totals
	g.AddCounts(&t)
	all := map[string]string{
		"what is retained":  fmt.Sprintf("%d messages, %d bytes", t.Retained, t.RetainedBytes),
		"what is scheduled": fmt.Sprintf("%d messages, %d bytes", t.Scheduled, t.ScheduledBytes),
		"what is prepared":  fmt.Sprintf("%d branches", t.PreparedTransactions),
	}
	for _, reason := range recorded {
		all["what was removed as "+reason] = fmt.Sprint(t.Removed[reason])
	}
	for info := range g.Backlogs(actors.Queues|actors.Subscribers, nil) {
		var filters []string
		for _, f := range info.ListFilters() {
			filters = append(filters, fmt.Sprint(f))
		}
		slices.Sort(filters)
		// A load drops what is not persistent, and the drops of such messages are stored only now and then.
		all[info.Locate()] = fmt.Sprintf("enqueued %d, acknowledged %d, expired %d, dead-lettered %d, paused %t, filters %s",
			info.Enqueued, info.Acknowledged, info.Expired, info.DeadLettered, info.Paused, filters)
	}
	return all
}

// recorded are the reasons for which no message is removed without a record.
var recorded = []string{"too-many-deliveries", "poison", "rejected", "too-old", "purged", "deleted", "moved", "damaged"}

// AuditCounts holds a group's counts to its store. pass lets time go by, since that holds only while the group is idle.
func (in *Inspector) AuditCounts(g *actors.Group, when string, pass func(time.Duration)) {
	const tries, pause = 4, 713 * time.Millisecond // an odd time, so that nothing periodic falls on every try
	var differences []string
	for range tries {
		pass(pause)
		var err error
		if differences, err = g.Audit(); errors.Is(err, persistence.ErrDeposed) || errors.Is(err, actors.ErrGroupMoved) {
			return // the nodes have evened out their load
		} else if err != nil {
			differences = []string{err.Error()}
		} else if differences == nil {
			return
		}
	}
	in.Find(history.Miscounted, "%s, the counts of %s were not those of its store: %s", when, g.Name, differences[0])
}
