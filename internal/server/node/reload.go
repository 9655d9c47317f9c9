package node

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"actormq/internal/base/printable"
	"actormq/internal/server/cluster/link"
	"actormq/internal/server/config"
)

// Reload puts a new configuration's groups, users, admins and certificates in force, or on an error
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
	if err := n.Directory.Declare(cfg); err != nil {
		return nil, err
	}
	if credentials != nil {
		n.Mesh.Replace(credentials)
	}
	if n.Mesh != nil {
		n.declared.Store(new(digests(cfg, time.Now())))
	}
	for _, open := range n.Ports {
		i := slices.IndexFunc(fresh, func(p Port) bool {
			return p.Protocol == open.Protocol && p.at.Address == open.at.Address && p.at.Group == open.at.Group && p.at.TLS != nil
		})
		if open.at.TLS != nil && i >= 0 {
			open.at.TLS.Replace(fresh[i].at.TLS)
			fresh = slices.Delete(fresh, i, i+1)
		}
	}
	n.warnOf(cfg)
	old := n.config
	for key, changed := range map[string]bool{
		"data": cfg.Data != old.Data,
		"cluster": cfg.Cluster.Node != old.Cluster.Node || cfg.Cluster.Listen != old.Cluster.Listen || cfg.Cluster.Zone != old.Cluster.Zone ||
			!maps.Equal(cfg.Cluster.Peers, old.Cluster.Peers),
		"disk":            cfg.Disk != old.Disk,
		"memory":          cfg.Memory != old.Memory,
		"max_connections": cfg.MaxConnections != old.MaxConnections,
		"log_format":      cfg.LogFormat != old.LogFormat,
		"debug_faults":    cfg.DebugFaults != old.DebugFaults,
		"listeners":       !slices.EqualFunc(cfg.Listeners, old.Listeners, sameButForCertificates),
	} {
		if changed {
			needRestart = append(needRestart, key)
		}
	}
	slices.Sort(needRestart)
	return needRestart, nil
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

func sameButForCertificates(a, b config.Listener) bool {
	if a.TLS != nil && b.TLS != nil {
		a.TLS = b.TLS
	}
	return reflect.DeepEqual(a, b)
}
