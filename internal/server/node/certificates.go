package node

import (
	"actormq/connectors/listen"
	"actormq/internal/server/config"
)

func tlsFiles(t *config.TLS) listen.TLSFiles {
	return listen.TLSFiles{
		Certificate: t.Certificate, Key: t.Key, ClientCA: t.ClientCA, ClientOptional: t.ClientOptional, CRL: t.CRL, NameFrom: string(t.NameFrom),
	}
}
