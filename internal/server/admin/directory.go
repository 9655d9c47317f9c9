package admin

import (
	"encoding/json"
	"net/http"

	"actormq/internal/server/config"
	"actormq/internal/server/directory"
)

// directoryRoutes manage groups and their users. A group's own admin may change the users, but none of the group's
// settings: those hold its quota, and name files that the broker reads and addresses that it connects to.
func (s *Server) directoryRoutes() []route {
	return []route{
		{"POST /api/v1/groups", brokerAdmins, atDirectory(s.createGroup)},
		{"GET /api/v1/groups/{group}", readers, atDirectory(inGroup(s.showGroup))},
		{"PATCH /api/v1/groups/{group}", brokerAdmins, atDirectory(inGroup(s.changeGroup))},
		{"DELETE /api/v1/groups/{group}", brokerAdmins, atDirectory(inGroup(s.deleteGroup))},
		{importRoute, brokerAdmins, atDirectory(inGroup(s.importFiles))},
		{"GET /api/v1/groups/{group}/users", readers, atDirectory(inGroup(s.listUsers))},
		{"POST /api/v1/groups/{group}/users", admins, atDirectory(inGroup(s.addUser))},
		// A wildcard of one segment would not match the name "/".
		{"GET /api/v1/groups/{group}/users/{user...}", readers, ofUser(s.showUser)},
		{"PATCH /api/v1/groups/{group}/users/{user...}", admins, ofUser(s.changeUser)},
		{"DELETE /api/v1/groups/{group}/users/{user...}", admins, ofUser(s.deleteUser)},
		// Browsers and proxies rewrite slashes and dots in a path, so these take the name in the query.
		{"GET /api/v1/groups/{group}/user", readers, ofUser(s.showUser)},
		{"PATCH /api/v1/groups/{group}/user", admins, ofUser(s.changeUser)},
		{"DELETE /api/v1/groups/{group}/user", admins, ofUser(s.deleteUser)},
		{"GET /api/v1/groups/{group}/user/usage", readers, showUserUsage},
	}
}

// GroupSettings is what has been chosen for a group.
type GroupSettings struct {
	Name      string           `json:"name"`
	Origin    directory.Origin `json:"origin"`
	UserCount int              `json:"user_count"`
	// ACLRules counts those of its ACL file, if it has one.
	ACLRules *int `json:"acl_rules,omitempty"`

	Version     directory.Version    `json:"version"`
	SuspendedBy directory.Suspension `json:"suspended_by,omitempty"`
	FileKeys    []string             `json:"file_keys,omitempty"`
	// Warnings are of values that are valid, and probably mistakes. One may be that a secret is weak, so only the broker's admins get them.
	Warnings []string `json:"warnings,omitempty"`
	config.Group
}

func (r *request) describeSettings(g *directory.Group) GroupSettings {
	state := g.State()
	settings := GroupSettings{
		Name: g.Name, Origin: state.Origin, UserCount: g.UserCount(), Group: state.Redacted(),
		Version: state.Version(), SuspendedBy: state.SuspendedBy, FileKeys: state.FileKeys,
	}
	if r.operator.MayChange() && r.operator.Group == "" {
		settings.Warnings = state.Warnings()
	}
	if state.ACL != nil {
		settings.ACLRules = new(state.ACL.Len())
	}
	return settings
}

// inGroup finds the group in the path.
func inGroup(handle func(*request, *directory.Group) error) func(*request) error {
	return func(r *request) error {
		g, err := r.entry(r.PathValue("group"))
		if err != nil {
			return err
		}
		return handle(r, g)
	}
}

// ifVersion is a parameter, and no If-Match header, since proxies that compress rewrite entity tags.
func (r *request) ifVersion() directory.Version { return directory.Version(r.param("if_version")) }

// namedObject reads a JSON object, and takes its name out.
func (r *request) namedObject() (name string, rest []byte, err error) {
	object, err := decode[map[string]json.RawMessage](r, maxRequestBytes)
	if err != nil {
		return "", nil, err
	}
	if json.Unmarshal(object["name"], &name) != nil {
		return "", nil, failure(http.StatusBadRequest, "the request needs a name")
	}
	delete(object, "name")
	rest, err = json.Marshal(object)
	return name, rest, err
}

func (s *Server) createGroup(r *request) error {
	name, settings, err := r.namedObject()
	if err != nil {
		return err
	}
	g, err := s.Directory.CreateGroup(name, settings)
	if err != nil {
		return err
	}
	return reply(r, http.StatusCreated, r.describeSettings(g))
}

func (s *Server) showGroup(r *request, g *directory.Group) error {
	return reply(r, http.StatusOK, r.describeSettings(g))
}

func (s *Server) changeGroup(r *request, g *directory.Group) error {
	patch, err := r.body(maxRequestBytes)
	if err != nil {
		return err
	}
	if g, err = s.Directory.ChangeGroupIf(r.ifVersion(), g.Name, patch); err != nil {
		return err
	}
	return s.showGroup(r, g)
}

// importRoute takes a body of up to maxImportBytes.
const importRoute, maxImportBytes = "POST /api/v1/groups/{group}/import", 32 << 20

func (s *Server) importFiles(r *request, g *directory.Group) error {
	files, err := decode[directory.Files](r, maxImportBytes)
	if err != nil {
		return err
	}
	imported, err := s.Directory.Import(g.Name, files)
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, imported)
}

func (s *Server) deleteGroup(r *request, g *directory.Group) error {
	return r.done(s.Directory.DeleteGroupIf(r.ifVersion(), g.Name))
}
