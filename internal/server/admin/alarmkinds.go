package admin

import "net/url"

// alarmKind is what all alarms of one kind have in common. An alarm cannot be raised without one.
type alarmKind struct {
	name string
	// The cure, and the console's page where it is at hand. They serve an alarm that brings none of its own.
	cure string
	page func(*Alarm) string
}

// alarmKinds lists them all. A test holds openapi.yaml, the manual and the console's pages to it.
var alarmKinds []*alarmKind

func newAlarmKind(name string, page func(*Alarm) string, cure string) *alarmKind {
	kind := &alarmKind{name, cure, page}
	alarmKinds = append(alarmKinds, kind)
	return kind
}

const cureForDisk = "Consume or purge the largest holders, free space on the volume, or raise disk.max."

var (
	diskAlarm      = newAlarmKind("disk", toDisk, cureForDisk)
	damageAlarm    = newAlarmKind("damage", toDisk, "Stop the broker and run `broker store verify`. Then repair the folder, or restore a backup.")
	groupDownAlarm = newAlarmKind("group-down", toGroups, "Remove the cause, and the group starts by itself. For damage, stop the broker and run `broker store verify`.")
	quotaAlarm     = newAlarmKind("quota", toSettings("quotas"), "Raise the quota, or use less of it.")
	heldAlarm      = newAlarmKind("producers-held", toSettings("quotas"), "Make room, or raise the limit.")
	overdueAlarm   = newAlarmKind("scheduled-held", toScheduled, "Make room, raise the limit, or cancel the messages.")
	bridgeAlarm    = newAlarmKind("bridge-down", toSettings("bridges"), "Check that the other side is up, and the bridge's address and login. It keeps trying.")

	pausedAlarm      = newAlarmKind("paused", toBacklog, "Resume it.")
	deadLettersAlarm = newAlarmKind("dead-letters", toBacklog, "Read why they failed, and then retry, move or delete them.")
	stuckAlarm       = newAlarmKind("stuck-consumer", toBacklog, "Disconnect the consumer that holds them, and they are delivered again.")
	growingAlarm     = newAlarmKind("backlog-growing", toBacklog, "Add consumers or slow the producers. A policy can bound it.")
	noConsumerAlarm  = newAlarmKind("no-consumer", toBacklog, "Start its consumer. If none will come back, move its messages or delete it.")

	slowAlarm     = newAlarmKind("slow-client", toClient, "Have it subscribe to less or read faster, or raise slow_subscriber_buffer.")
	flappingAlarm = newAlarmKind("flapping-client", toClient, "Look at the reason for its last disconnect, and at its keep-alive and its network.")

	nodeDownAlarm        = newAlarmKind("node-down", toCluster, "Start it or mend its network. If it is gone for good, remove it and add another.")
	noMajorityAlarm      = newAlarmKind("no-majority", toCluster, "Start the nodes that are down, or mend the network to them.")
	shardNoMajorityAlarm = newAlarmKind("shard-no-majority", toCluster, "Start what is down. If it is gone for good, see `broker cluster recover`.")
	nodeBehindAlarm      = newAlarmKind("node-behind", toCluster, "Check its disk and its network.")
	electionsAlarm       = newAlarmKind("elections", toCluster, "Look for a node that crashes, stalls or loses its network, and drain it.")
	fewNodesAlarm        = newAlarmKind("few-nodes", toCluster, "Bring it to three with `broker cluster add`.")
	mixedVersionsAlarm   = newAlarmKind("mixed-versions", toCluster, "Finish the upgrade, one node at a time.")
	stalePeersAlarm      = newAlarmKind("stale-peers", toCluster, "Set cluster.peers to the members.")
	nodesDifferAlarm     = newAlarmKind("nodes-differ", toCluster, "Set it alike on every node, and run `broker reload`, or restart them if it cannot be reloaded.")
)

// consolePage returns the address of a page of the console. It takes names and values in turn.
func consolePage(name string, params ...string) string {
	values := url.Values{}
	for i := 0; i < len(params); i += 2 {
		values.Set(params[i], params[i+1])
	}
	if len(values) == 0 {
		return "#/" + name
	}
	return "#/" + name + "?" + values.Encode()
}

func toDisk(*Alarm) string        { return consolePage("disk") }
func toCluster(*Alarm) string     { return consolePage("cluster") }
func toGroups(a *Alarm) string    { return consolePage("groups", "search", a.Group) }
func toScheduled(a *Alarm) string { return consolePage("scheduled", "in", a.Group) }
func toClient(a *Alarm) string    { return consolePage("client", "in", a.Group, "name", a.Client) }
func toBacklog(a *Alarm) string   { return consolePage("browse", "in", a.Group, "address", a.Address) }

func toSettings(part string) func(*Alarm) string {
	return func(a *Alarm) string { return consolePage("group", "name", a.Group, "show", part) }
}
