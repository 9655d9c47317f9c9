//go:build interop

package bridges

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/peertest"
	"actormq/internal/testkit/testcert"
)

// mosquitto confirms before it writes, so it is told to save before it is frozen.
type mosquitto struct {
	*peertest.Peer
	t     *testing.T
	saved string
}

func (m mosquitto) Freeze() {
	m.Signal(syscall.SIGUSR1)
	brokertest.Eventually(m.t, "Mosquitto has saved", func() bool { _, err := os.Stat(m.saved); return err == nil })
	m.Peer.Freeze()
}

func TestInteropBridgeToMosquitto(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"5", "3.1.1"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			bridgeToMosquitto(t, version)
		})
	}
}

func bridgeToMosquitto(t *testing.T, version string) {
	dir, plain, secure, ca := t.TempDir(), brokertest.ReserveAddress(t), brokertest.ReserveAddress(t), testcert.Authority(t)
	server, client := ca.Issue(t, "localhost"), ca.Issue(t, "site")
	acl := peertest.Write(t, dir, "acl", "topic readwrite #\nuser site\ntopic readwrite #\ntopic deny site/up/denied\n")
	far := mosquitto{t: t, saved: filepath.Join(dir, "mosquitto.db"), Peer: peertest.Mosquitto(t, plain, fmt.Sprintf(`
persistence true
persistence_location %s/
allow_anonymous true
acl_file %s
max_queued_messages 0
max_packet_size 10000
set_tcp_nodelay true
listener %s 127.0.0.1
cafile %s
certfile %s
keyfile %s
require_certificate true
use_identity_as_username true
listener %s 127.0.0.1`, dir, acl, peertest.Port(secure), ca.CertFile, server.CertFile, server.KeyFile, peertest.Port(plain)))}
	there := peertest.Login{URL: "tcp://" + plain}
	theirs := there.Connect(t)
	theirs.Retain("site/down/mode", "kept there")

	near := brokertest.Start(t, brokertest.Config(t, fmt.Sprintf(`
bridges:
  - {name: cloud, url: "mqtts://%s", mqtt_version: "%s", tls: {ca: %s, cert: %s, key: %s}, %s,
     out: [{pattern: "mqtt://up/#", remote_prefix: site/}, "mqtt://both/#"],
     in: [{pattern: "mqtt://down/#", remote_prefix: site/, local_prefix: cloud/}, "mqtt://both/#"]}
`, secure, version, ca.CertFile, client.CertFile, client.KeyFile, quick)))
	here := mqttOf(near)
	awaitBridges(t, near, "are up", areUp)
	ours := here.Connect(t).Subscribe("cloud/#")
	if got := ours.Lines("kept there"); len(got) != 1 {
		t.Fatalf("got %q", got)
	}

	t.Log("prefixes and retained messages")
	theirs.Subscribe("site/up/#").Retain("site/down/level", "live there")
	ours.Retain("up/fw.v1", "live here")
	same(t, ours.Lines("live there"), "cloud/down/level live there")
	same(t, theirs.Lines("live here"), "site/up/fw.v1 live here")
	same(t, here.Connect(t).Subscribe("cloud/down/mode").Lines("kept there"), "cloud/down/mode kept there (retained)")
	same(t, here.Connect(t).Subscribe("cloud/down/level").Lines("live there"), "cloud/down/level live there (retained)")
	same(t, there.Connect(t).Subscribe("site/up/#").Lines("live here"), "site/up/fw.v1 live here (retained)")

	t.Log("the same topics both ways")
	ours.Subscribe("both/#")
	theirs.Subscribe("both/#")
	for i, sender := range []*peertest.Client{ours, theirs, ours, theirs} { // an echo would come before the next
		body := fmt.Sprint("turn ", i)
		sender.Publish("both/x", body)
		same(t, ours.Lines(body), "both/x "+body)
		same(t, theirs.Lines(body), "both/x "+body)
	}

	t.Log("a denied topic and an oversized message")
	ours.Publish("up/denied", "not allowed")
	ours.Publish("up/big", "before", strings.Repeat("x", 20_000), "after")
	got, causes := theirs.Lines("after"), []string{"not authorized", "the remote broker takes 10000"}
	if version != "5" { // Mosquitto confirms what it denies, and hangs up over what is too large
		causes = []string{"5 times in a row"}
		for len(got) > 2 && got[0] == got[1] {
			got = got[1:]
		}
	}
	same(t, got, "site/up/big before", "site/up/big after")
	dead := fmt.Sprintf("%s", deadLetters(t, near, len(causes)))
	for _, cause := range causes {
		if !strings.Contains(dead, cause) {
			t.Errorf("no dead letter says %q: %.1500s", cause, dead)
		}
	}
	if version == "5" {
		propertiesCross(t, near.MQTT, "up/asked", plain, "site/up/asked")
		propertiesCross(t, plain, "site/down/asked", near.MQTT, "cloud/down/asked")
	}

	out, in := overMQTT(t, here, "up/n", there, "site/up/n"), overMQTT(t, there, "site/down/n", here, "cloud/down/n")
	throughFaults(t, near, far, []*ledger{out}, []*ledger{in})
}

// propertiesCross has Mosquitto's own clients at both ends.
func propertiesCross(t *testing.T, from, topic, to, arrivesAs string) {
	peertest.Run(t, "mosquitto_pub", "-h", "127.0.0.1", "-p", peertest.Port(from), "-V", "5", "-q", "1", "-r", "-t", topic, "-m", "why",
		"-D", "publish", "content-type", "text/plain", "-D", "publish", "response-topic", "answers/7", "-D", "publish", "user-property", "unit", "°C")
	got := peertest.Run(t, "mosquitto_sub", "-h", "127.0.0.1", "-p", peertest.Port(to), "-V", "5", "-C", "1", "-W", "30", "-t", arrivesAs, "-F", "%p %C %R %P")
	if !strings.HasPrefix(got, "why text/plain answers/7 unit:°C") {
		t.Errorf("%s arrived as %q", topic, got)
	}
}
