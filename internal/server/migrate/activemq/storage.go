package activemq

import (
	"cmp"
	"path/filepath"
	"strings"

	"actormq/actors"
	"actormq/internal/server/config"
)

// convertStorage puts the data in a folder of its own inside ActiveMQ's: on the same volume, and apart from its files.
func (c *converter) convertStorage() {
	directory := c.broker.attr("dataDirectory", "dataDirectoryFile")
	data := c.dataFolder(directory)
	var store string
	for _, adapter := range c.beans(c.broker, "persistenceAdapter") {
		store = c.convertAdapter(adapter, data)
	}
	if !directory.given() && store != "" {
		data = filepath.Dir(store)
	}
	if data != "" {
		c.Config.Data = filepath.Join(data, "actormq")
		directory.carried("as data: %s, apart from ActiveMQ's own files", c.Config.Data)
	} else if directory.given() {
		directory.notCarried("%s. Until then the data is in ./data, or where --data says", cmp.Or(directory.unknown, "it is empty"))
	}
}

// dataFolder returns the whole path that an attribute names, or "".
func (c *converter) dataFolder(a *attribute) string {
	path, _ := a.text("")
	if path = strings.TrimPrefix(strings.TrimSpace(path), "file:"); path == "" {
		return ""
	} else if !filepath.IsAbs(path) {
		base, _ := c.placeholders.lookup("activemq.base")
		path = filepath.Join(base, path)
	}
	return absolute(path)
}

// convertAdapter returns the folder of a KahaDB, if it is known.
func (c *converter) convertAdapter(adapter *element, data string) string {
	if adapter.name != "kahaDB" && adapter.name != "mKahaDB" {
		adapter.notCarried("messages are kept in the data folder, and broker migrate data reads only KahaDB: let the consumers empty this store " +
			"before the cut-over. If a standby shares it, a cluster takes that one's place")
		return ""
	}
	store := c.dataFolder(adapter.peek("directory"))
	from := cmp.Or(data, "DIR")
	if store != "" && !strings.HasPrefix(store, from+string(filepath.Separator)) {
		from = store
	}
	adapter.notNeeded("ActorMQ has its own store, which confirms nothing before its sync. To bring the messages, run broker migrate data %s", from)
	return store
}

func (c *converter) convertLimits() {
	for _, usage := range c.beansOf(c.broker, "systemUsage", "systemUsage") {
		usage.carried("")
		if usage.attr("sendFailIfNoSpace").as("when_full").flag(false) {
			c.Config.WhenFull = config.Refuse
		}
		c.Config.HoldTimeout = usage.attr("sendFailIfNoSpaceAfterTimeout").as("hold_timeout").millis(0)
		for _, store := range c.beansOf(usage, "storeUsage", "storeUsage") {
			c.Config.Quota.Disk = store.attr("limit").as("quota.max_disk").size()
		}
		for _, memory := range c.beansOf(usage, "memoryUsage", "memoryUsage") {
			limit := memory.attr("limit").as("quota.max_memory")
			// In ActiveMQ it does not bound a transaction or a single message, as a low quota would.
			if size := limit.size(); size > actors.DefaultMemoryBytes {
				c.Config.Quota.Memory = size
			} else if size > 0 {
				limit.notNeeded("a backlog waits on disk, and quota.max_memory stays at its usual %s", config.Size(actors.DefaultMemoryBytes))
			}
		}
	}
}
