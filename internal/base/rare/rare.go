// Package rare counts how often the broker takes branches that ordinary traffic does not reach.
// The simulator reports them, since a sweep says nothing of code that it never ran.
package rare

import "actormq/internal/base/host"

// Branch is one such place in the code.
type Branch uint8

// The branches.
const (
	FanOutInSteps Branch = iota
	FanOutResumed
	SendBlocked
	SendRefused
	SendRepeated
	RoutesStale
	OverflowBegun
	OverflowShed
	CopyDropped
	BurstTaken
	ReplayPaged
	ReplayResumed
	ReplayPassed
	ScheduleBlocked
	ScheduleRefused
	DeadLetterDiverted
	BranchReplayed
	BranchCutOff
	BranchBusy
	BranchLoaded
	WillOrphaned
	WillDelayed
	ClaimContested
	SessionExpired
	SharedAdopted
	SuccessorReattached
	MessagePoisoned
	DuplicateSuppressed
	GroupReloaded
	JournalTorn
	SendForwarded
	HoldTimedOut
	RejectionRetried
	NewestDropped

	// Only a cluster reaches the rest.
	Campaigned
	Deposed
	Transferred
	CatalogWarm
	EntriesReplaced
	RoundSplit
	RoundCutOff
	PullBegun
	PullPaged
	PullReplayed
	PullAbandoned
	PullSkipped
	PullFinished
	Doubted
	VoteWithheld
	ElectionForced
	DoubtGivenUp
	DamageFound
	LogDiscarded
	LearnerAdded
	LearnerPromoted
	SeedAdopted
	LoginWaited
	LoginRelayed
	RelayCut

	// Only an operator's change of a cluster reaches the rest.
	MemberRemoved
	Vacated
	Revived
	MoveBegun
	MoveRestarted
	GroupReleased
	count
)

var descriptions = [count]string{
	FanOutInSteps:       "a fan-out is written in steps",
	FanOutResumed:       "a load resumes a fan-out",
	SendBlocked:         "a send is blocked at a limit",
	SendRefused:         "a send is refused",
	SendRepeated:        "a resend is recognized and not stored",
	RoutesStale:         "a batch is routed again after a subscription changed",
	OverflowBegun:       "a plain subscriber's messages go to disk",
	OverflowShed:        "a plain subscriber's oldest messages make room",
	CopyDropped:         "a slow subscriber's copy is dropped",
	BurstTaken:          "messages at QoS 0 go as a burst",
	ReplayPaged:         "retained messages take more than a page",
	ReplayResumed:       "a subscriber resumes its retained messages",
	ReplayPassed:        "a live message overtakes a retained one",
	ScheduleBlocked:     "a scheduled message waits for room",
	ScheduleRefused:     "a scheduled message is refused when due",
	DeadLetterDiverted:  "a dead letter goes to the shared queue for want of room",
	BranchReplayed:      "an XA branch is replayed after its prepare",
	BranchCutOff:        "an XA branch cannot be replayed, and rolls back",
	BranchBusy:          "an XA step waits for the one before",
	BranchLoaded:        "a load finds a prepared XA branch",
	WillOrphaned:        "a load finds a will",
	WillDelayed:         "a delayed will falls due",
	ClaimContested:      "a login waits for its client id",
	SessionExpired:      "a session or a subscription expires",
	SharedAdopted:       "a shared message moves into a member's session",
	SuccessorReattached: "a restarted actor asks a consumer what it holds",
	MessagePoisoned:     "a message crashes its actor",
	DuplicateSuppressed: "a failover client hides a repeat",
	GroupReloaded:       "a group fails, and is loaded again",
	JournalTorn:         "a start finds a torn write",
	SendForwarded:       "a route makes a copy",
	HoldTimedOut:        "a blocked send is refused after its timeout",
	RejectionRetried:    "a rejected message is delivered again",
	NewestDropped:       "a full backlog drops a new message",

	Campaigned:      "a replica campaigns",
	Deposed:         "a leader's term ends",
	Transferred:     "a leader hands over",
	CatalogWarm:     "a new leader has its catalog ready",
	EntriesReplaced: "a follower's entries are replaced",
	RoundSplit:      "a round is split over entries",
	RoundCutOff:     "a split round is lost with its leader",
	PullBegun:       "a pull begins",
	PullPaged:       "a pull copies a page",
	PullReplayed:    "a pull replays a round",
	PullAbandoned:   "a pull is abandoned",
	PullSkipped:     "a pull finds no room",
	PullFinished:    "a pull finishes",
	Doubted:         "a replica starts in doubt",
	VoteWithheld:    "a replica in doubt withholds its vote",
	ElectionForced:  "a replica in doubt forces an election",
	DoubtGivenUp:    "a replica in doubt takes a new id",
	DamageFound:     "a replica finds damaged records",
	LogDiscarded:    "a replica discards a damaged log",
	LearnerAdded:    "a node rejoins as a learner",
	LearnerPromoted: "a learner becomes a voter",
	MemberRemoved:   "a former home leaves its shard",
	Vacated:         "a node deletes a shard that has left it",
	Revived:         "a shard is revived from one replica",
	MoveBegun:       "a shard begins to copy a group",
	MoveRestarted:   "the copy of a group falls behind",
	GroupReleased:   "a shard closes a group that is moving",
	SeedAdopted:     "a cluster forms from a single node's data",
	LoginWaited:     "a login waits for a leader",
	LoginRelayed:    "a login is relayed",
	RelayCut:        "a new leader cuts a relay",
}

func (b Branch) String() string { return descriptions[b] }

// OfCluster reports whether a single node cannot reach it.
func (b Branch) OfCluster() bool { return b >= Campaigned }

// OfChange reports whether a cluster whose layout stays the same cannot reach it.
func (b Branch) OfChange() bool { return b >= MemberRemoved }

// Counter is a host that counts the passes.
type Counter interface{ Reached(Branch) }

// Reach tells the host of one pass through the branch, if that counts them.
func (b Branch) Reach(on host.Host) {
	if counter, ok := on.(Counter); ok {
		counter.Reached(b)
	}
}

// Counts holds a number for each branch.
type Counts [count]int64
