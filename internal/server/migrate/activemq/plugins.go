package activemq

import (
	"cmp"
	"slices"
)

func (c *converter) convertPlugins() {
	for _, plugin := range c.beans(c.broker, "plugins") {
		switch plugin.name {
		case "simpleAuthenticationPlugin", "jaasAuthenticationPlugin", "jaasCertificateAuthenticationPlugin", "jaasDualAuthenticationPlugin":
			c.security.authenticators = append(c.security.authenticators, plugin)
		case "authorizationPlugin":
			c.security.authorizers = append(c.security.authorizers, plugin)
		case "redeliveryPlugin":
			c.convertRedelivery(plugin)
		case "discardingDLQBrokerPlugin":
			c.convertDiscarding(plugin)
		case "timeStampingBrokerPlugin":
			c.convertTimeStamping(plugin)
		case "statisticsBrokerPlugin":
			plugin.carried("as statistics")
			c.Config.Statistics = true
		case "virtualSelectorCacheBrokerPlugin":
			plugin.carried("as remember_selectors, which has no need of a file")
			c.remembersSelectors = true
		default:
			if known, ok := knownPlugins[plugin.name]; ok {
				plugin.finding = known
			} else {
				c.unknownPlugin(plugin)
			}
		}
	}
	for _, guarded := range append(c.beansOf(c.broker, "transportConnectors", "transportConnector"), c.broker) {
		for _, policy := range c.beans(guarded, "messageAuthorizationPolicy") {
			c.unknownPlugin(policy)
		}
	}
}

func (c *converter) convertTimeStamping(plugin *element) {
	plugin.carried("as default_ttl and max_ttl. A message keeps its sender's timestamp")
	ceiling, futureOnly := plugin.attr("ttlCeiling").as("max_ttl"), plugin.attr("futureOnly")
	c.Config.MaxTTL = ceiling.millis(0)
	c.Config.DefaultTTL = min(plugin.attr("zeroExpirationOverride").as("default_ttl").millis(0), cmp.Or(c.Config.MaxTTL, forever))
	if futureOnly.carried(""); futureOnly.flag(false) {
		ceiling.notNeeded("with futureOnly, ActiveMQ shortens no message's life either")
		c.Config.MaxTTL = 0
	}
}

// unknownPlugin is for code that runs inside ActiveMQ, and may be what keeps someone out.
func (c *converter) unknownPlugin(e *element) {
	name := cmp.Or(e.class, e.peek("bean", "local").value, e.name)
	what := "ActorMQ runs no Java"
	if e.name == "ref" {
		what = "no file that was read defines this bean"
	}
	if slices.Contains(c.options.Harmless, name) || slices.Contains(c.options.Harmless, simpleName(name)) {
		e.notCarried("%s, so what it does is not done", what)
		return
	}
	c.suspend(e, what+", and it may have a part in security. If it has none, convert again with --harmless "+name)
}
