package mosquitto

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
)

func (c *converter) load(file string) error {
	if err := c.read(file, true); err != nil {
		return err
	} else if c.lines != nil && !slices.ContainsFunc(c.lines, func(o *option) bool { return o.kind != unknown }) {
		return fmt.Errorf("%s is neither an activemq.xml nor a mosquitto.conf", file)
	}
	return nil
}

// position is what the next line applies to. Each file starts at the default listener, and in no bridge.
type position struct {
	listener   *listener
	connection section
}

func (c *converter) read(file string, isMain bool) error {
	lines, err := config.ReadLines(file)
	if err != nil {
		return err
	}
	at := position{listener: c.listeners[0]}
	for i, line := range lines {
		if line == "" {
			continue
		}
		o := &option{Place: migrate.Place{File: file, Line: i + 1}}
		o.name, o.value = config.CutWord(strings.TrimSpace(line))
		if err := c.add(o, &at); err != nil {
			return fmt.Errorf("%s: %s %w", o.Place, o.name, err)
		}
		if o.name == "include_dir" && !isMain {
			o.notNeeded("Mosquitto heeds it only in the main file")
		} else if o.name == "include_dir" {
			if err := c.include(o); err != nil {
				return err
			}
		}
	}
	return nil
}

// add puts a line into its section.
func (c *converter) add(o *option, at *position) error {
	name := usualName(o.name)
	o.known, c.lines = lookUp(name), append(c.lines, o)
	if err := o.check(); err != nil {
		return err
	} else if o.same != "" && o.flagOrWord() == o.same {
		o.notNeeded("that is so anyway")
	}
	switch name {
	case "listener":
		at.listener = &listener{section: section{}}
		c.listeners = append(c.listeners, at.listener)
	case "connection":
		at.connection = section{}
		c.connections = append(c.connections, at.connection)
	case "port", "bind_address":
		return c.listeners[0].add(name, o)
	case "per_listener_settings":
		if o.flag(false) && slices.ContainsFunc(c.lines, func(o *option) bool { return o.scope == ofSecurity }) {
			return errors.New("must come before the options of security")
		}
	}
	switch {
	case o.scope == ofBridge && at.connection == nil:
		return errors.New("must follow a connection line")
	case o.scope == ofBridge:
		return at.connection.add(name, o)
	case o.scope == ofListener || o.scope == ofSecurity && c.perListener():
		return at.listener.add(name, o)
	}
	return c.global.add(name, o)
}

func (c *converter) perListener() bool { return c.global.get("per_listener_settings").flag(false) }

func (s section) add(name string, o *option) error {
	if earlier := s.get(name); earlier != nil && !o.repeats {
		if o.kind == text || o.kind == secret {
			return fmt.Errorf("is also set at %s", earlier.Place)
		}
		earlier.notNeeded("the line at %s replaces it", o.Place)
	}
	s[name] = append(s[name], o)
	return nil
}

func (o *option) flagOrWord() string {
	if o.kind == boolean {
		return strconv.FormatBool(o.flag(false))
	}
	return o.word()
}

func (o *option) check() error {
	_, notANumber := strconv.Atoi(o.word())
	switch {
	case o.kind == unknown:
	case o.value == "":
		return errors.New("needs a value")
	case o.kind == boolean && !o.isOneOf("true", "false", "1", "0"):
		return fmt.Errorf("must be true or false, not %.40q", o.word())
	case o.kind == integer && notANumber != nil:
		return fmt.Errorf("must be a whole number, not %.40q", o.word())
	case o.choices != nil && !o.isOneOf(o.choices...):
		return fmt.Errorf("must be one of %s, not %.40q", strings.Join(o.choices, ", "), o.word())
	}
	return nil
}

// include fails on a folder that it cannot read, since the options of security may be there.
func (c *converter) include(o *option) error {
	folder := c.path(o)
	entries, err := os.ReadDir(folder)
	if err != nil {
		return fmt.Errorf("%s: include_dir: %w", o.Place, err)
	}
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !strings.HasSuffix(e.Name(), ".conf") || e.Name() == ".conf" })
	slices.SortFunc(entries, func(a, b os.DirEntry) int { // letter by letter, with A before a before B
		return slices.CompareFunc([]rune(a.Name()), []rune(b.Name()), func(a, b rune) int {
			return cmp.Or(cmp.Compare(unicode.ToUpper(a), unicode.ToUpper(b)), cmp.Compare(a, b))
		})
	})
	o.carried("the *.conf files there were read, %d in all", len(entries))
	for _, entry := range entries {
		if err := c.read(filepath.Join(folder, entry.Name()), false); err != nil {
			return err
		}
	}
	return nil
}
