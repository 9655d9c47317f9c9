package mosquitto

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"actormq/internal/server/migrate"
)

// option is one line. A nil one stands for a line that is absent: it has the usual value, and takes no verdict.
type option struct {
	migrate.Place
	name, value string
	known
}

// section holds the options of the broker, of one listener or of one bridge, by their usual names.
type section map[string][]*option

// get returns the line that counts, which is the last.
func (s section) get(name string) *option {
	if all := s[name]; all != nil {
		return all[len(all)-1]
	}
	return nil
}

// words leaves out a comment at the end of the line.
func (o *option) words() []string {
	if o == nil {
		return nil
	}
	words := strings.Fields(o.value)
	if i := slices.IndexFunc(words[min(1, len(words)):], func(word string) bool { return word[0] == '#' }); i >= 0 {
		return words[:i+1]
	}
	return words
}

func (o *option) word() string {
	if words := o.words(); len(words) > 0 {
		return words[0]
	}
	return ""
}

func (o *option) text(usual string) string {
	if o == nil {
		return usual
	}
	return o.value
}

func (o *option) isOneOf(words ...string) bool { return slices.Contains(words, o.word()) }

func (o *option) flag(usual bool) bool {
	if o == nil {
		return usual
	}
	return o.isOneOf("true", "1")
}

// number gives 0 for a negative one, since both mean that there is no limit.
func (o *option) number(usual int) int {
	if o == nil {
		return usual
	}
	n, _ := strconv.Atoi(o.word()) // it was checked when it was read
	return max(n, 0)
}

func (o *option) judge(verdict migrate.Verdict, format string, values ...any) {
	if o != nil {
		o.verdict, o.detail = verdict, fmt.Sprintf(format, values...)
	}
}

func (o *option) carried(format string, values ...any) { o.judge(migrate.Carried, format, values...) }

func (o *option) notNeeded(format string, values ...any) {
	o.judge(migrate.NotNeeded, format, values...)
}

func (o *option) notCarried(format string, values ...any) {
	o.judge(migrate.NotCarried, format, values...)
}

// voidAll gives the lines of a section that would have been carried the reason why they are not.
func (s section) voidAll(why string) {
	for _, all := range s {
		for _, o := range all {
			if o.verdict == migrate.Carried {
				o.notCarried("%s", why)
			}
		}
	}
}

var optionName = regexp.MustCompile(`^[a-z][a-z0-9.]*(_[a-z0-9.]+)+$`)

// subject shows no value that may be a secret, nor a stray line, which may be the rest of one.
func (o *option) subject() string {
	switch {
	case o.kind == unknown && !optionName.MatchString(o.name):
		return "a line that begins with no option"
	case o.kind == unknown || o.kind == secret:
		return o.name
	}
	return fmt.Sprintf("%s %.200s", o.name, o.value)
}
