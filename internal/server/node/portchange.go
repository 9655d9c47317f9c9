package node

import (
	"errors"
	"net"
	"reflect"
	"slices"
	"syscall"

	"go.uber.org/zap"

	"actormq/internal/server/config"
)

// portChange takes a running node to the listeners of a new configuration. Until it is committed, it can be undone.
type portChange struct {
	node    *Node
	next    []Port
	added   []*Port // of next
	removed []Port
	// displaced are removed ones that were in the way of a new one, and are closed already.
	displaced []Port
	renewals  []func() // of the certificates of those that stay
}

func (n *Node) planPorts(fresh []Port) *portChange {
	c := &portChange{node: n, next: fresh, removed: slices.Clone(n.Ports)}
	for i := range fresh {
		p := &fresh[i]
		at := slices.IndexFunc(c.removed, func(open Port) bool { return sameButForCertificates(open.declared, p.declared) })
		if at < 0 {
			c.added = append(c.added, p)
			continue
		}
		open, certificates := c.removed[at], p.at.TLS
		if p.Address, p.at = open.Address, open.at; certificates != nil {
			c.renewals = append(c.renewals, func() { open.at.TLS.Replace(certificates) })
		}
		c.removed = slices.Delete(c.removed, at, at+1)
	}
	return c
}

func sameButForCertificates(a, b config.Listener) bool {
	if a.TLS != nil && b.TLS != nil {
		a.TLS = b.TLS
	}
	return reflect.DeepEqual(a, b)
}

// exposes reports whether other machines can reach a new listener.
func (c *portChange) exposes() bool {
	return slices.ContainsFunc(c.added, func(p *Port) bool { return p.exposesMessages() })
}

// open opens the new listeners. After an error, undo the change.
func (c *portChange) open() error {
	for _, p := range c.added {
		err := c.node.openPort(p)
		if errors.Is(err, syscall.EADDRINUSE) && c.displace(p) {
			err = c.node.openPort(p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// displace closes the removed listeners that have the port of a new one, and reports whether there were any.
func (c *portChange) displace(p *Port) bool {
	before := len(c.displaced)
	c.removed = slices.DeleteFunc(c.removed, func(old Port) bool {
		inTheWay := portOf(old.Address.String()) == portOf(p.at.Address)
		if inTheWay {
			c.node.sockets.StopListening(old.Address)
			c.displaced = append(c.displaced, old)
		}
		return inTheWay
	})
	return len(c.displaced) > before
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address) // the configuration has checked it
	return port
}

func (c *portChange) undo() {
	n := c.node
	for _, p := range c.added {
		if p.Address != nil {
			n.sockets.StopListening(p.Address)
		}
	}
	for _, old := range c.displaced {
		again := old
		again.at.Address = old.Address.String()
		if err := n.openPort(&again); err != nil {
			n.log.Error("a listener could not be opened again; reload to try once more", zap.Stringer("listener", old), zap.Error(err))
			n.Ports = slices.DeleteFunc(n.Ports, func(p Port) bool { return p.Address == old.Address })
		}
	}
}

func (c *portChange) commit() {
	n := c.node
	for _, renew := range c.renewals {
		renew()
	}
	for _, old := range c.removed {
		n.sockets.StopListening(old.Address)
	}
	c.revokeOnRemoved()
	for _, old := range slices.Concat(c.displaced, c.removed) {
		n.log.Info("no longer listening", zap.Stringer("listener", old))
	}
	for _, p := range c.added {
		n.log.Info("listening", zap.Stringer("listener", p))
	}
	n.Ports = c.next
	n.startAdmin()
}

// declare puts a configuration's groups and users in force, with its listeners, or on an error neither.
func (n *Node) declare(cfg *config.Config, ports []Port) error {
	change, wasLocal := n.planPorts(ports), n.Gate.Local.Load()
	if change.exposes() {
		if err := CheckExposure(ports, cfg.Groups[config.DefaultGroup].Group); err != nil && n.Member == nil && n.Directory.Empty() && !declaresLogins(cfg) {
			return err
		}
		n.Gate.Local.Store(false) // before any stranger can connect
	}
	err := change.open()
	if err == nil {
		err = n.Directory.Declare(cfg)
	}
	if err != nil {
		change.undo()
		n.Gate.Local.Store(wasLocal)
		return err
	}
	change.commit()
	return nil
}

func declaresLogins(cfg *config.Config) bool {
	home := cfg.Groups[config.DefaultGroup]
	return len(cfg.Groups) > 1 || len(home.Users) > 0 || home.PasswordFile != ""
}
