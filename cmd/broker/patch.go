package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"actormq/internal/server/config"
)

// patch is the JSON object that creates or changes a group or a user.
type patch map[string]json.RawMessage

func setKey[T any](p patch, key string, value T) {
	p[key], _ = json.Marshal(value) // text, switches and rules always encode
}

// setFlag sets the key of a flag's name, if the flag was given. The value "none" restores the default.
func (p patch) setFlag(flag *pflag.Flag) {
	if key := strings.ReplaceAll(flag.Name, "-", "_"); flag.Changed && flag.Value.String() == "none" {
		p[key] = nil
	} else if flag.Changed {
		setKey(p, key, flag.Value.String())
	}
}

var errNoChange = errors.New("say what to change; --help lists the flags")

// patchFlags are the flags that groups and users share.
type patchFlags struct {
	file        string
	allow, deny []string
	noRules     bool
}

func (f *patchFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.file, "file", "", "a YAML or JSON `file` of settings, with the configuration file's keys; flags win over it")
	flags.StringArrayVar(&f.allow, "allow", nil, "a `rule` such as read,write:queue://orders.>, all:mqtt://devices/%u/# or all:temporary; the rules given replace all earlier ones")
	flags.StringArrayVar(&f.deny, "deny", nil, "a `rule` that denies, written as for --allow")
	flags.BoolVar(&f.noRules, "no-rules", false, "remove the rules")
}

func readPatch[T config.Group | config.User](f *patchFlags) (patch, error) {
	p := patch{}
	if f.file != "" {
		object, err := config.ReadPatch[T](f.file)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(object, &p); err != nil {
			return nil, err
		}
	}
	var rules []config.Rule
	for i, text := range append(f.allow, f.deny...) {
		rule, err := parseRule(text)
		if err != nil {
			return nil, err
		}
		if i >= len(f.allow) {
			rule.Allow, rule.Deny = nil, rule.Allow
		}
		rules = append(rules, rule)
	}
	if rules != nil || f.noRules {
		setKey(p, "rules", rules)
	}
	return p, nil
}

// parseRule reads RIGHTS:KIND://PATTERN or RIGHTS:temporary. The broker checks the rights and the pattern.
func parseRule(text string) (rule config.Rule, err error) {
	rights, target, _ := strings.Cut(text, ":")
	kind, pattern, _ := strings.Cut(target, "://")
	field := map[string]*string{"queue": &rule.Queue, "topic": &rule.Topic, "mqtt": &rule.MQTT}[kind]
	switch {
	case target == "temporary":
		rule.Temporary = true
	case field == nil || pattern == "":
		return rule, fmt.Errorf("%q is not a rule; write RIGHTS:queue://PATTERN, with topic or mqtt in place of queue if need be, or RIGHTS:temporary", text)
	default:
		*field = pattern
	}
	for right := range strings.SplitSeq(rights, ",") {
		rule.Allow = append(rule.Allow, config.Right(right))
	}
	return rule, nil
}

func suspension(suspended bool) patch {
	p := patch{}
	setKey(p, "suspended", suspended)
	return p
}
