package admin_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"actormq/actors"
	"actormq/internal/server/admin"
	"actormq/internal/server/cluster"
	"actormq/internal/server/config"
	"actormq/internal/testkit/brokertest"
	"actormq/persistence/datadir"
	"actormq/supervisor"
)

const clusterGroups = `
admins: {root: {password: secret}, ann: {password: secret, group: a}, watcher: {password: secret, role: read-only}}
groups: {a: {}, b: {}}
debug_faults: true
`

// nodes are those of one cluster.
type nodes []*broker

func (ns nodes) in(t *testing.T) (others nodes) {
	for _, n := range ns {
		other := *n
		other.T, others = t, append(others, &other)
	}
	return others
}

// around returns the leader of a group, and the two nodes that do not lead it.
func (ns nodes) around(group string) (leader, one, another *broker) {
	status := get[cluster.Status](ns[0], "/cluster")
	shard := status.Shards[slices.IndexFunc(status.Shards, func(s cluster.ShardStatus) bool { return slices.Contains(s.Groups, group) })]
	i := slices.IndexFunc(ns, func(n *broker) bool { return n.Member.Node() == shard.Leader })
	return ns[i], ns[(i+1)%3], ns[(i+2)%3]
}

// spread has each node lead one of three groups. An election on a busy machine may have left them otherwise.
func (ns nodes) spread(t *testing.T) {
	brokertest.Eventually(t, "each node leads a group", func() bool {
		for i, g := range ns[0].Directory.Groups() {
			shard, _ := ns[0].Member.Store.ShardOf(g.ID)
			for _, n := range ns {
				if leader, term := n.Member.Store.Leader(g.ID); term != 0 && leader != ns[i].Member.Node() {
					n.Member.Store.Transfer(shard, ns[i].Member.Node())
				}
			}
		}
		for i, g := range ns[0].Directory.Groups() {
			if running := ns[i].Broker.Groups(); len(running) != 1 || running[0].Name != g.Name || ns[i].Member.Unready() != "" {
				return false
			}
		}
		return true
	})
}

func (b *broker) sendIn(group, to, body string) {
	b.Helper()
	b.expect(http.StatusCreated, "POST "+query("/messages", "group", group), fmt.Sprintf(`{"to": %q, "body": %q, "correlation_id": "mine"}`, to, body))
}

// fill gives each group queues of the same names, with numbers of messages that often tie.
func fill(b *broker) {
	for i, group := range []string{"default", "a", "b"} {
		for q := range 4 {
			for range 1 + (i+q*q)%3 {
				b.sendIn(group, fmt.Sprint("q", q+i%2), "x")
			}
		}
		b.expect(http.StatusCreated, "POST "+query("/subscribers", "group", group), `{"client_id": "c", "name": "s", "topic": "t"}`)
		b.sendIn(group, "topic://t", "x")
	}
}

func TestEveryNodeAnswersForTheCluster(t *testing.T) {
	alone, peers := start(t, clusterGroups).as("root"), brokertest.Peers(t, 3)
	var all nodes
	join := func(i int) {
		yaml := fmt.Sprintf("cluster: {node: n%d, peers: %q, secret: %s}\n%s", i, peers, brokertest.Secret, clusterGroups)
		b := &broker{T: t, config: configure(t, yaml), login: "root"}
		b.restart()
		t.Cleanup(func() {
			if b.Node != nil {
				b.stop()
			}
		})
		all = append(all, b)
	}
	join(0)
	contains(t, all[0].expect(http.StatusServiceUnavailable, "GET /readyz", ""), "is waiting for n1, n2")
	same(t, "before the cluster forms", get[cluster.Status](all[0], "/cluster").Nodes[0].State, cluster.Forming)
	join(1)
	join(2)
	all[0].expect(http.StatusOK, "GET /api/v1/groups/default", "") // it waits out the forming
	brokertest.Eventually(t, "the groups are known", func() bool { return len(all[0].Directory.Groups()) == 3 })
	all.spread(t)
	fill(all[0])
	fill(alone)
	same(t, "a single node's cluster", alone.expect(http.StatusOK, "GET /api/v1/cluster", ""), `{"node":"","cluster":"","unready":"","layout":0,"format":0,"replicas":0,"changes":[],"nodes":[],"shards":[]}`+"\n")

	for _, step := range []struct {
		name string
		run  func(*testing.T, nodes)
	}{
		{"pages", func(t *testing.T, ns nodes) { pagesAreASingleNodes(t, ns, nodes{alone}.in(t)[0]) }},
		{"summaries", summariesAreMerged}, {"tree", theTreeIsWhole}, {"monitoring", monitoringFindsTheLeader}, {"identity", identityIsPassedOn},
		{"directory", anyNodeChangesTheDirectory}, {"streams", streamsPassThrough}, {"files", differingFilesRaiseAnAlarm},
		{"rest", restPassesThrough},
		{"rights", func(t *testing.T, ns nodes) { rightsAreASingleNodes(t, ns, nodes{alone}.in(t)[0]) }},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(t, all.in(t)) })
	}

	leader, one, another := all.around("a")
	checkSchedule := scheduleAndCancel(t, one, another)
	leader.stop()
	leader.Node = nil
	one.sendIn("a", "q1", "after its leader has left")
	checkSchedule()
	brokertest.Eventually(t, "the loss is known", func() bool { return get[admin.Overview](one, "/overview").Cluster.Up == 2 })
	overview := get[admin.Overview](one, "/overview")
	same(t, "without one node", fmt.Sprint(overview.Groups, overview.Missing, overview.Alarms[0].Kind, overview.Alarms[0].Node), fmt.Sprint(3, []admin.Gap{}, "node-down", leader.config.Cluster.Node))
	same(t, "the tree", get[admin.Actors](one, "/actors").Missing[0].Node, leader.config.Cluster.Node)

	another.stop()
	another.Node = nil
	brokertest.Eventually(t, "the majority is lost", func() bool { return !one.Member.HasMajority() })
	same(t, "the groups that are missing", len(get[admin.List[actors.BacklogInfo]](one, "/queues").Missing), 3)
	contains(t, one.expect(http.StatusServiceUnavailable, "GET /readyz", ""), "there is no majority")
	for _, route := range []string{"GET /api/v1/groups/a/users", "GET /api/v1/backup", "DELETE /api/v1/backlog?address=q1", "GET /admin/xml/queues.jsp"} {
		contains(t, one.expect(http.StatusServiceUnavailable, route, ""), "there is no majority")
	}
	contains(t, one.expect(http.StatusServiceUnavailable, "GET /api/v1/queues?group=a", ""), "there is no majority")
	contains(t, get[cluster.Status](one, "/cluster").Unready, "there is no majority")
	contains(t, get[admin.List[admin.GroupInfo]](one, "/groups").Items[0].Outage, "there is no majority")
	contains(t, one.expect(http.StatusOK, "GET /metrics", ""), "actormq_cluster_majority 0", "actormq_cluster_ready 0")
	same(t, "the gravest alarm", get[admin.Overview](one, "/overview").Alarms[0].Kind, "no-majority")
	same(t, "the trace is complete", get[admin.Trace](one, "/trace", "correlation_id", "mine").Complete, false)
}

func pagesAreASingleNodes(t *testing.T, ns nodes, alone *broker) {
	type row struct {
		Group, Name, Address string
		Pending, Messages    int64
	}
	for path, sorts := range map[string][]string{
		"/queues": {"", "-name", "group", "-pending"}, "/disk": {"messages"}, "/topics": {""}, "/subscribers": {"-group"}, "/groups": {"-name"},
	} {
		for _, sort := range sorts {
			for i, offset := range []string{"0", "1", "2", "5", "10", "99"} {
				pairs := []string{"sort", sort, "offset", offset, "limit", "4"}
				same(t, query(path, pairs...), fmt.Sprint(get[admin.List[row]](ns[i%3], path, pairs...)), fmt.Sprint(get[admin.List[row]](alone, path, pairs...)))
			}
		}
	}
	for _, n := range ns {
		pairs := []string{"group", "a", "offset", "1", "search", "q"}
		same(t, "one group's", fmt.Sprint(get[admin.List[row]](n, "/queues", pairs...)), fmt.Sprint(get[admin.List[row]](alone, "/queues", pairs...)))
		same(t, "pending", get[admin.Overview](n, "/overview").Totals.Pending, get[admin.Overview](alone, "/overview").Totals.Pending)
		n.expect(http.StatusBadRequest, "GET /api/v1/clients?state=asleep&group=a", "")
		n.expect(http.StatusNotFound, "GET /api/v1/queues?group=none", "")
	}
}

func summariesAreMerged(t *testing.T, ns nodes) {
	var overview admin.Overview
	brokertest.Eventually(t, "no node is catching up", func() bool {
		overview = get[admin.Overview](ns[1], "/overview")
		return !slices.ContainsFunc(overview.Alarms, func(a *admin.Alarm) bool { return a.Kind == "node-behind" })
	})
	same(t, fmt.Sprint("the overview, with ", overview.Alarms), fmt.Sprint(overview.Groups, overview.Totals.Queues, overview.AlarmCount, *overview.Cluster), "3 12 12 {n1 3 3}")
	contains(t, overview.Alarms[0].Text, "holds 3 messages")
	same(t, "on the disk", get[admin.Disk](ns[2], "/disk").LiveBytes, overview.Totals.LiveBytes)
	brokertest.Eventually(t, "the history has all groups", func() bool {
		points := get[admin.History](ns[0], "/history").Items
		return len(points) > 0 && points[len(points)-1].Pending == overview.Totals.Pending
	})
	trace := get[admin.Trace](ns[0], "/trace", "correlation_id", " mine")
	same(t, "the trace", fmt.Sprint(len(trace.Items), trace.Complete), fmt.Sprint(overview.Totals.Pending, true))
	same(t, "the latest first", slices.IsSortedFunc(trace.Items, actors.CompareStories), true)
	trace = get[admin.Trace](ns[0], "/trace", "correlation_id", "mine", "limit", "2")
	same(t, "a short trace", fmt.Sprint(len(trace.Items), trace.Complete), "2 false")
}

func theTreeIsWhole(t *testing.T, ns nodes) {
	children := func(n *broker, pairs ...string) string {
		top := get[supervisor.Node](n, "/actors", pairs...)
		text := fmt.Sprint(top.ChildCount)
		for _, child := range top.Children {
			text += fmt.Sprint(" ", child.Path, min(len(child.Children), 1))
		}
		return text
	}
	for _, n := range ns {
		same(t, "the root", children(n), "2 /groups1 /nodes1")
		same(t, "a page of groups", children(n, "path", "/groups", "offset", "1", "limit", "1", "depth", "1"), "3 /groups/b0")
		same(t, "a search", children(n, "path", "/groups", "search", "/groups/a"), "1 /groups/a1")
		same(t, "a node", children(n, "path", "/nodes/n1", "depth", "1"), "1 /nodes/n1/connections0")
		same(t, "below it", get[supervisor.Node](n, "/actors", "path", "/nodes/n1/connections").Path, "/nodes/n1/connections")
		same(t, "a group's own", get[supervisor.Node](n.as("ann"), "/actors").Path, "/groups/a")
		n.as("ann").expect(http.StatusNotFound, "GET /api/v1/actors?path=/nodes/n1", "")
		n.expect(http.StatusNotFound, "GET /api/v1/actors?path=/nodes/n7", "")
	}
	_, one, _ := ns.around("b")
	one.expect(http.StatusOK, "POST /debug/actors/crash?path=/groups/b/queues/q0", "")
}

func monitoringFindsTheLeader(t *testing.T, ns nodes) {
	leader, one, _ := ns.around("default")
	want := leader.backlog("q1").Figures
	same(t, "in XML", one.inXML("queue", "q1"), want)
	same(t, "in Jolokia", one.inJolokia("Queue", "q1"), want)
	same(t, "in the leader's metrics", leader.metered("queue", "q1"), want)
	same(t, "a group's series on another node", strings.Contains(one.expect(http.StatusOK, "GET /metrics?group=default", ""), `group="`), false)
	const read = `{"type": "read", "mbean": "org.apache.activemq:type=Broker,brokerName=%s", "attribute": "TotalMessageCount"}`
	for i, answer := range decoded[[]struct{ Value int64 }](one.expect(http.StatusOK, "POST /api/jolokia", fmt.Sprintf("["+read+","+read+"]", "a", "b"))) {
		same(t, "a read among several", answer.Value, get[admin.Overview](one, "/overview", "group", "ab"[i:i+1]).Totals.Pending)
	}
	served := leader.expect(http.StatusOK, "GET /metrics", "")
	for _, name := range metricsInFiles(t) {
		if !strings.HasPrefix(name, "actormq_bridge_") { // it has none
			contains(t, served, "# TYPE "+name+" ")
		}
	}
}

func identityIsPassedOn(t *testing.T, ns nodes) {
	_, one, _ := ns.around("a")
	ann := one.as("ann")
	same(t, "a bound operator's queues", get[admin.List[actors.BacklogInfo]](ann, "/queues").Total, 4)
	same(t, "and its disk", get[admin.Overview](ann, "/overview").Store, nil)
	ann.expect(http.StatusNotFound, "GET /api/v1/backlog?group=b&address=q0", "")
	status := get[cluster.Status](ann, "/cluster")
	same(t, "and its cluster", fmt.Sprintf("%d %s %q %d", len(status.Shards), status.Shards[0].Groups, status.Nodes[0].Address, status.Shards[0].Commit), `1 [a] "" 0`)
	one.as("watcher").expect(http.StatusForbidden, "POST /api/v1/queues?group=a", `{"name": "new"}`)
	ann.act("purge", "q4", "")
	contains(t, ann.expect(http.StatusOK, "GET /api/v1/trace?destination=q4", ""), "operator ann")

	posing := must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+one.address(config.HTTP)+"/api/v1/queues", nil))
	posing.Header.Set("ActorMQ-Origin", url.QueryEscape(`{"operator": {"name": "root", "role": "admin"}}`))
	response, err := http.DefaultClient.Do(posing)
	same(t, "the request", err, nil)
	defer response.Body.Close()
	same(t, "one that poses as a node", response.StatusCode, http.StatusUnauthorized)
	one.expect(http.StatusNotFound, "POST /parts/queues", "{}")
}

func anyNodeChangesTheDirectory(_ *testing.T, ns nodes) {
	for i, n := range ns {
		next, group := ns[(i+1)%3], fmt.Sprint("made", i)
		n.expect(http.StatusCreated, "POST /api/v1/groups", fmt.Sprintf(`{"name": %q}`, group))
		next.sendIn(group, "q", "at once")
		next.expect(http.StatusCreated, "POST /api/v1/groups/"+group+"/users", `{"name": "u"}`)
		n.expect(http.StatusOK, "GET /api/v1/groups/"+group+"/users/u", "")
		n.expect(http.StatusConflict, "POST /api/v1/groups/"+group+"/users", `{"name": "u"}`)
		n.expect(http.StatusNoContent, "DELETE /api/v1/groups/"+group, "")
		next.expect(http.StatusNotFound, "GET /api/v1/queues?group="+group, "")
	}
}

func streamsPassThrough(t *testing.T, ns nodes) {
	_, one, another := ns.around("default")
	response := one.open(t.Context(), "POST /api/v1/receivers", `{"from": "large"}`)
	defer response.Body.Close()
	var first, second admin.Received
	lines, large := json.NewDecoder(response.Body), strings.Repeat("large", 300_000)
	same(t, "the first line", lines.Decode(&first), nil)
	client := get[admin.List[actors.ClientInfo]](another, "/clients", "state", "online").Items[0]
	same(t, "the receiver", client.User+" "+client.Transport, "root tcp")
	another.send(to("large"), large)
	same(t, "the second line", lines.Decode(&second), nil)
	same(t, "the body came whole", second.Message.Text == large, true)
	another.expect(http.StatusNoContent, fmt.Sprintf("POST /api/v1/receivers/%s/ack?tag=%d", first.Receiver, second.Tag), "")
	same(t, "pending", one.backlog("large").Pending, 0)
	one.expect(http.StatusRequestEntityTooLarge, "POST /api/v1/queues", large)

	backup := one.open(t.Context(), "GET /api/v1/backup", "")
	defer backup.Body.Close()
	same(t, "a backup holds records", must(datadir.CheckBackup(backup.Body)).Records > 0, true)
}

func differingFilesRaiseAnAlarm(t *testing.T, ns nodes) {
	differences := func() (texts []string) {
		for _, alarm := range get[admin.Overview](ns[0], "/overview").Alarms {
			if alarm.Kind == "nodes-differ" || alarm.Kind == "stale-peers" {
				texts = append(texts, alarm.Text)
			}
		}
		return texts
	}
	other := *ns[2].config
	other.Groups, other.Admins = maps.Clone(other.Groups), maps.Clone(other.Admins)
	other.Groups["b"] = config.Declared{Users: map[string]config.User{"u": {}}}
	other.Admins["ann"] = config.Admin{Secret: config.Secret{Password: "another"}, Group: "a"}
	must(ns[2].Reload(&other))
	same(t, "the alarms", strings.Join(differences(), " "), "The nodes disagree on the admins: set one way on n0 and n1, another way on n2. "+
		"The nodes disagree on the users of group b: set not at all on n0 and n1, one way on n2.")
	other = *ns[2].config
	other.Cluster.Peers = maps.Clone(other.Cluster.Peers)
	other.Cluster.Peers["n1"] = "127.0.0.1:1"
	same(t, "what needs a restart, with an address that is new to the cluster", strings.Join(must(ns[2].Reload(&other)), " "), "cluster")
	delete(other.Cluster.Peers, "n1")
	same(t, "what needs a restart, with no new address", strings.Join(must(ns[2].Reload(&other)), " "), "")
	contains(t, ns[0].awaitAlarm("stale-peers", "On n2, ").Cure, "Set cluster.peers to n0=", ",n1="+ns[1].config.Cluster.ListenAddress(), " on n2.")
	must(ns[2].Reload(ns[2].config))
	same(t, "once they agree", len(differences()), 0)
}
