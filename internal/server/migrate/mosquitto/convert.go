// Package mosquitto converts a mosquitto.conf, as Mosquitto 2.0 reads it.
//
// The lines are sorted into the sections that they apply to. Each part of the converter takes the options that it
// knows, and leaves a verdict on them. Those that need no thought get theirs from the table in known.go.
package mosquitto

import (
	"os"
	"path/filepath"

	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
)

// Options are what the files do not say.
type Options struct {
	// Hostname is that of Mosquitto's machine, which is part of a bridge's client id.
	Hostname string
}

type converter struct {
	migrate.Conversion
	Options
	folder string // of mosquitto.conf

	lines  []*option
	global section
	// listeners begins with the default one, whose options stand before any "listener" line.
	listeners   []*listener
	connections []section
}

// Convert reads a mosquitto.conf and the folders that it includes. It fails where Mosquitto would not start on them.
func Convert(file string, options Options) (*migrate.Conversion, error) {
	c := &converter{Options: options, folder: filepath.Dir(file), global: section{}, listeners: []*listener{{section: section{}}}}
	c.Comments = map[string]string{}
	if err := c.load(file); err != nil {
		return nil, err
	}
	c.convertProcess()
	c.convertLimits()
	c.convertBridges()
	c.convertSecurity(c.convertListeners())
	for _, o := range c.lines {
		c.Report.Add(o.Place, o.verdict, o.subject(), o.detail)
	}
	return &c.Conversion, nil
}

// path makes a file's name absolute. Mosquitto looks from where it is started, which is often beside its configuration.
func (c *converter) path(o *option) string {
	if o == nil {
		return ""
	}
	path := o.value
	if _, err := os.Stat(path); err != nil && !filepath.IsAbs(path) {
		path = filepath.Join(c.folder, path)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

var logLevels = []struct {
	level config.LogLevel
	types []string
}{{"debug", []string{"all", "debug"}}, {"info", []string{"information", "notice", "subscribe", "unsubscribe"}}, {"warn", []string{"warning"}}}

// convertProcess is about where the broker keeps its data, and what it logs.
func (c *converter) convertProcess() {
	if o := c.global.get("persistence"); o.flag(false) {
		o.carried("messages and sessions are always on disk")
	} else {
		o.notCarried("sessions, their messages and retained messages are always on disk, and outlast a restart")
	}
	if o := c.global.get("persistence_location"); o != nil {
		c.Config.Data = filepath.Join(c.path(o), "actormq")
		o.carried("as data: %s. It starts empty: mosquitto.db is not read", c.Config.Data)
	}
	for _, o := range c.global["log_dest"] {
		if o.word() == "stderr" || o.word() == "stdout" {
			o.carried("the log goes to standard error")
		}
	}
	if types := c.global["log_type"]; types != nil {
		c.Config.LogLevel = levelOf(types)
		for _, o := range types {
			o.carried("as log_level: %s", c.Config.LogLevel)
		}
	}
}

func levelOf(types []*option) config.LogLevel {
	for _, l := range logLevels {
		for _, o := range types {
			if o.isOneOf(l.types...) {
				return l.level
			}
		}
	}
	return "error"
}
