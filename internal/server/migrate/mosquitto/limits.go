package mosquitto

import (
	"math"
	"strconv"
	"time"

	"actormq/internal/base/message"
	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
)

// usualQueued is how many messages Mosquitto queues for a client, unless it is told otherwise.
const usualQueued = 1000

func (c *converter) convertLimits() {
	limits := &c.Config.Limits
	// bound returns an option's number, where 0 means no bound.
	bound := func(name, key string, usual, most int) int {
		o := c.global.get(name)
		switch n := o.number(usual); {
		case n == 0:
			o.notNeeded("it sets no limit")
		case n > most:
			o.notCarried("limits.%s can be %d at most, which holds without it", key, most)
		default:
			o.carried("as limits.%s", key)
			return n
		}
		return 0
	}
	limits.QueuedMessages = bound("max_queued_messages", "max_queued_messages", usualQueued, math.MaxInt)
	limits.QueuedBytes = config.Size(bound("max_queued_bytes", "max_queued_bytes", 0, math.MaxInt))
	switch o, kept := c.global.get("queue_qos0_messages"), limits.QueuedMessages == 0 && limits.QueuedBytes == 0; {
	case o.flag(false) == kept:
		o.notNeeded("ActorMQ does the same")
	case kept:
		o.notCarried("without a bound on it, a session that is away keeps QoS 0 messages, until a restart")
	default:
		o.notCarried("a session that is away keeps no QoS 0 messages while limits bound its backlog. To keep them, bound it by a policy instead")
	}
	limits.KeepAlive = seconds(bound("max_keepalive", "max_keep_alive", 0, math.MaxUint16))
	if limits.ReceiveMaximum = bound("max_inflight_messages", "receive_maximum", 0, math.MaxUint16); limits.ReceiveMaximum > 0 {
		c.global.get("max_inflight_messages").carried("as limits.receive_maximum, for what a client sends. It may be sent up to 1,024 at once, always in order")
	}
	for _, name := range []string{"message_size_limit", "max_packet_size"} {
		if size := config.Size(bound(name, "max_message_size", 0, message.MaxBytes)); size > 0 && (limits.MessageSize == 0 || size < limits.MessageSize) {
			limits.MessageSize = size
		}
	}
	if o := c.global.get("message_size_limit"); o != nil && o.verdict == migrate.Carried {
		o.detail += ". An MQTT 3 client that sends more is disconnected, where Mosquitto drops the message"
	}
	if c.global.get("max_queued_messages") == nil {
		c.Comments["limits"] = "max_queued_messages is Mosquitto's default. Remove it, and a session keeps all its messages."
	}
	if o := c.global.get("memory_limit"); o.number(0) == 0 {
		o.notNeeded("it sets no limit")
	} else if c.Config.Memory.Max = config.Size(o.number(0)); c.Config.Memory.Max < config.LeastMemory {
		c.Config.Memory.Max = config.LeastMemory
		o.notCarried("memory.max is %s, the least that the broker works with", config.LeastMemory)
	} else {
		o.carried("as memory.max")
	}
	c.convertExpiry(c.global.get("persistent_client_expiration"))
}

func seconds(n int) config.Duration { return config.Duration(time.Duration(n) * time.Second) }

const day = 24 * time.Hour

var expiryUnits = map[byte]time.Duration{'h': time.Hour, 'd': day, 'w': 7 * day, 'm': 30 * day, 'y': 365 * day}

func (c *converter) convertExpiry(o *option) {
	if o == nil {
		return
	}
	word := o.word()
	unit := expiryUnits[word[len(word)-1]]
	count, err := strconv.ParseInt(word[:len(word)-1], 10, 64)
	if err != nil || unit == 0 || count <= 0 || count > int64(math.MaxInt64/unit) {
		o.notCarried("it is not a time such as 14d, so sessions are kept for as long as their clients ask")
		return
	}
	c.Config.Policies = []config.Policy{{Subscriber: "*", AbandonAfter: config.Duration(time.Duration(count) * unit)}}
	o.carried("as abandon_after, in a policy for every subscriber")
}
