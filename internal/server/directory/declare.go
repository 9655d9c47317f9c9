package directory

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"actormq/internal/server/config"
	"actormq/internal/server/password"
	"actormq/persistence"
)

// Declare makes the file's groups, users and admins the declared ones, all at once or not at all.
// Where the file and the API use one name, the file's entry replaces the other for good.
// In a cluster, a new group exists once the node that leads the directory has declared it.
func (d *Directory) Declare(file *config.Config) error {
	d.changing.Lock(d.host)
	defer d.changing.Unlock()
	err := d.declare(file)
	if isLeadersWork(err) {
		d.layOver(file, d.Groups()...)
		return nil
	}
	return err
}

func (d *Directory) declare(file *config.Config) error {
	groups := d.Groups()
	for _, name := range slices.Sorted(maps.Keys(file.Groups)) {
		if d.groups[name] == nil {
			groups = append(groups, d.newGroup(name))
		}
	}
	var c change
	for _, g := range groups {
		if declared := declaredIn(file, g.Name); declared != nil {
			c.declare(g, declared, d.groups[g.Name] == nil)
		}
	}
	if err := d.apply(&c); err != nil {
		return err
	}
	d.layOver(file, groups...)
	return nil
}

// layOver puts a file in force, and stores nothing.
func (d *Directory) layOver(file *config.Config, groups ...*Group) {
	if d.file = file; len(file.Groups) > 1 {
		d.hadLogins.Store(true)
	}
	for _, g := range groups {
		g.declared = declaredIn(file, g.Name)
		g.refreshUsers()
	}
	d.declareAdmins(file.Admins)
	d.publish(groups...)
}

func declaredIn(file *config.Config, group string) *config.Declared {
	if declared, ok := file.Groups[group]; ok {
		return &declared
	}
	return nil
}

// takenOverBy reports whether the file's settings replace the group's. The file always has an entry for the default group, and takes it over only by setting something.
func (g *Group) takenOverBy(declared *config.Declared) bool {
	settings := declared.Group
	settings.AllowAnonymous = false
	return !g.isDefault() || !reflect.ValueOf(settings).IsZero()
}

func (g *Group) hasRulesFromFile() bool {
	return g.declared != nil && (g.takenOverBy(g.declared) || g.declared.ACL != nil)
}

func (c *change) declare(g *Group, declared *config.Declared, isNew bool) {
	takesOver := g.takenOverBy(declared)
	if isNew || takesOver != g.record.Declared {
		c.putGroup(g, groupRecord{Name: g.Name, Declared: takesOver, Settings: config.Group{Suspended: g.record.Settings.Suspended}})
	}
	for _, name := range slices.Sorted(maps.Keys(g.userRecords)) {
		if _, taken := declared.Users[name]; taken && !g.userRecords[name].Declared {
			c.putUser(g, name, userRecord{Declared: true, User: config.User{Suspended: g.userRecords[name].User.Suspended}})
		}
	}
}

func (d *Directory) declareAdmins(declared map[string]config.Admin) {
	admins := map[string]*Admin{}
	for name, admin := range declared {
		d.hadAdmins.Store(true)
		admins[name] = &Admin{admin, password.NewChecker(admin.Password, admin.Hash)}
		if old := d.admins[name]; old != nil && old.Secret == admin.Secret {
			admins[name].Checker = old.Checker
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.admins = admins
}

// newGroup returns a group that is not yet stored or listed.
func (d *Directory) newGroup(name string) *Group {
	if name == config.DefaultGroup && !d.isDeleted(DefaultID) {
		return emptyGroup(DefaultID, name)
	}
	d.lastID++
	return emptyGroup(d.lastID, name)
}

func emptyGroup(id persistence.GroupID, name string) *Group {
	return &Group{ID: id, Name: name, users: map[string]*User{}, userRecords: map[string]userRecord{}}
}

// publish puts the groups' records and declarations in force. A restored group takes over from the one that had its name.
func (d *Directory) publish(groups ...*Group) {
	groups = d.withSources(groups)
	for _, g := range groups {
		if old := d.groups[g.Name]; old != nil && old != g {
			d.retire(old)
		}
		state := g.merged()
		state.reversed = d.reversals.outOf(g.Name)
		g.state.Store(state)
		if !g.isDefault() || g.UserCount() > 0 || state.External() || g.declared != nil && g.declared.PasswordFile != "" {
			d.hadLogins.Store(true)
		}
	}
	d.mu.Lock()
	for _, g := range groups {
		d.groups[g.Name] = g
	}
	d.mu.Unlock()
	for _, g := range groups {
		if d.watcher != nil {
			d.watcher.GroupChanged(g)
		}
	}
}

func (g *Group) merged() *State {
	state := &State{Group: g.record.Settings, Origin: FromAPI, id: g.ID, secretChanges: g.record.SecretChanges}
	if g.record.ACL != nil {
		state.ACL = g.record.ACL.rules
	}
	switch {
	case g.declared == nil && g.record.Declared:
		state.Origin, state.Suspended = Removed, true
	case g.declared == nil:
	case g.record.Declared:
		state.Origin, state.Group, state.ACL = FromFile, g.declared.Group, g.declared.ACL
		state.Suspended = state.Suspended || g.record.Settings.Suspended
	default:
		state.ACL = cmp.Or(g.declared.ACL, state.ACL)
		state.AllowAnonymous = state.AllowAnonymous || g.declared.AllowAnonymous
		if g.declared.AllowAnonymous {
			state.FileKeys = append(state.FileKeys, "allow_anonymous")
		}
		if g.declared.ACL != nil {
			state.FileKeys = append(state.FileKeys, "acl_file")
		}
	}
	switch {
	case state.Origin == Removed:
		state.SuspendedBy = ByRemoval
	case state.Origin == FromFile && g.declared.Suspended:
		state.SuspendedBy = ByFile
	case state.Suspended && g.record.Unruled:
		state.SuspendedBy = ByRestore
	case state.Suspended:
		state.SuspendedBy = ByOperator
	}
	if state.ACL != nil { // whoever brings Mosquitto's file has clients that count on Mosquitto's ways
		state.OnDenied = cmp.Or(state.OnDenied, config.Drop)
	}
	return state
}

func (g *Group) refreshUsers() {
	names := slices.AppendSeq(slices.Collect(maps.Keys(g.users)), maps.Keys(g.userRecords))
	if g.declared != nil {
		names = slices.AppendSeq(names, maps.Keys(g.declared.Users))
	}
	for _, name := range names {
		g.refreshUser(name)
	}
}

func (g *Group) refreshUser(name string) {
	record, stored := g.userRecords[name]
	user := &User{Name: name, User: record.User, Origin: FromAPI, group: g.ID}
	declared, inFile := g.declaredUser(name)
	if inFile {
		user.User, user.Origin = declared, FromFile
		user.Suspended = user.Suspended || record.User.Suspended
	}
	if declared.Suspended {
		user.SuspendedBy = ByFile
	} else if user.Suspended {
		user.SuspendedBy = ByOperator
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !inFile && (!stored || record.Declared) {
		delete(g.users, name)
		return
	}
	if old := g.users[name]; old != nil && old.Secret == user.Secret {
		user.Checker = old.Checker
	} else {
		user.Checker = password.NewChecker(user.Password, user.Hash)
	}
	g.users[name] = user
}

func (g *Group) declaredUser(name string) (user config.User, ok bool) {
	if g.declared != nil {
		user, ok = g.declared.Users[name]
	}
	return user, ok
}
