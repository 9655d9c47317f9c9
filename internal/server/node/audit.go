package node

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"actormq/internal/server/audit"
	"actormq/internal/server/auth/session"
	"actormq/internal/server/config"
)

// This file records what no request describes: the changes that a reload has made, and the sessions that have been revoked.

func (n *Node) openAudit() {
	n.audit = audit.Open(n.config.Data, n.config.Cluster.Node, n.log)
	n.Gate.Sessions.Revoked = func(s session.Session) {
		n.audit.Add(audit.Entry{
			ID:   "ended-" + s.ID[:16], // each node may notice
			Kind: audit.Session, Operator: s.Name, Role: s.Role, OperatorGroup: s.Group, Group: s.Group, GroupID: s.GroupID,
			Action: "Session revoked", Details: []string{s.Ended}, Result: audit.Done,
		})
	}
}

// recordReload adds an entry for the broker, and one for each group that has changed. The entry says who asked.
func (n *Node) recordReload(e audit.Entry, before, after *config.Config, err error) {
	e.Kind, e.Action, e.Result = audit.Change, "Reload the configuration", audit.Done
	if err != nil { // whose text may quote the file
		e.Result, e.Error = audit.Failed, "the configuration was not put in force; the node's log says why"
		n.audit.Add(e)
		return
	}
	whole := e
	whole.Details = brokerChanges(before, after)
	for _, name := range keysOfBoth(before.Groups, after.Groups) {
		if e.Details = groupChanges(before.Groups, after.Groups, name); e.Details != nil {
			e.Group, e.GroupID = name, 0
			if g, err := n.Directory.Group(name); err == nil {
				e.GroupID = g.ID
			}
			n.audit.Add(e)
			whole.Details = append(whole.Details, "groups."+name+": changed")
		}
	}
	if whole.Details == nil {
		whole.Details = []string{"nothing in the file had changed"}
	}
	n.audit.Add(whole)
}

func keysOfBoth[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

// brokerChanges gives the values of only those keys that are known to hold no secret.
func brokerChanges(before, after *config.Config) []string {
	lines := loginChanges("admins", before.Admins, after.Admins, func(a config.Admin) (config.Admin, config.Secret) {
		return config.Admin{Role: cmp.Or(a.Role, config.RoleAdmin), Group: a.Group}, a.Secret
	})
	old, now := before.Console, after.Console
	if old.OIDC.ClientSecret != now.OIDC.ClientSecret {
		lines = append(lines, "console.oidc.client_secret: changed")
	}
	old.OIDC.ClientSecret, now.OIDC.ClientSecret = "", ""
	lines = append(lines, audit.Diff("console", old, now)...)
	rest := func(c config.Config) (keys map[string]json.RawMessage) {
		c.Declared, c.Groups, c.Admins, c.AdminPassword, c.Console = config.Declared{}, nil, nil, "", config.Console{}
		text, _ := json.Marshal(c) // a configuration always encodes
		_ = json.Unmarshal(text, &keys)
		return keys
	}
	oldKeys, newKeys := rest(*before), rest(*after)
	for _, key := range keysOfBoth(oldKeys, newKeys) {
		if !slices.Equal(oldKeys[key], newKeys[key]) {
			lines = append(lines, key+": changed")
		}
	}
	return lines
}

func groupChanges(before, after map[string]config.Declared, name string) (lines []string) {
	old, was := before[name]
	now, is := after[name]
	if !is {
		return []string{"removed from the file"}
	} else if !was {
		lines = []string{"added to the file"}
	}
	if !reflect.DeepEqual(old.Group, now.Group) {
		lines = append(lines, audit.GroupDiff(old.Group, now.Group)...)
	}
	if digest(old.ACL) != digest(now.ACL) {
		lines = append(lines, "acl_file: changed")
	}
	return append(lines, loginChanges("users", old.Users, now.Users, func(u config.User) (config.User, config.Secret) {
		secret := u.Secret
		u.Secret = config.Secret{}
		return u, secret
	})...)
}

// loginChanges compares admins or users. split parts what may be shown of one from its password.
func loginChanges[T any](key string, before, after map[string]T, split func(T) (T, config.Secret)) (lines []string) {
	for _, name := range keysOfBoth(before, after) {
		old, was := before[name]
		now, is := after[name]
		if was == is && reflect.DeepEqual(old, now) {
			continue
		}
		path := key + "." + name
		oldShown, oldSecret := split(old)
		newShown, newSecret := split(now)
		switch {
		case !is:
			lines = append(lines, path+": removed")
			continue
		case !was:
			lines, oldShown = append(lines, path+": added"), old
		case oldSecret != newSecret:
			lines = append(lines, path+".password: changed")
		}
		lines = append(lines, audit.Diff(path, oldShown, newShown)...)
	}
	return lines
}
