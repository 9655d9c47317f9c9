//go:build interop

// Package examples runs the examples against the real binary.
package examples

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"actormq/internal/testkit/brokertest"
)

// program is a running Java example.
type program struct {
	t     *testing.T
	cmd   *exec.Cmd
	lines *bufio.Scanner
}

func java(t *testing.T, args ...string) *program {
	t.Helper()
	classpath, err := exec.Command("../interop/brokers/classpath").Output()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	options := []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", strings.TrimSpace(string(classpath))}
	cmd := exec.CommandContext(ctx, "java", append(options, args...)...)
	cmd.Stderr = os.Stderr
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait()
	})
	if err != nil {
		t.Fatal(err)
	}
	return &program{t, cmd, bufio.NewScanner(output)}
}

func (p *program) prints(want string) {
	p.t.Helper()
	if p.lines.Scan(); p.lines.Text() != want {
		p.t.Fatalf("got %q, want %q", p.lines.Text(), want)
	}
}

func (p *program) ends() {
	p.t.Helper()
	p.prints("")
	if err := p.cmd.Wait(); err != nil {
		p.t.Fatal(err)
	}
}

func TestInteropSensorToJMS(t *testing.T) {
	broker := brokertest.Start(t)
	measure := func(room, celsius string) {
		_, port, _ := net.SplitHostPort(broker.MQTT)
		if output, err := exec.Command("sensor-to-jms/sensor.sh", room, celsius, port).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	backend := func() *program {
		p := java(t, "sensor-to-jms/Backend.java", "tcp://"+broker.OpenWire)
		p.prints("waiting for readings")
		return p
	}
	first := backend()
	measure("kitchen", "21.5")
	first.prints("kitchen 21.5")
	broker.Restart() // which ends the backend
	measure("attic", "9")
	backend().prints("attic 9")
}

func TestInteropChangeDataCaptureThroughSIGKILL(t *testing.T) {
	const changes, killEvery = 10_000, 2_510
	broker := brokertest.Start(t)
	url, count := "tcp://"+broker.OpenWire, fmt.Sprint(changes)
	replicas := []*program{
		java(t, "change-data-capture/Replica.java", url, count, "cdc.search"),
		java(t, "change-data-capture/Replica.java", url, count, "cdc.warehouse"),
	}
	capture := java(t, "change-data-capture/Capture.java", url, count, "cdc.search", "cdc.warehouse")
	for position := 1; position <= changes; position++ {
		for _, replica := range replicas {
			replica.prints(fmt.Sprintf("%d UPDATE accounts SET balance = %d", position, position*10))
		}
		if position%killEvery == 0 {
			broker.Restart()
		}
	}
	for _, p := range append(replicas, capture) {
		p.ends()
	}
}
