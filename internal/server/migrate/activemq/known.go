package activemq

import "actormq/internal/server/migrate"

// This file says what follows from leaving out the settings that have no key in ActorMQ.

func notNeeded(why string) finding      { return finding{true, migrate.NotNeeded, why} }
func notCarried(follows string) finding { return finding{true, migrate.NotCarried, follows} }

var (
	notUnderstood = notCarried("it is not known to the converter, so whatever it changes in ActiveMQ is left out")

	tuning     = notNeeded("it tunes ActiveMQ's own workings")
	otherKind  = notNeeded("it has no effect on this kind of destination")
	noNetworks = notNeeded("it matters only in a network of brokers")
	noJMX      = notNeeded("there is no JMX. The HTTP port has an API, metrics and Jolokia's reads")
	noTrace    = notCarried("messages are not traced there. Use broker watch, or log_level: debug")
)

// settings are attributes and properties that share a finding. NAME=VALUE gives a value that ActorMQ behaves like.
type settings struct {
	names string
	finding
}

const anyElement = ""

// knownSettings lists them by their element. Those under "uri" are a connector's options, by their last word.
var knownSettings = map[string][]settings{
	anyElement: {
		{"description alias annotation-config init-method destroy-method depends-on lazy-init scope singleton primary autowire default-lazy-init default-autowire " +
			"ignoreUnresolvablePlaceholders ignore-unresolvable ignoreResourceNotFound ignore-resource-not-found searchSystemEnvironment order constructor-arg encryptor",
			notNeeded("it is for Spring")},
		{"enableAudit maxProducersToAudit maxAuditDepth maxQueueAuditDepth", notNeeded("a resent message is always recognized")},
		{"percentUsageMinDelta pollingTime executor parent", tuning},
	},
	"broker": {
		{"start startAsync useShutdownHook useLoggingForShutdownErrors systemExitOnShutdown systemExitOnShutdownExitCode restartAllowed shutdownHooks " +
			"taskRunnerFactory persistenceTaskRunnerFactory taskRunnerPriority persistenceThreadPriority dedicatedTaskRunner ioExceptionHandler " +
			"tmpDataDirectory tempDataStore schedulerDirectory schedulerDirectoryFile jobSchedulerStore storeOpenWireVersion vmConnectorURI brokerId " +
			"producerSystemUsage consumerSystemUsage producerSystemUsagePortion consumerSystemUsagePortion splitSystemUsageForProducersConsumers " +
			"adjustUsageLimits schedulePeriodForDiskUsageCheck diskUsageCheckRegrowThreshold keepDurableSubsActive cacheTempDestinations " +
			"timeBeforePurgeTempDestinations monitorConnectionSplits enableStatistics enableMessageExpirationOnActiveDurableSubs", tuning},
		{"schedulePeriodForDestinationPurge maxPurgedDestinationsPerSweep offlineDurableSubscriberTaskSchedule", notNeeded("each destination and subscriber has its own deadline")},
		{"useJmx managementContext brokerObjectName populateUserNameInMBeans mbeanInvocationTimeout", noJMX},
		{"advisorySupport", notNeeded("advisories are sent while someone subscribes to them")},
		{"useAuthenticatedPrincipalForJMSXUserID", notNeeded("JMSXUserID is always the user that was checked")},
		{"sslContext", notNeeded("no connector uses it")},
		{"networkConnectorStartAsync useVirtualDestSubs useVirtualDestSubsOnCreation", noNetworks},
		{"networkConnectors networkConnectorURIs", notCarried("there are no networks of brokers, so no message passes to or from the others. Write bridges to them, or move their clients here")},
		{"jmsBridgeConnectors", notCarried("no message passes to or from the other broker. Write bridges if that is an ActiveMQ; otherwise run the JMS bridge as a program of its own")},
		{"proxyConnectors services", notCarried("ActorMQ runs no Java. Run it as a program of its own")},
		{"persistenceFactory", notCarried("messages are kept in the data folder, and broker migrate data reads only KahaDB")},
		{"persistent=true", notCarried("persistent messages are always stored, and outlast a restart")},
		{"deleteAllMessagesOnStartup=false", notCarried("messages outlast a restart. To start empty, delete the data folder")},
		{"rejectDurableConsumers=false", notCarried("durable subscriptions are accepted")},
		{"allowTempAutoCreationOnSend=false", notCarried("a send to a temporary destination that does not exist is refused")},
		{"useTempMirroredQueues=false", notCarried("temporary queues are not mirrored")},
		{"useLocalHostBrokerName=false", notCarried("the broker is not named after its host. Set broker_name")},
		{"anonymousProducerAdvisorySupport=false", notCarried("there is no advisory for a producer without a destination")},
		{"rollbackOnlyOnAsyncException=true", notCarried("a transaction in which a send has failed is always rolled back")},
		{"maxSchedulerRepeatAllowed=1000", notCarried("a message may repeat 1,000 times without a period, and any number of times with one")},
		{"masterConnectorURI shutdownOnMasterFailure=false shutdownOnSlaveFailure=false waitForSlave=false waitForSlaveTimeout passiveSlave=false",
			notCarried("there is no master and slave. A cluster takes the place of a standby")},
	},
	"transportConnector": {
		{"disableAsyncDispatch enableStatusMonitor taskRunnerFactory warnOnRemoteClose displayStackTrace", tuning},
		{"auditNetworkProducers", noNetworks},
		{"discoveryUri discoveryAgent", notCarried("the port is not announced, so clients need its address")},
		{"updateClusterClients=false rebalanceClusterClients=false updateClusterClientsOnRemove=false updateClusterFilter publishedAddressPolicy",
			notCarried("clients are not told of other brokers. List every node in their failover: URL")},
		{"allowLinkStealing", notCarried("an MQTT client always takes over its client id, and a JMS client never does")},
		{"maximumProducersAllowedPerConnection maximumConsumersAllowedPerConnection", notCarried("there is no such limit. quota.max_subscriptions bounds the consumers of all connections")},
	},
	"uri": {
		{"closeAsync soTimeout soWriteTimeout soLinger socketBufferSize ioBufferSize tcpNoDelay tcpNoDelayEnabled keepAlive useKeepAlive reuseAddress backlog " +
			"daemon trace useQueueForAccept connectionTimeout connectAttemptTimeout maxInactivityDurationInitalDelay cacheEnabled cacheSize tightEncodingEnabled " +
			"sizePrefixDisabled stackTraceEnabled threadName maxConnectionThreadPoolSize protocolDetectionTimeOut jmxPort trafficClass diffServ typeOfService " +
			"minmumWireFormatVersion maxFrameSizeEnabled", tuning},
		{"needClientAuth wantClientAuth", notNeeded("the port has no TLS")},
		{"maxFrameSize maxAmqpFrameSize maxDataLength maxTextMessageSize", notCarried("a message may have 100 MiB on every port")},
		{"enabledProtocols enabledCipherSuites", notCarried("TLS 1.2 and 1.3 are spoken, with Go's cipher suites")},
		{"verifyHostName=false", notCarried("a client's certificate is not compared with its address")},
		{"maxInactivityDuration=30000 useInactivityMonitor=true hbGracePeriodMultiplier defaultHeartBeat defaultKeepAlive idleTimeout maxIdleTime",
			notCarried("a connection is timed by what its client asks for, and in OpenWire by 30 s at most")},
		{"protocols", notCarried("the port serves all four protocols, with the same logins")},
		{"allowLinkStealing", notCarried("an MQTT client always takes over its client id, and a JMS client never does")},
		{"subscriptionStrategy=mqtt-default-subscriptions", notCarried("MQTT's topics keep their own names, without VirtualTopic. before them")},
		{"activeMQSubscriptionPrefetch producerCredit prefetch", tuning},
		{"publishDollarTopics=false", notCarried("clients cannot publish to $SYS")},
		{"transformer=jms", notCarried("an AMQP message is always converted for the clients of other protocols")},
	},
	"sslContext": {
		{"keyStorePassword keyStoreKeyPassword keyStoreType keyStoreAlgorithm trustStore trustStorePassword trustStoreType trustStoreAlgorithm " +
			"secureRandomAlgorithm protocol provider", notNeeded("the listeners read PEM files")},
	},
	"systemUsage": {
		{"tempUsage jobSchedulerUsage", notNeeded("all that waits on disk counts against quota.max_disk")},
		{"checkLimitsLogLevel", tuning},
	},
	"memoryUsage": {{"percentOfJvmHeap", notNeeded("a backlog waits on disk, and the broker keeps within the memory of its machine or container")}},
	"storeUsage":  {{"percentLimit total", notCarried("the store may fill the disk. Set quota.max_disk or disk.min_free")}},
	"policyEntry": {
		{"memoryLimit cursorMemoryHighWaterMark", notNeeded("it bounds only ActiveMQ's cache. A backlog waits on disk")},
		{"producerFlowControl", notNeeded("producers are held only when the disk or quota.max_disk is full")},
		{"pendingQueuePolicy pendingSubscriberPolicy pendingDurableSubscriberPolicy useCache optimizedDispatch lazyDispatch minimumMessageSize " +
			"blockedProducerWarningInterval reduceMemoryFootprint doOptimzeMessageStorage optimizeMessageStoreInFlightLimit queueBrowserPrefetch " +
			"useTopicSubscriptionInflightStats sendDuplicateFromStoreToDLQ messageGroupMapFactory messageGroupMapFactoryType usePrefetchExtension", tuning},
		{"maxPageSize maxBrowsePageSize maxExpirePageSize", notNeeded("selectors, browsers and expiry see the whole queue")},
		{"advancedMessageStatisticsEnabled advancedNetworkStatisticsEnabled", noJMX},
		{"expireMessagesPeriod", notNeeded("a message expires at its time")},
		{"persistJMSRedelivered", notNeeded("after a crash, what may have been delivered is marked as redelivered")},
		{"networkBridgeFilterFactory gcWithNetworkConsumers", noNetworks},
		{"queuePrefetch topicPrefetch durableTopicPrefetch allConsumersExclusiveByDefault alwaysRetroactive subscriptionRecoveryPolicy", otherKind},
		{"gcInactiveDestinations inactiveTimeoutBeforeGC inactiveTimoutBeforeGC", notNeeded("a topic that nobody uses takes up nothing")},
		{"pendingMessageLimitStrategy messageEvictionStrategy",
			notCarried("a slow subscriber's non-persistent messages are dropped by bytes, past slow_subscriber_buffer, and its persistent ones wait on disk")},
		{"slowConsumerStrategy", notCarried("a slow consumer is not disconnected, and keeps what it has prefetched")},
		{"dispatchPolicy strictOrderDispatch=false", notCarried("a queue's consumers take turns, by their priority, and each subscriber of a topic gets every message")},
		{"useConsumerPriority=true", notCarried("consumer.priority is always heeded")},
		{"timeBeforeDispatchStarts=0 consumersBeforeDispatchStarts=0", notCarried("delivery begins with the first consumer")},
		{"maxDestinations=-1", notCarried("there is no limit by name. quota.max_destinations bounds all destinations together")},
		{"storeUsageHighWaterMark=100", notCarried("these destinations may fill all of quota.max_disk. Bound them with max_bytes")},
		{"sendAdvisoryIfNoConsumers=false advisoryForSlowConsumers=false advisoryForFastProducers=false advisoryForDiscardingMessages=false " +
			"advisoryWhenFull=false advisoryForDelivery=false advisoryForConsumed=false advisoryForDispatched=false", notCarried("this advisory is not sent")},
		{"includeBodyForAdvisory=false", notCarried("an advisory does not hold the message's body")},
	},
	"individualDeadLetterStrategy": {
		{"queuePrefix queueSuffix topicPrefix topicSuffix useQueueForQueueMessages useQueueForTopicMessages", otherKind},
		{"destinationPerDurableSubscriber=false", notCarried("a topic's subscribers share one dead-letter queue")},
	},
	"redeliveryPolicy": {
		{"useCollisionAvoidance=false collisionAvoidancePercent", notCarried("the waits are exact, with no random part")},
		{"preDispatchCheck", notNeeded("only a client's redelivery policy reads it")},
	},
	"virtualTopic": {
		{"concurrentSend transactedSend", notNeeded("the copies are always written together")},
		{"local", noNetworks},
		{"dropOnResourceLimit=false", notCarried("if one queue is full, the send waits or is refused")},
		{"setOriginalDestination=true", notCarried("a copy always shows its topic as its original destination")},
	},
	"compositeQueue":             {{"concurrentSend copyMessage", notNeeded("the copies are always written together")}},
	"compositeTopic":             {{"concurrentSend copyMessage", notNeeded("the copies are always written together")}},
	"mirroredQueue":              {{"copyMessage", tuning}},
	"discardingDLQBrokerPlugin":  {{"reportInterval dropTemporaryQueues dropTemporaryTopics", tuning}},
	"timeStampingBrokerPlugin":   {{"processNetworkMessages", noNetworks}},
	"simpleAuthenticationPlugin": {{"anonymousUser anonymousGroup", notNeeded("a client without a login has no name")}},

	"jaasAuthenticationPlugin":            {{"discoverLoginConfig", tuning}},
	"jaasCertificateAuthenticationPlugin": {{"discoverLoginConfig", tuning}},
	"jaasDualAuthenticationPlugin":        {{"discoverLoginConfig", tuning}},
}

// knownPlugins are those of ActiveMQ's own that are not carried, and have no part in security.
var knownPlugins = map[string]finding{
	"runtimeConfigurationPlugin":       notNeeded("broker reload reads the configuration again"),
	"destinationsPlugin":               notNeeded("queues outlast a restart anyway"),
	"loggingBrokerPlugin":              noTrace,
	"accessLogPlugin":                  noTrace,
	"udpTraceBrokerPlugin":             noTrace,
	"multicastTraceBrokerPlugin":       noTrace,
	"traceBrokerPathPlugin":            notCarried("messages get no BrokerPath property"),
	"connectionDotFilePlugin":          notCarried("no DOT file is written. The console shows the connections"),
	"destinationDotFilePlugin":         notCarried("no DOT file is written. The console shows the destinations"),
	"forcePersistencyModeBrokerPlugin": notCarried("each message keeps the delivery mode that its sender gave it"),
	"destinationPathSeparatorPlugin":   notCarried(`the levels of a name are always parted by ".", so wildcards after another separator match nothing`),
}
