package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
	"actormq/persistence"
)

// openGroups starts every group. One whose data cannot be read does not hold
// up the rest, unless it is the default group, which most brokers have alone.
func (c *Core) openGroups(store persistence.Store, file *config.Config) (err error) {
	if c.Directory, err = directory.Open(c.host, store, file, c.log); err != nil {
		return err
	}
	home, err := c.Directory.Group(config.DefaultGroup)
	if err != nil {
		return err
	}
	if _, err := c.Broker.OpenGroup(home.Name, home.ID, SettingsOf(home.State().InForce())); err != nil {
		return err
	}
	for _, g := range c.Directory.Groups() { // all of them before any bridge, which may lead to another
		if g != home {
			c.openGroup(g, SettingsOf(g.State().InForce()))
		}
	}
	c.Directory.Watch(watcher{c})
	return nil
}

func (c *Core) openGroup(g *directory.Group, settings actors.Settings) {
	if _, err := c.Broker.OpenGroup(g.Name, g.ID, settings); err != nil && !errors.Is(err, persistence.ErrDeposed) {
		c.log.Error("a group cannot start, and refuses its clients", zap.String("group", g.Name), zap.Error(err))
	}
}

// running returns a group's actors, or nil.
func (c *Core) running(g *directory.Group) *actors.Group {
	if running := c.Broker.Group(g.Name); running != nil && running.ID == g.ID {
		return running
	}
	return nil
}

// watcher keeps the running groups in line with the directory.
type watcher struct{ *Core }

func (w watcher) GroupChanged(g *directory.Group) {
	chosen := g.State().InForce()
	settings := SettingsOf(chosen)
	if !w.Broker.Configure(g.Name, settings) {
		w.openGroup(g, settings)
	} else if running := w.running(g); running != nil {
		running.EvictRevoked()
	}
	w.Bridges.Configure(g.Name, chosen.Bridges, chosen.Suspended)
}

func (w watcher) GroupDeleted(g *directory.Group) {
	w.Bridges.Configure(g.Name, nil, true)
	if running := w.running(g); running != nil {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		defer w.host.AfterFunc(5*time.Second, cancel).Stop()
		w.drain(ctx, fmt.Errorf("%w: the group was deleted", actors.ErrDenied), running)
	}
	w.Broker.CloseGroup(g.Name)
}
