package activemq

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"actormq/actors"
	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
)

// convertStorage puts the data beside ActiveMQ's. That folder stays as it is, for the import and for the way back.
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
		c.Config.Data = data + "-actormq"
		c.Comments["data"] = "This is beside ActiveMQ's folder, and may not be inside it. If that one is a volume of its own, choose another."
		directory.carried("as data: %s, beside ActiveMQ's folder", c.Config.Data)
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
			"before the cut-over, or have a bridge fetch its queues. If a standby shares it, a cluster takes that one's place")
		return ""
	}
	store := c.dataFolder(adapter.peek("directory"))
	from := cmp.Or(data, "DIR")
	if store != "" && !isWithin(store, from) {
		from = store
	}
	folders := []string{from}
	for e := range adapter.all() {
		switch own := c.dataFolder(e.peek("directory")); {
		case e.name == "locker":
			c.Report.Add(e.Place, migrate.NotCarried, "locker", "no standby can share the data folder. A cluster takes the place of one")
		case e.name == "kahaDB" && own != "" && !slices.ContainsFunc(folders, func(folder string) bool { return isWithin(own, folder) }):
			folders = append(folders, own)
		}
	}
	command := "broker migrate data " + strings.Join(folders, " ")
	if index := c.dataFolder(adapter.peek("indexDirectory")); index != "" {
		command += " --index " + index
	}
	if scheduler := c.dataFolder(c.broker.peek("schedulerDirectory", "schedulerDirectoryFile")); scheduler != "" {
		command += " --scheduler " + scheduler
	}
	adapter.notNeeded("ActorMQ has its own store, which confirms nothing before its sync. To bring the messages, run %s --config FILE", command)
	return store
}

func isWithin(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, folder+string(filepath.Separator))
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
