package openwire

import (
	"fmt"
	"slices"

	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
)

// habits are the ways in which releases of the Java client differ, though they speak one version of OpenWire.
// The zero value is for any other client.
type habits struct {
	dialect javadata.Dialect
	// jakarta says that it knows JMS's exceptions only by their jakarta.jms names. Later releases translate them.
	jakarta bool
	// reportsFirstRollback says that it reports the rollback of a message that it had for the first time, too.
	reportsFirstRollback bool
}

// habitsOf reads the options of a client's WireFormatInfo. A Java client that names no release is taken for an old one.
func habitsOf(options message.Properties) habits {
	if provider, _ := options.Get("ProviderName"); provider.Text != "ActiveMQ" {
		return habits{}
	}
	var release [3]int
	version, _ := options.Get("ProviderVersion")
	_, _ = fmt.Sscanf(version.Text, "%d.%d.%d", &release[0], &release[1], &release[2]) // what it cannot read stays 0
	since := func(first ...int) bool { return slices.Compare(release[:], first) >= 0 }

	h := habits{dialect: javadata.PlainValues, jakarta: since(6) && !since(6, 1), reportsFirstRollback: since(5, 17, 3)}
	switch {
	// Only the releases known to need this: any other throws on a plain emoji there.
	case since(5, 19, 8) && !since(5, 19, 11), since(6, 2, 7) && !since(6, 2, 11), since(6, 3) && !since(6, 3, 3):
		h.dialect = javadata.PlainNestedValues
	case since(5, 19, 8) && !since(6), since(6, 2, 7):
		h.dialect = javadata.PlainNamesAndValues
	}
	return h
}
