package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"actormq/internal/server/config"
)

// Diff says how two values differ, a line for each key of their JSON, as in "quota.max_disk: 1GB → 2GB". They must hold no secret.
func Diff[T any](prefix string, before, after T) []string {
	old, _ := json.Marshal(before) // settings always encode
	now, _ := json.Marshal(after)
	return diff(prefix, old, now)
}

// GroupDiff is Diff for a group's settings. Of their secrets, it says at most that one has changed.
func GroupDiff(before, after config.Group) []string {
	lines := Diff("", before.Redacted(), after.Redacted())
	keyOf := func(line string) string { return line[:strings.Index(line, ":")+1] }
	shown := map[string]bool{}
	for _, line := range lines {
		shown[keyOf(line)] = true
	}
	for _, line := range Diff("", before, after) {
		if key := keyOf(line); !shown[key] {
			shown[key], lines = true, append(lines, key+" a secret was changed")
		}
	}
	return lines
}

func diff(path string, old, now json.RawMessage) (lines []string) {
	if bytes.Equal(old, now) || isUnset(old) && isUnset(now) {
		return nil
	}
	if oldKeys, newKeys, ok := both[map[string]json.RawMessage](old, now); ok {
		all := map[string]json.RawMessage{}
		maps.Copy(all, oldKeys)
		maps.Copy(all, newKeys)
		for _, key := range slices.Sorted(maps.Keys(all)) {
			lines = append(lines, diff(strings.TrimPrefix(path+"."+key, "."), oldKeys[key], newKeys[key])...)
		}
		return lines
	}
	if oldItems, newItems, ok := both[[]json.RawMessage](old, now); ok {
		if lines = append(lacking(path+": removed ", oldItems, newItems), lacking(path+": added ", newItems, oldItems)...); lines == nil {
			return []string{path + ": reordered"}
		}
		return lines
	}
	return []string{fmt.Sprintf("%s: %s → %s", path, Show(old), Show(now))}
}

// both reads two values, either of which may be missing.
func both[T any](old, now json.RawMessage) (a, b T, ok bool) {
	ok = (old == nil || json.Unmarshal(old, &a) == nil) && (now == nil || json.Unmarshal(now, &b) == nil)
	return a, b, ok
}

// lacking lists the items that are not among the others.
func lacking(prefix string, items, others []json.RawMessage) (lines []string) {
	known := map[string]bool{}
	for _, other := range others {
		known[string(other)] = true
	}
	for _, item := range items {
		if !known[string(item)] {
			lines = append(lines, prefix+Show(item))
		}
	}
	return lines
}

func isUnset(value json.RawMessage) bool {
	return slices.Contains([]string{"", "null", "0", "false", `""`, `"0"`, "[]", "{}"}, string(value))
}

// Show writes a JSON value for people.
func Show(value json.RawMessage) string {
	var text string
	switch {
	case len(value) == 0 || string(value) == "null" || string(value) == `""`:
		return "unset"
	case json.Unmarshal(value, &text) == nil:
		return text
	}
	return strings.NewReplacer(`\u003e`, ">", `\u003c`, "<", `\u0026`, "&").Replace(string(value))
}
