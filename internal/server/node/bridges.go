package node

import (
	"fmt"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/message"
	"actormq/internal/server/bridge"
	"actormq/internal/server/bridge/link"
	"actormq/internal/server/directory"
)

func (c *Core) makeBridges() {
	c.Bridges = &bridge.Runner{Host: c.host, Log: c.log, Broker: c.Broker, Supervisor: c.Tree.Bridges, CheckGroup: c.checkGroup, Serve: func(socket conn.Socket) {
		c.Serve(link.GroupProtocol, socket)
	}}
}

func (c *Core) checkGroup(name string) error {
	group, err := c.Directory.Group(name)
	if err == nil && group.State().Suspended {
		return fmt.Errorf("the group %q is suspended", name)
	}
	return err
}

// gate admits the bridges from other groups, which only the broker's admin can have set up, and leaves all others to the Core's.
type gate struct{ *Core }

// Admit implements conn.Gate.
func (g gate) Admit(c conn.Credentials, done func(conn.Identity, error)) {
	if c.Protocol != link.GroupProtocol {
		g.Gate.Admit(c, done)
		return
	}
	group, err := g.Directory.Group(c.Peer.Group)
	switch {
	case err != nil:
		done(conn.Identity{}, err)
	case g.Member == nil:
		done(g.bridgeIdentity(group))
	default:
		g.Member.Route(group, c, func(upstream conn.Upstream, err error) {
			if upstream != nil || err != nil {
				done(conn.Identity{Upstream: upstream}, err)
			} else {
				done(g.bridgeIdentity(group))
			}
		})
	}
}

func (g gate) bridgeIdentity(group *directory.Group) (conn.Identity, error) {
	if running := g.running(group); running != nil {
		return conn.Identity{Group: running, Access: bridgeAccess{group}}, nil
	}
	return conn.Identity{}, fmt.Errorf("%w: the group is not running", actors.ErrInternal)
}

// bridgeAccess is every right in a group, while that is not suspended.
type bridgeAccess struct{ group *directory.Group }

func (bridgeAccess) Allows(actors.Action, message.Destination) bool    { return true }
func (bridgeAccess) AllowsAll(actors.Action, message.Destination) bool { return true }

// Revoked implements actors.Revocable.
func (a bridgeAccess) Revoked() error {
	if a.group.State().Suspended {
		return fmt.Errorf("%w: the group is suspended", actors.ErrEvicted)
	}
	return nil
}
