package node

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.uber.org/zap"

	"actormq/internal/base/printable"
	"actormq/internal/server/admin"
	"actormq/internal/server/audit"
	"actormq/internal/server/cluster/link"
	"actormq/internal/server/config"
)

// Source is where a running node finds its configuration again.
type Source struct {
	Load func() (*config.Config, error)
	// Reloaded, if set, is told of each configuration that has been put in force.
	Reloaded func(*config.Config)
}

// ReloadFrom has later reloads read from a source.
func (n *Node) ReloadFrom(source Source) {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	n.source = source
}

// ReloadAll has this node, and each other of its cluster, read its own configuration again. The log has the outcomes.
func (n *Node) ReloadAll(ctx context.Context) {
	var others []admin.NodeReload
	if n.Mesh != nil {
		others = n.admin.ReloadOthers(ctx)
	}
	_, _ = n.reread(audit.Entry{Via: admin.BySignal}) // it logs its outcome
	for _, other := range others {
		node := zap.String("node", other.Node)
		switch {
		case other.Error != "":
			n.log.Error("another node has not reloaded", node, zap.String("cause", other.Error))
		case len(other.NeedRestart) > 0:
			n.log.Warn("another node has reloaded, and some changes take effect only at its restart", node, zap.Strings("keys", other.NeedRestart))
		default:
			n.log.Info("another node has reloaded", node)
		}
	}
}

// reread reloads this node from its source, and logs the outcome. The entry says who asked.
func (n *Node) reread(by audit.Entry) (needRestart []string, err error) {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	if n.source.Load == nil {
		return nil, errors.New("it is still starting")
	}
	before := n.inForce
	cfg, err := n.source.Load()
	if err == nil {
		needRestart, err = n.Reload(cfg)
	}
	if n.recordReload(by, before, cfg, err); err != nil {
		n.log.Error("the configuration was not reloaded", zap.Error(err))
		return nil, err
	}
	if n.source.Reloaded != nil {
		n.source.Reloaded(cfg)
	}
	if needRestart != nil {
		n.log.Warn("some changes take effect only at a restart", zap.Strings("keys", needRestart))
	}
	n.log.Info("the configuration was reloaded")
	return needRestart, nil
}

// Reload puts a new configuration's groups, users, admins, listeners and certificates in force, or on an error
// none of them. It returns the keys that have changed and that take effect only at a restart.
func (n *Node) Reload(cfg *config.Config) (needRestart []string, err error) {
	fresh, err := LoadPorts(cfg)
	if err != nil {
		return nil, err
	}
	var credentials *link.Credentials
	if n.Mesh != nil && cfg.Cluster.On() {
		if credentials, err = LoadCredentials(&cfg.Cluster); err != nil {
			return nil, err
		}
	}
	if err := n.declare(cfg, fresh); err != nil {
		return nil, err
	}
	n.inForce = cfg
	n.Gate.Configure(cfg.Console)
	if credentials != nil {
		n.Mesh.Replace(credentials)
	}
	if n.Mesh != nil {
		n.declared.Store(declarationOf(cfg))
	}
	n.warnOf(cfg)
	old := n.config
	for key, changed := range map[string]bool{
		"broker_name":     cfg.BrokerName != old.BrokerName,
		"data":            cfg.Data != old.Data,
		"cluster":         n.clusterNeedsRestart(&cfg.Cluster),
		"disk":            cfg.Disk != old.Disk,
		"memory":          cfg.Memory != old.Memory,
		"max_connections": cfg.MaxConnections != old.MaxConnections,
		"log_format":      cfg.LogFormat != old.LogFormat,
		"debug_faults":    cfg.DebugFaults != old.DebugFaults,
	} {
		if changed {
			needRestart = append(needRestart, key)
		}
	}
	slices.Sort(needRestart)
	return needRestart, nil
}

// clusterNeedsRestart passes over peers that have only been brought in line with the members.
func (n *Node) clusterNeedsRestart(now *config.Cluster) bool {
	old := &n.config.Cluster
	switch {
	case now.Node != old.Node || now.Zone != old.Zone || now.On() != old.On() || now.ListenAddress() != old.ListenAddress():
		return true
	case n.Member == nil || n.Member.Store.Layout() == nil:
		return !maps.Equal(now.Peers, old.Peers)
	}
	for name, address := range now.Peers {
		if member := n.Member.Store.Layout().Node(name); address != old.Peers[name] && (member == nil || member.Address != address) {
			return true
		}
	}
	return false
}

// warnOf logs what the configuration most likely does not mean.
func (n *Node) warnOf(cfg *config.Config) {
	stored := func(group string) bool {
		_, err := n.Directory.Group(group)
		return err == nil || n.Member != nil // which may not have the directory yet
	}
	for _, warning := range cfg.Warnings(stored) {
		n.log.Warn(printable.Line(warning))
	}
}
