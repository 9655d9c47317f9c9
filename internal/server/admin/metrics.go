package admin

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"actormq/actors"
	"actormq/internal/base/printable"
	"actormq/internal/base/release"
	"actormq/internal/server/directory"
)

// Clients choose names, so only so many of each group's get series of their own: those with the most pending.
const (
	meteredQueues      = 1000
	meteredSubscribers = 100
	meteredTopics      = 100
	maxLabelBytes      = 200
	// Past this many subscriptions and retained messages, a scrape does not look for topics that nobody has sent to.
	manyNames = 10_000
	// agePatience is how long a scrape may spend on finding oldest messages. It has to answer when the disk does not.
	agePatience = 2 * time.Second
)

func (s *Server) metrics(r *request) error {
	groups, outages, err := r.scope()
	if err != nil {
		return err
	}
	registry, store := prometheus.NewRegistry(), r.store()
	if store != nil {
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	entries, err := r.entries()
	if err != nil {
		entries = nil // a node that has no directory yet has checked no login
	}
	ctx, cancel := context.WithTimeout(r.Context(), agePatience)
	defer cancel()
	registry.MustRegister(&scrape{ctx: ctx, server: s, entries: entries, groups: groups, outages: outages, store: store, descriptions: make(map[string]*prometheus.Desc)})
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(r.w, r.Request)
	return nil
}

// scrape collects one request's metrics.
type scrape struct {
	ctx          context.Context // ends its reads of the disk
	server       *Server
	entries      []*directory.Group
	groups       []*actors.Group
	outages      []actors.Outage
	store        *StoreInfo
	descriptions map[string]*prometheus.Desc
	out          chan<- prometheus.Metric
}

// Describe implements prometheus.Collector. Describing nothing spares a second pass.
func (m *scrape) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *scrape) Collect(out chan<- prometheus.Metric) {
	m.out = out
	m.series("version", release.Version).add("build_info", "Always 1, with the version as a label.", 1)
	if s := m.store; s != nil {
		whole := m.series()
		whole.add("store_allocated_bytes", "What the data folder takes of the disk.", float64(s.AllocatedBytes))
		whole.add("store_free_bytes", "Free on the data folder's file system.", float64(s.FreeBytes))
		whole.add("store_free_inodes", "Free inodes on that file system.", float64(s.FreeInodes))
		whole.add("store_usage_ratio", "Share of the nearest disk limit. At 1 new messages are kept out.", s.Usage)
		whole.add("store_damaged", "1 once damage has been found.", float64(min(len(s.Damage), 1)))
		whole.count("store_syncs_total", "Syncs of the journal.", int64(m.server.Store.Syncs()))
		m.collectRefusals("", m.server.Broker.StrayRefusals())
		if c := m.server.Cluster; c != nil {
			m.collectCluster(c.Status())
		}
	}
	const upHelp = "1 while the group runs. At 0 it has no other series."
	for _, g := range m.groups {
		m.series("group", g.Name).add("group_up", upHelp, 1)
		m.collectGroup(g)
		m.collectBridges(g)
		m.collectCertificates(g)
		m.collectRefusals(g.Name, g.Traffic.Refusals.Counts())
	}
	m.collectLoginServices()
	for _, outage := range m.outages {
		m.series("group", outage.Group).add("group_up", upHelp, 0)
	}
}

// series are metrics that share their labels.
type series struct {
	*scrape
	names, values []string
}

// series takes names and values in turn.
func (m *scrape) series(labels ...string) series {
	s := series{scrape: m}
	for i := 0; i < len(labels); i += 2 {
		s.names, s.values = append(s.names, labels[i]), append(s.values, labels[i+1])
	}
	return s
}

// add makes a counter of a name that ends in _total, and a gauge of any other.
func (s series) add(name, help string, value float64) {
	if s.descriptions[name] == nil {
		s.descriptions[name] = prometheus.NewDesc("actormq_"+name, help, s.names, nil)
	}
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	s.out <- prometheus.MustNewConstMetric(s.descriptions[name], kind, value, s.values...)
}

func (s series) count(name, help string, value int64) { s.add(name, help, float64(value)) }

func (m *scrape) collectGroup(g *actors.Group) {
	fullest := func(a, b *actors.BacklogInfo) int {
		return cmp.Or(cmp.Compare(b.Pending, a.Pending), strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind))
	}
	queues := ranking[actors.BacklogInfo]{size: meteredQueues, order: fullest}
	subscribers := ranking[actors.BacklogInfo]{size: meteredSubscribers, order: fullest}
	topics := ranking[actors.TopicInfo]{size: meteredTopics, order: func(a, b *actors.TopicInfo) int {
		return cmp.Or(cmp.Compare(b.Pending, a.Pending), cmp.Compare(b.Enqueued, a.Enqueued), strings.Compare(a.Name, b.Name))
	}}
	var t actors.Totals
	g.AddTotals(&t)
	for b := range g.ShortlistBacklogs(actors.AllBacklogs, nil, subscribers.shortlist, actors.WithPending) {
		if b.Kind == "queue" { // temporary names would never repeat
			queues.offer(b)
		} else if b.In(actors.Subscribers) {
			subscribers.offer(b)
		}
	}
	listed := g.Topics(nil)
	if g.QuotaUse().Subscriptions.Used+t.Retained > manyNames {
		listed = g.UsedTopics()
	}
	for topic := range listed {
		topics.offer(topic)
	}
	m.collectTotals(g, &t)
	ages := g.Ages(m.ctx, slices.Concat(queues.sorted(), subscribers.sorted()))
	for label, b := range labelled(queues.sorted(), func(b *actors.BacklogInfo) string { return b.Name }) {
		m.series("group", g.Name, "queue", label).backlog("queue", b, ages)
	}
	for label, b := range labelled(subscribers.sorted(), (*actors.BacklogInfo).Locate) {
		m.series("group", g.Name, "subscriber", label).backlog("subscriber", b, ages)
	}
	for label, topic := range labelled(topics.sorted(), func(t *actors.TopicInfo) string { return t.Name }) {
		m.series("group", g.Name, "topic", label).figures("topic", topic.Figures)
	}
	for kind, left := range map[string]int{
		"queue": queues.offered - meteredQueues, "subscriber": subscribers.offered - meteredSubscribers, "topic": topics.offered - meteredTopics,
	} {
		m.series("group", g.Name, "kind", kind).count("unmetered", "How many have no series of their own.", int64(max(left, 0)))
	}
}

func (m *scrape) collectTotals(g *actors.Group, t *actors.Totals) {
	s := m.series("group", g.Name)
	s.count("connections", "Connected clients.", t.Connections)
	s.count("queues", "Queues.", t.Queues)
	s.count("subscribers", "Durable subscribers, shared subscriptions and stored sessions.", t.Subscribers)
	s.count("pending_messages", "Stored in all queues and subscribers.", t.Pending)
	s.count("in_flight_messages", "Of those, the ones with a consumer, in a transaction or waiting for a retry.", t.InFlight)
	s.count("retrying_messages", "Of those in flight, the ones that wait for a retry.", t.Retrying)
	s.count("dead_letter_messages", "Pending in dead-letter queues.", t.DeadLetters)
	s.count("retained_messages", "Retained messages.", t.Retained)
	s.count("scheduled_messages", "Messages stored for later.", t.Scheduled)
	s.count("prepared_transactions", "XA transactions that await their outcome.", t.PreparedTransactions)
	s.count("held_producers", "Producers that wait at a limit.", t.HeldProducers)
	s.count("live_bytes", "Size of all stored messages.", t.LiveBytes)
	s.count("received_messages_total", "Messages accepted from producers.", t.MessagesIn)
	s.count("delivered_messages_total", "Messages to consumers.", t.MessagesOut)
	s.count("received_bytes_total", "Bytes read from clients.", t.BytesIn)
	s.count("sent_bytes_total", "Bytes written to clients.", t.BytesOut)
	s.count("logins_total", "Connections admitted.", t.Logins)
	for reason, count := range t.Removed {
		m.series("group", g.Name, "reason", reason).count("removed_messages_total", "Messages that a rule removed.", count)
	}
	for _, q := range quotas(m.server.history.of(g).quotaUse(g)) {
		s := m.series("group", g.Name, "quota", q.key)
		if s.count("quota_used", "Use of a group's quota.", q.Used); q.Limit > 0 {
			s.count("quota_limit", "A group's quota; absent if there is none.", q.Limit)
		}
	}
}

func (s series) figures(kind string, f actors.Figures) {
	s.count(kind+"_pending_messages", "Stored, those in flight included.", f.Pending)
	s.count(kind+"_consumers", "Its consumers.", f.Consumers)
	s.count(kind+"_enqueued_total", "Messages that entered it.", f.Enqueued)
	s.count(kind+"_dequeued_total", "Messages that left it.", f.Dequeued)
}

func (s series) backlog(kind string, b *actors.BacklogInfo, ages map[*actors.BacklogInfo]time.Duration) {
	s.figures(kind, b.Figures)
	if age, known := ages[b]; known {
		s.add(kind+"_oldest_message_age_seconds", "How long its oldest message has been in it; 0 if it is empty.", age.Seconds())
	}
	s.count(kind+"_in_flight_messages", "With a consumer, in a transaction or waiting for a retry.", b.InFlight)
	s.count(kind+"_bytes", "Size of its stored messages.", b.Bytes)
	if s.add(kind+"_paused", "1 while an operator has paused it.", oneIf(b.Paused)); kind == "queue" {
		s.add("queue_dead_letter", "1 for a dead-letter queue.", oneIf(b.DeadLetterQueue))
	}
}

// labelled gives each item a short, printable label. Two that came out alike would fail the whole scrape.
func labelled[T any](items []*T, name func(*T) string) iter.Seq2[string, *T] {
	return func(yield func(string, *T) bool) {
		taken := make(map[string]bool)
		for _, item := range items {
			label := printable.Line(name(item))
			if len(label) > maxLabelBytes {
				label = fmt.Sprintf("%s…%08x", strings.ToValidUTF8(label[:maxLabelBytes], ""), crc32.ChecksumIEEE([]byte(label)))
			}
			for taken[label] {
				label += "'"
			}
			if taken[label] = true; !yield(label, item) {
				return
			}
		}
	}
}
