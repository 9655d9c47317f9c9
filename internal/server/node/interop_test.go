//go:build interop

package node_test

import (
	"context"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
)

func program(t *testing.T, name string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*brokertest.Patience)
	defer cancel()
	output, err := exec.CommandContext(ctx, name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, output)
	}
	return strings.TrimSpace(string(output))
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func TestInteropMosquittoPubOverTLSAndMutualTLS(t *testing.T) {
	s := startSecured(t)
	reader, sensor := mqtt.connect(t, s.Broker, login{user: "acme:app"}, topic("t")), s.authority.Issue(t, "sensor")
	common := []string{"-h", "127.0.0.1", "-p", portOf(s.port("mqtt", "TLS")), "--cafile", s.authority.CertFile, "-t", "t", "-q", "1"}
	program(t, "mosquitto_pub", append(common, "-u", "app", "-P", "secret", "-m", "by password")...)
	program(t, "mosquitto_pub", append(common, "--cert", sensor.CertFile, "--key", sensor.KeyFile, "-m", "by certificate")...)
	reader.expect(t, "by password", "by certificate")
}

func TestInteropPythonPahoOverWebSocket(t *testing.T) {
	s := startSecured(t)
	reader, sensor := mqtt.connect(t, s.Broker, login{user: "acme:app"}, topic("t")), s.authority.Issue(t, "sensor")
	const python = "/usr/bin/python3" // the system's, which has its packages
	program(t, python, "testdata/websocket_send.py", portOf(s.WS), "plain")
	program(t, python, "testdata/websocket_send.py", portOf(s.port("ws", "TLS")), "secure", s.authority.CertFile, sensor.CertFile, sensor.KeyFile)
	reader.expect(t, "plain", "secure")
}

func TestInteropJMSOverSSL(t *testing.T) {
	s := startSecured(t)
	reader, sensor := mqtt.connect(t, s.Broker, login{user: "acme:app"}, topic("t")), s.authority.Issue(t, "sensor")
	trusted, own := filepath.Join(t.TempDir(), "trusted.p12"), filepath.Join(t.TempDir(), "own.p12")
	program(t, "keytool", "-importcert", "-noprompt", "-file", s.authority.CertFile, "-keystore", trusted, "-storepass", "secret")
	program(t, "openssl", "pkcs12", "-export", "-in", sensor.CertFile, "-inkey", sensor.KeyFile, "-out", own, "-passout", "pass:secret")
	send := []string{"-cp", program(t, "../../../interop/brokers/classpath"), "testdata/SecureSend.java", "ssl://" + s.port("openwire", "TLS"), trusted}
	program(t, "java", append(send, "", "app", "by password")...)
	program(t, "java", append(send, own, "", "by certificate")...)
	reader.expect(t, "by password", "by certificate")
}
