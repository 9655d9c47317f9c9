package sim

import "testing"

// Each test here is a bug that the simulator found. A seed would stop meeting it at the next
// change of timing, so each has a scenario that meets it in most seeds.

func TestAPowerCutRepeatsNothingToAQoS0Subscription(t *testing.T) {
	sweepFile(t, "qos0-subscription.yaml", 4)
}

func TestNoSuccessorOvertakesAHeldCommit(t *testing.T) { sweepFile(t, "held-commits.yaml", 2) }

func TestAReadThatOutlivesItsGroupIsNoCrash(t *testing.T) {
	sweepFile(t, "reads-beside-group-crashes.yaml", 3)
}

func TestAPowerCutDoesNotHideThatABranchHasConsumed(t *testing.T) {
	sweepFile(t, "xa-power-cuts.yaml", 10)
}

func TestALoadDoesNotBringBackADeletedQueue(t *testing.T) {
	sweepFile(t, "prepared-for-a-deleted-queue.yaml", 3)
}

func TestAVirtualTopicsCopiesCountInFull(t *testing.T) {
	sweepFile(t, "virtual-topics-at-a-quota.yaml", 3)
}

func TestARefusedSendIsNotConfirmedWhenItIsRepeated(t *testing.T) {
	sweepFile(t, "refused-and-resent.yaml", 3)
}

func TestAnAdoptedMessageKeepsItsFlag(t *testing.T) { sweepFile(t, "shared-at-two-levels.yaml", 3) }

func TestADroppedMessageTakesItsDeliveryCountWithIt(t *testing.T) {
	sweepFile(t, "dropped-while-delayed.yaml", 3)
}

func TestAFanOutInStepsCountsTheMessagesThatItHolds(t *testing.T) {
	sweepFile(t, "small-fan-outs-at-a-quota.yaml", 3)
}

func TestAPreparedBranchKeepsRoomForItsFanOutInSteps(t *testing.T) {
	sweepFile(t, "xa-fan-outs-at-a-quota.yaml", 3)
}

func TestAMembersOwnBacklogDoesNotStarveItsSharedSubscription(t *testing.T) {
	sweepFile(t, "shared-beside-a-backlog.yaml", 3)
}

func TestOverflowBlocksNoProducer(t *testing.T) { sweepFile(t, "overflow-beside-a-queue.yaml", 2) }

func TestNoPriorityOvertakesARetainedMessage(t *testing.T) {
	sweepFile(t, "retained-with-priorities.yaml", 3)
}

func TestAVirtualTopicsNonPersistentCopiesCountInFull(t *testing.T) {
	sweepFile(t, "volatile-copies-at-a-quota.yaml", 3)
}

func TestASharedQoS2MessageStillExpiresAfterACrash(t *testing.T) {
	sweepFile(t, "shared-expiry.yaml", 3)
}

func TestTheSchedulerReadsNoMoreThanTheMemoryQuotaHolds(t *testing.T) {
	sweepFile(t, "schedules-under-a-memory-quota.yaml", 3)
}

func TestARetainedMessageMayComeLateAsARetry(t *testing.T) {
	sweepFile(t, "retained-and-retried.yaml", 3)
}

func TestHeldCommitsLeaveMemoryForTheConsumerThatTheyWaitFor(t *testing.T) {
	sweepFile(t, "held-commits-at-a-memory-quota.yaml", 3)
}

func TestAPreparedBranchCountsTheTopicsThatItWillRetainFor(t *testing.T) {
	sweepFile(t, "xa-retained-at-a-quota.yaml", 3)
}

func TestOneFullDiskCostsAClusterNoPresenceEvent(t *testing.T) { sweepFile(t, "one-full-disk.yaml", 1) }

func TestAFanOutInStepsStoresNoQoS0MessagePastTheQuota(t *testing.T) {
	sweepFile(t, "wide-qos0-at-the-quota.yaml", 2)
}

func TestARepeatThatAFailoverClientHidesIsNotRetriedForEver(t *testing.T) {
	sweepFile(t, "hidden-repeats-and-retries.yaml", 4)
}
