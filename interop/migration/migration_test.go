//go:build interop

// Package migration runs ActiveMQ on an activemq.xml and ActorMQ on its conversion, and compares what clients see.
package migration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
)

// place copies activemq.xml with a broker's ports, and with a store that can be filled.
func place(t *testing.T, b *brokertest.Broker) string {
	t.Helper()
	text, err := os.ReadFile("activemq.xml")
	if err != nil {
		t.Fatal(err)
	}
	local := strings.NewReplacer("127.0.0.1:21520", b.MQTT, "127.0.0.1:21521", b.STOMP, "127.0.0.1:21522", b.OpenWire, `"2 gb"`, `"48 mb"`)
	file := filepath.Join(t.TempDir(), "activemq.xml")
	if err := os.WriteFile(file, []byte(local.Replace(string(text))), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestInteropTheConversionBehavesAsActiveMQ(t *testing.T) {
	converted := filepath.Join(t.TempDir(), "broker.yaml")
	ours := brokertest.New(t, filepath.Join(t.TempDir(), "data"), "--config="+converted)
	theirs := brokertest.New(t, t.TempDir()) // never started: it holds the ports and the folder for ActiveMQ

	yaml, err := exec.Command(brokertest.Binary(t), "migrate", "config", place(t, ours), "-Ddata="+theirs.Data).Output()
	if err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile(converted, yaml, 0o600); err != nil {
		t.Fatal(err)
	}
	ours.AdminPassword = "console"
	ours.Restart()

	output, err := exec.CommandContext(t.Context(), "./run", place(t, theirs), theirs.Data,
		theirs.OpenWire, theirs.MQTT, theirs.HTTP, ours.OpenWire, ours.MQTT, ours.HTTP).CombinedOutput()
	if t.Logf("%s", output); err != nil {
		t.Fatal(err)
	}
	// Looking at the folder tells the go command that a cached result is stale once a check has changed.
	if _, err := filepath.Glob("*"); err != nil {
		t.Fatal(err)
	}
}
