package admin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"actormq/internal/server/audit"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
)

// This file tells the audit log what came of a change.

// outcome says what a request has changed: the settings that differ, and the figures in its answer.
func (r *request) outcome(body object) (lines []string) {
	a := &r.audit
	if a.backlog != "" {
		lines = append(lines, a.backlog)
	}
	// Another request may have changed other keys meanwhile.
	ofThisRequest := func(lines []string) []string {
		return slices.DeleteFunc(lines, func(line string) bool { return body[line[:strings.IndexAny(line, ".:")]] == nil })
	}
	switch user := r.auditedUser(body); {
	case r.Pattern == createGroupRoute:
		if g, err := r.server.Directory.Group(body.text("name")); err == nil {
			return audit.GroupDiff(config.Group{}, g.State().Group)
		}
	case a.group != nil && user != "":
		if now := a.group.User(user); now != nil {
			return ofThisRequest(userDiff(a.user, now, body))
		}
	case a.group != nil && r.Method == http.MethodPatch && r.PathValue("group") != "":
		return ofThisRequest(audit.GroupDiff(a.state.Group, a.group.State().Group))
	}
	var answer map[string]json.RawMessage
	if json.Unmarshal(a.answer, &answer) != nil || answer["name"] != nil { // a description of a thing, and not of what was done
		return lines
	}
	for _, name := range slices.Sorted(maps.Keys(answer)) {
		var n int64
		if json.Unmarshal(answer[name], &n) == nil && name == "count" {
			lines = append(lines, fmt.Sprint("messages: ", n))
		} else if n != 0 {
			lines = append(lines, fmt.Sprint(name, ": ", n))
		}
	}
	return lines
}

func userDiff(before, after *directory.User, body object) (lines []string) {
	old, now := cmp.Or(before, new(directory.User)).User, after.User
	for _, key := range []string{"password", "password_hash"} {
		if body[key] != nil && now.Secret == (config.Secret{}) {
			lines = append(lines, key+": removed")
		} else if body[key] != nil {
			lines = append(lines, key+": set")
		}
	}
	old.Secret, now.Secret = config.Secret{}, config.Secret{}
	return append(lines, audit.Diff("", old, now)...)
}
