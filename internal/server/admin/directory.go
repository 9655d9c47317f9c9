package admin

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strings"

	"actormq/internal/server/config"
	"actormq/internal/server/directory"
)

// directoryRoutes manage groups and their users. A group's own admin may change the users, but not the quota.
func (s *Server) directoryRoutes() []route {
	return []route{
		{"POST /api/v1/groups", brokerAdmins, atDirectory(s.createGroup)},
		{"GET /api/v1/groups/{group}", readers, atDirectory(inGroup(s.showGroup))},
		{"PATCH /api/v1/groups/{group}", brokerAdmins, atDirectory(inGroup(s.changeGroup))},
		{"DELETE /api/v1/groups/{group}", brokerAdmins, atDirectory(inGroup(s.deleteGroup))},
		{importRoute, brokerAdmins, atDirectory(inGroup(s.importFiles))},
		{"GET /api/v1/groups/{group}/users", readers, atDirectory(inGroup(s.listUsers))},
		{"POST /api/v1/groups/{group}/users", admins, atDirectory(inGroup(s.addUser))},
		{"GET /api/v1/groups/{group}/users/{user}", readers, atDirectory(inGroup(s.showUser))},
		{"PATCH /api/v1/groups/{group}/users/{user}", admins, atDirectory(inGroup(s.changeUser))},
		{"DELETE /api/v1/groups/{group}/users/{user}", admins, atDirectory(inGroup(s.deleteUser))},
	}
}

// GroupSettings is what has been chosen for a group.
type GroupSettings struct {
	Name      string           `json:"name"`
	Origin    directory.Origin `json:"origin"`
	UserCount int              `json:"user_count"`
	// ACLRules counts those of its ACL file, if it has one.
	ACLRules *int `json:"acl_rules,omitempty"`
	config.Group
}

// User is a group's user, without its password.
type User struct {
	Group       string            `json:"group"`
	Name        string            `json:"name"`
	Origin      directory.Origin  `json:"origin"`
	HasPassword bool              `json:"has_password"`
	Suspended   bool              `json:"suspended"`
	Role        config.Role       `json:"role,omitempty"`
	Rules       []config.Rule     `json:"rules,omitempty"`
	Roles       []config.RoleName `json:"roles,omitempty"`
	Certificate config.Subject    `json:"certificate,omitempty"`
}

// Users is one page of a group's users.
type Users struct {
	Items []User `json:"items"`
	Total int    `json:"total"`
}

func describeSettings(g *directory.Group) GroupSettings {
	state := g.State()
	settings := GroupSettings{Name: g.Name, Origin: state.Origin, UserCount: g.UserCount(), Group: state.Redacted()}
	if state.ACL != nil {
		settings.ACLRules = new(state.ACL.Len())
	}
	return settings
}

func describeUser(g *directory.Group, u *directory.User) User {
	return User{g.Name, u.Name, u.Origin, u.Secret != config.Secret{}, u.Suspended, u.Role, u.Rules, u.Roles, u.Certificate}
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
	return reply(r, http.StatusCreated, describeSettings(g))
}

func (s *Server) showGroup(r *request, g *directory.Group) error {
	return reply(r, http.StatusOK, describeSettings(g))
}

func (s *Server) changeGroup(r *request, g *directory.Group) error {
	patch, err := r.body(maxRequestBytes)
	if err != nil {
		return err
	}
	if g, err = s.Directory.ChangeGroup(g.Name, patch); err != nil {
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
	return r.done(s.Directory.DeleteGroup(g.Name))
}

func (s *Server) listUsers(r *request, g *directory.Group) error {
	offset, badOffset := r.number("offset", 0, 0, math.MaxInt32)
	limit, badLimit := r.number("limit", 100, 1, 1000)
	if err := cmp.Or(badOffset, badLimit); err != nil {
		return err
	}
	search := strings.ToLower(r.param("search"))
	users := slices.DeleteFunc(g.Users(), func(u *directory.User) bool { return !strings.Contains(strings.ToLower(u.Name), search) })
	page := Users{Items: []User{}, Total: len(users)}
	users = users[min(offset, len(users)):]
	for _, u := range users[:min(limit, len(users))] {
		page.Items = append(page.Items, describeUser(g, u))
	}
	return reply(r, http.StatusOK, page)
}

func (s *Server) addUser(r *request, g *directory.Group) error {
	name, settings, err := r.namedObject()
	if err != nil {
		return err
	}
	u, err := s.Directory.AddUser(g.Name, name, settings)
	if err != nil {
		return err
	}
	return reply(r, http.StatusCreated, describeUser(g, u))
}

func (s *Server) showUser(r *request, g *directory.Group) error {
	u := g.User(r.PathValue("user"))
	if u == nil {
		return directory.NoUser(g.Name, r.PathValue("user"))
	}
	return reply(r, http.StatusOK, describeUser(g, u))
}

func (s *Server) changeUser(r *request, g *directory.Group) error {
	patch, err := r.body(maxRequestBytes)
	if err != nil {
		return err
	}
	u, err := s.Directory.ChangeUser(g.Name, r.PathValue("user"), patch)
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, describeUser(g, u))
}

func (s *Server) deleteUser(r *request, g *directory.Group) error {
	return r.done(s.Directory.DeleteUser(g.Name, r.PathValue("user")))
}
