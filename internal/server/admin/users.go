package admin

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"

	"actormq/internal/server/config"
	"actormq/internal/server/directory"
)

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

	Version     directory.Version    `json:"version"`
	SuspendedBy directory.Suspension `json:"suspended_by,omitempty"`
	// Warnings are of values that are valid, and probably mistakes.
	Warnings []string `json:"warnings,omitempty"`
}

// Users is one page of a group's users.
type Users struct {
	Items []User `json:"items"`
	Total int    `json:"total"`
}

func describeUser(g *directory.Group, u *directory.User) User {
	return User{
		Group: g.Name, Name: u.Name, Origin: u.Origin, HasPassword: u.Secret != config.Secret{}, Suspended: u.Suspended,
		Role: u.Role, Rules: u.Rules, Roles: u.Roles, Certificate: u.Certificate,
		Version: u.Version(), SuspendedBy: u.SuspendedBy, Warnings: u.Warnings(g.State().Roles),
	}
}

// ofUser finds the group in the path, and the user's name in the path or the query.
func ofUser(handle func(r *request, g *directory.Group, name string) error) func(*request) error {
	return atDirectory(inGroup(func(r *request, g *directory.Group) error {
		return handle(r, g, cmp.Or(r.PathValue("user"), r.param("name")))
	}))
}

func (s *Server) listUsers(r *request, g *directory.Group) error {
	offset, badOffset := r.number("offset", 0, 0, math.MaxInt32)
	limit, badLimit := r.number("limit", 100, 1, 1000)
	if err := cmp.Or(badOffset, badLimit); err != nil {
		return err
	}
	search := lowerCase(r.param("search"))
	users := slices.DeleteFunc(g.Users(), func(u *directory.User) bool { return !strings.Contains(lowerCase(u.Name), search) })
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

func (s *Server) showUser(r *request, g *directory.Group, name string) error {
	u := g.User(name)
	if u == nil {
		return directory.NoUser(g.Name, name)
	}
	return reply(r, http.StatusOK, describeUser(g, u))
}

func (s *Server) changeUser(r *request, g *directory.Group, name string) error {
	patch, err := r.body(maxRequestBytes)
	if err != nil {
		return err
	}
	u, err := s.Directory.ChangeUserIf(r.ifVersion(), g.Name, name, patch)
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, describeUser(g, u))
}

func (s *Server) deleteUser(r *request, g *directory.Group, name string) error {
	return r.done(s.Directory.DeleteUserIf(r.ifVersion(), g.Name, name))
}

// UserUsage is what a user's clients have at the broker.
type UserUsage struct {
	Connections int64 `json:"connections"`
	// OfflineSessions counts the clients that are away, and have a stored session or a durable subscription.
	OfflineSessions int64 `json:"offline_sessions"`
	// Pending messages wait for its clients, connected or not.
	Pending int64 `json:"pending"`
}

func showUserUsage(r *request) error {
	name, err := r.required("name")
	if err != nil {
		return err
	}
	g, err := r.groupNamed(r.PathValue("group"))
	if err != nil {
		return err
	}
	var usage UserUsage
	for c := range g.Clients(func(text string) bool { return text == name }) {
		if c.User != name {
			continue
		}
		if usage.Pending += c.Pending; c.Online {
			usage.Connections++
		} else if c.SubscriptionCount > 0 || c.Pending > 0 {
			usage.OfflineSessions++
		}
	}
	return reply(r, http.StatusOK, usage)
}
