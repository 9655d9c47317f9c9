// Package activemq converts the configuration of ActiveMQ Classic, from 5.8 to 6.x.
//
// The files are read into a tree of elements. Each part of the converter takes what it knows from that tree, and
// leaves a finding there. The report is then made from the whole tree, so what no part has taken is in it too.
package activemq

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
)

// Options are what the files do not say.
type Options struct {
	// Properties are what ActiveMQ is given with -D. They win over those of any file.
	Properties map[string]string
	Getenv     func(string) string
	// Harmless names the plugins and unread files that have no part in security, by class, element or file name. Any other unknown one suspends the broker.
	Harmless []string
}

type converter struct {
	migrate.Conversion
	options      Options
	folder       string // of activemq.xml
	placeholders *placeholders

	files         []*element // their roots
	defined       []*element // the beans at their top
	byID          map[string]*element
	unreadImports []*element

	broker   *element
	policies policyMaps
	security security
	// forwardings are those that became routes.
	forwardings []forwarding
	// remembersSelectors is set by the plugin that keeps the selectors of virtual topics' consumers.
	remembersSelectors bool
}

// Convert reads an activemq.xml and the files that it names. It fails only if that file cannot be read or has no broker.
func Convert(file string, options Options) (*migrate.Conversion, error) {
	c := &converter{options: options, folder: filepath.Dir(file), byID: map[string]*element{}}
	c.Comments = map[string]string{}
	c.placeholders = newPlaceholders(c.folder, options)
	if err := c.load(file); err != nil {
		return nil, err
	}
	c.fillPlaceholders()
	if err := c.findBroker(file); err != nil {
		return nil, err
	}
	c.convertBroker()
	c.convertStorage()
	c.convertLimits()
	c.convertConnectors()
	c.convertConsole()
	c.convertPlugins()
	c.convertInterceptors()
	c.convertDestinations()
	c.convertPolicies()
	c.noteUnrouted()
	c.convertSecurity()
	for _, root := range c.files {
		c.account(root, nil)
	}
	return &c.Conversion, nil
}

func (c *converter) findBroker(file string) error {
	for _, e := range c.defined {
		if e.name == "broker" && c.broker == nil {
			c.broker = e
		} else if e.name == "broker" {
			e.notCarried("only the first broker is converted. Put this one in a file of its own, and convert that")
		}
	}
	if c.broker != nil {
		return nil
	}
	for e := range c.files[0].all() {
		if e.made && e.verdict == migrate.NotCarried {
			return fmt.Errorf("%s has no <broker>, unless it is in the %s on line %d: %s", file, e.name, e.Line, e.detail)
		} else if e.name == "core" {
			return fmt.Errorf("%s is a configuration of ActiveMQ Artemis; only ActiveMQ Classic's is read", file)
		}
	}
	return fmt.Errorf("%s has no <broker>; name ActiveMQ's conf/activemq.xml", file)
}

// unfitInName matches what ActiveMQ replaces in a broker's name, and the colon.
var unfitInName = regexp.MustCompile(`[^a-zA-Z0-9._-]`)

func (c *converter) convertBroker() {
	b := c.broker
	b.carried("")
	name := b.attr("brokerName").as("broker_name")
	written, _ := name.text("localhost")
	if fit := unfitInName.ReplaceAllString(strings.TrimSpace(written), "_"); len(fit) > 255 || strings.Contains(written, ":") {
		name.notCarried("a broker's name has at most 255 characters and no colon, so it has its usual one")
	} else if c.Config.BrokerName = config.BrokerName(fit); fit != written {
		name.carried("as broker_name: %s, since ActiveMQ replaces those characters too", fit)
	}
	c.Config.SetUserID = b.attr("populateJMSXUserID").as("set_user_id").flag(false)

	scheduler := b.attr("schedulerSupport")
	if scheduler.carried("the scheduler is always on"); !scheduler.flag(false) {
		const always = "the scheduler is always on, so a message with AMQ_SCHEDULED_DELAY or the like now waits for its time"
		if scheduler.notCarried(always); !scheduler.given() {
			b.carried(always)
		}
	}
}
