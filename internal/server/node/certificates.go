package node

import (
	"slices"

	"actormq/connectors/listen"
	"actormq/internal/server/config"
)

func tlsFiles(t *config.TLS) listen.TLSFiles {
	return listen.TLSFiles{
		Certificate: t.Certificate, Key: t.Key, ClientCA: t.ClientCA, ClientOptional: t.ClientOptional, CRL: t.CRL, NameFrom: string(t.NameFrom),
	}
}

// revokeOnRemoved applies the lists of the listeners that there are to the clients of those that are gone.
func (c *portChange) revokeOnRemoved() {
	n := c.node
	n.retiredTLS = slices.DeleteFunc(n.retiredTLS, func(retired *listen.Certificates) bool { return !retired.HasHolders() })
	for _, old := range slices.Concat(c.displaced, c.removed) {
		if old.at.TLS != nil {
			n.retiredTLS = append(n.retiredTLS, old.at.TLS)
		}
	}
	for _, retired := range n.retiredTLS {
		for _, p := range c.next {
			if p.at.TLS != nil {
				retired.CutOffRevokedBy(p.at.TLS)
			}
		}
	}
}
