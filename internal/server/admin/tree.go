package admin

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync"

	"actormq/actors/mail"
	"actormq/internal/base/printable"
	"actormq/supervisor"
)

func (s *Server) actorTree(r *request) error {
	offset, badOffset := r.number("offset", 0, 0, math.MaxInt32)
	limit, badLimit := r.number("limit", supervisor.DefaultLimit, 1, 1000)
	depth, badDepth := r.number("depth", 0, 0, math.MaxInt32)
	path, badPath := r.actorPath()
	if err := cmp.Or(badOffset, badLimit, badDepth, badPath); err != nil {
		return err
	}
	node, err := r.inspect(supervisor.Query{Path: path, Search: r.param("search"), Offset: offset, Limit: limit, Depth: depth})
	if err != nil {
		return err
	}
	switch r.param("format") {
	case "", "json":
		return reply(r, http.StatusOK, node)
	case "text":
		var text strings.Builder
		if err := node.Draw(&text); err != nil {
			return err
		}
		for _, gap := range node.Missing {
			fmt.Fprintf(&text, "(missing: %s)\n", printable.Line(gap.String()))
		}
		return r.text(http.StatusOK, text.String())
	}
	return failure(http.StatusBadRequest, "format must be json or text")
}

// connectionOwners tells whose each connection's actor is, in the groups that run here. It goes through them only once it is asked.
func (r *request) connectionOwners() func(*mail.Ref) *supervisor.Client {
	owners := sync.OnceValue(func() map[*mail.Ref]*supervisor.Client {
		all := map[*mail.Ref]*supervisor.Client{}
		for _, g := range r.server.Broker.Groups() {
			for c := range g.Connections() {
				all[c.Actor] = &supervisor.Client{Group: g.Name, Name: c.Client, Protocol: c.Protocol, Address: c.Address}
			}
		}
		return all
	})
	return func(ref *mail.Ref) *supervisor.Client {
		if !ref.Light() {
			return nil
		}
		return owners()[ref]
	}
}

// actorPath keeps a request that is about one group within that group's subtree.
func (r *request) actorPath() (string, error) {
	path := "/" + strings.TrimPrefix(r.param("path"), "/")
	if r.named() == "" {
		return path, nil
	}
	g, err := r.group()
	if err != nil {
		return "", err
	}
	switch top := "/groups/" + g.Name; {
	case path == "/":
		return top, nil
	case path == top || strings.HasPrefix(path, top+"/"):
		return path, nil
	}
	return "", fmt.Errorf("%w: %q", supervisor.ErrNoActor, path)
}

func (s *Server) crashActor(r *request) error {
	path, err := r.required("path")
	if err == nil {
		path, err = r.localPath(path)
	}
	if err != nil {
		return err
	}
	switch under := r.param("under"); under {
	case "":
		err = s.Tree.Crash(path)
	case "lock":
		err = s.crashGroup(path)
	default:
		err = failure(http.StatusBadRequest, "under must be lock, or left out")
	}
	if err != nil {
		return err
	}
	return r.text(http.StatusOK, "ok\n")
}

func (s *Server) crashGroup(path string) error {
	name, isGroup := strings.CutPrefix(path, "/groups/")
	g := s.Broker.Group(name)
	if !isGroup || g == nil {
		return fmt.Errorf("%w: %q is no running group", supervisor.ErrNoActor, path)
	}
	g.Crash()
	return nil
}
