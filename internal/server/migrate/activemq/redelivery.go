package activemq

import (
	"regexp"
	"strings"
	"time"

	"actormq/internal/base/message"
	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
)

// redelivery is the plugin that sends a rejected message again.
type redelivery struct {
	destinationMap[retries]
	// These say whether a message is dead-lettered when its retries are used up, and when no entry covers it.
	keepExhausted, keepUncovered bool
}

// retries is an entry of its map.
type retries struct {
	count                  int // negative for no limit
	first, delay, maxDelay config.Duration
	multiplier             float64
}

func (c *converter) convertRedelivery(plugin *element) {
	plugin.carried("as the policies' retry_on_reject")
	r := &redelivery{
		keepExhausted: plugin.attr("sendToDlqIfMaxRetriesExceeded").as("on_rejected").flag(true),
		keepUncovered: plugin.attr("fallbackToDeadLetter").as("on_rejected").flag(true),
	}
	for _, policyMap := range c.beansOf(plugin, "redeliveryPolicyMap", "redeliveryPolicyMap") {
		readMap(c, &r.destinationMap, policyMap, "redeliveryPolicyEntries", "redeliveryPolicy", readRetries)
	}
	c.policies.redelivery, c.policies.discardsFirst = r, false
}

func readRetries(e *element, _ message.DestinationKind) retries {
	const least = config.Duration(time.Millisecond) // zero would mean the default
	count := e.attr("maximumRedeliveries").as("max_retries").number(6)
	first := max(e.attr("initialRedeliveryDelay").as("the first retry's delay").millis(1000), least)
	delay := max(e.attr("redeliveryDelay").as("retry_delay").millis(1000), least)
	multiplier := e.attr("backOffMultiplier").as("retry_multiplier").factor(5)
	ceiling := e.attr("maximumRedeliveryDelay").as("retry_max_delay").millis(-1)
	if !e.attr("useExponentialBackOff").as("retry_multiplier").flag(false) || !(multiplier > 1) {
		return retries{count: count, first: first, delay: delay, multiplier: 1}
	}
	// Each wait is then a multiple of the one before, and redeliveryDelay only keeps the ceiling from being lower.
	if ceiling == 0 {
		ceiling = forever
	}
	if ceiling = max(ceiling, delay); ceiling < first {
		return retries{count: count, first: first, delay: ceiling, multiplier: 1}
	}
	return retries{count: count, first: first, delay: first, maxDelay: ceiling, multiplier: min(multiplier, 1e6)}
}

func (r *redelivery) apply(p *config.Policy, names message.Destination) {
	entry, covered := r.choose(names)
	if covered && !r.keepExhausted || !covered && !r.keepUncovered {
		p.OnRejected = config.DropIt
	}
	if entry.count == 0 {
		return
	}
	p.RetryOnReject, p.MaxRetries = true, max(entry.count, 0)
	p.RetryDelay, p.RetryMaxDelay, p.RetryMultiplier = entry.delay, entry.maxDelay, entry.multiplier
	if entry.first != entry.delay {
		p.RetryFirstDelay = entry.first
	}
}

// plainExpression matches the regular expressions that stand for one name, or for all that is under one.
var plainExpression = regexp.MustCompile(`^((?:[\w-]+\\?\.)*[\w-]+)(\\\.\.\*)?$`)

// convertDiscarding reads the plugin that drops dead letters.
func (c *converter) convertDiscarding(plugin *element) {
	plugin.carried("as the policies' on_expired and on_rejected")
	c.policies.discardsFirst = true // the last plugin is the first to see a message
	only := plugin.attr("dropOnly").as("policies")
	if all := plugin.attr("dropAll").as("policies"); all.flag(!all.given()) {
		only.notNeeded("dropAll is on")
		c.policies.discarded = everything
		return
	}
	expressions, _ := only.text("")
	for expression := range strings.FieldsSeq(expressions) {
		parts := plainExpression.FindStringSubmatch(expression)
		if parts == nil {
			c.Report.Add(only.Place, migrate.NotCarried, "dropOnly "+expression, "policies take no regular expressions, so these dead letters are kept")
			continue
		}
		name := strings.ReplaceAll(parts[1], `\`, "")
		if parts[2] != "" {
			name += ".*.>"
		}
		c.policies.discarded = append(c.policies.discarded, message.QueueNamed(name), message.TopicNamed(name))
	}
}
