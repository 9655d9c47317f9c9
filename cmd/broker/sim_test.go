package main_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/testcert"
)

// simulate runs `broker sim` with these variables, and returns its output and exit code.
func simulate(t *testing.T, env []string, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	var out, errs strings.Builder
	cmd := exec.CommandContext(t.Context(), brokertest.Binary(t), append([]string{"sim"}, args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), &out, &errs
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func scenarioFile(t *testing.T, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "scenario.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestSimGivesOneHistoryOnOneCoreOrTwo(t *testing.T) {
	one, _, code := simulate(t, []string{"GOMAXPROCS=1"}, "flaky-mobile", "--seed", "7", "--json")
	two, _, _ := simulate(t, []string{"GOMAXPROCS=2"}, "flaky-mobile", "--seed", "7", "--json")
	var result map[string]json.RawMessage
	if err := json.Unmarshal([]byte(one), &result); err != nil || code != 0 || one != two || string(result["verdict"]) != `"pass"` {
		t.Fatalf("exit %d, %v:\n%s%s", code, err, one, two)
	}
	for _, key := range []string{"acknowledged", "delivered", "redelivered", "lost", "duplicated", "reordered", "digest"} {
		if result[key] == nil {
			t.Errorf("%s is missing from %s", key, one)
		}
	}
}

func TestTheSwarmGivesOneDigestOnOneCoreOrTwo(t *testing.T) {
	one, errs, code := simulate(t, []string{"GOMAXPROCS=1"}, "swarm", "--seeds", "1-30", "--json")
	two, _, _ := simulate(t, []string{"GOMAXPROCS=2"}, "swarm", "--seeds", "1-30", "--json")
	if code != 0 || one != two || !strings.Contains(one, `"branches"`) {
		t.Fatalf("exit %d:\n%s%s%s", code, one, two, errs)
	}
}

func TestADrawnScenarioRunsTheSameFromItsFile(t *testing.T) {
	digest := func(name string) string {
		out, errs, _ := simulate(t, nil, name, "--seed", "12", "--json", "--log")
		var result struct{ Digest string }
		if err := json.Unmarshal([]byte(out), &result); err != nil || !strings.Contains(errs, "connection closed") {
			t.Fatalf("%v: %s%s", err, out, errs)
		}
		return result.Digest
	}
	shown, _, _ := simulate(t, nil, "show", "swarm", "--seed", "12")
	if drawn, written := digest("swarm"), digest(scenarioFile(t, shown)); drawn != written {
		t.Errorf("got %s and %s", drawn, written)
	}
}

func TestSimPrintsACommandThatReplaysAFailure(t *testing.T) {
	shown, _, _ := simulate(t, nil, "show", "noisy-neighbour")
	file, page := scenarioFile(t, strings.Replace(shown, "500ms", "1ms", 1)), filepath.Join(t.TempDir(), "report.html")
	swept, _, code := simulate(t, nil, file, "--seeds", "3-4", "--duration", "5s", "--report", page)
	_, story, _ := strings.Cut(swept, "First violation: ")
	_, command, _ := strings.Cut(story, "broker sim ")
	if code != 1 || command != file+" --seed 3 --duration 5s\n" {
		t.Fatalf("exit %d:\n%s", code, swept)
	}
	if again, _, code := simulate(t, nil, strings.Fields(command)...); code != 1 || !strings.HasSuffix(again, story) {
		t.Errorf("exit %d:\n%s", code, again)
	}
	if html, err := os.ReadFile(page); err != nil || !strings.Contains(string(html), "seed 3: fail") {
		t.Errorf("the report: %v", err)
	}
}

func TestSimRefusesWhatItCannotRun(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() { // it is no broker: it hangs up
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			_ = socket.Close()
		}
	}()
	target := "mqtt://me:secret@" + listener.Addr().String()
	for want, args := range map[string][]string{
		"name one scenario":           {},
		"is no file, and none of":     {"flaky"},
		"is not a rising range":       {"flaky-mobile", "--seeds", "9-1"},
		"is not a time with a unit":   {"flaky-mobile", "--duration", "10"},
		"a target is mqtt://":         {"flaky-mobile", "--target", strings.Replace(target, "mqtt", "http", 1)},
		"needs a stomp:// target too": {"cdc-pipeline", "--target", target},
		"could not log in":            {"flaky-mobile", "--target", target},
	} {
		if out, errs, code := simulate(t, nil, args...); code != 1 || out != "" || !strings.Contains(errs, want) || strings.Contains(errs, "secret") {
			t.Errorf("%v: exit %d, %q, %q", args, code, out, errs)
		}
	}
}

const briefScenario = `
duration: 1s
groups:
  - devices:
      - name: phone
        count: 3
        publish: [{topic: "up/{id}", qos: 2, every: 50ms}]
        subscribe: [{topic: down, qos: 2}]
    backends:
      - name: app
        publish: [{topic: down, every: 50ms}]
        subscribe: [{topic: up/+}]
faults:
  - {kind: cut, on: phone, every: 200ms}
  - {kind: stall, on: app, at: 200ms, for: 200ms}
  - {kind: kill, on: app, at: 600ms, for: 10ms}
`

func TestSimDrivesARealBrokerAndLeavesNoSession(t *testing.T) {
	b := brokertest.Start(t)
	out, errs, code := simulate(t, nil, scenarioFile(t, briefScenario), "--json", "--target", "mqtt://"+b.MQTT, "--target", "stomp://"+b.STOMP)
	var result struct{ Acknowledged, Delivered, Faults int }
	if err := json.Unmarshal([]byte(out), &result); err != nil || code != 0 || result.Acknowledged == 0 || result.Delivered <= result.Acknowledged || result.Faults == 0 {
		t.Fatalf("exit %d, %v: %s%s", code, err, out, errs)
	}
	brokertest.Eventually(t, "the sessions to be gone", func() bool {
		response, err := http.Get(b.URL() + "/api/v1/subscribers")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		listed, err := io.ReadAll(response.Body)
		return err == nil && response.StatusCode == http.StatusOK && !strings.Contains(string(listed), "sim-")
	})
}

const everyProtocol = `
duration: 1s
groups:
  - devices:
      - name: lamp
        protocol: mqtt5
        publish: [{topic: "state/{id}", retain: true, every: 100ms}]
    backends:
      - name: till
        protocol: amqp
        publish: [{queue: orders, every: 50ms}]
        subscribe: [{topic: state/+}]
      - name: billing
        xa: true
        subscribe: [{queue: orders, transaction: 2, forward: invoices}]
      - name: ledger
        protocol: stomp
        subscribe: [{queue: invoices}]
faults:
  - {kind: cut, every: 500ms}
`

func TestSimDrivesEveryProtocolOverTLS(t *testing.T) {
	authority, protocols, listeners := testcert.Authority(t), []string{"mqtt", "stomp", "openwire", "amqp"}, "listeners:\n"
	server := authority.Issue(t, "localhost")
	for _, protocol := range protocols {
		listeners += fmt.Sprintf("- {protocol: %s, address: '127.0.0.1:0', tls: {cert: %s, key: %s}}\n", protocol, server.CertFile, server.KeyFile)
	}
	b, args := brokertest.Start(t, brokertest.Config(t, listeners)), []string{scenarioFile(t, everyProtocol)}
	for _, protocol := range protocols {
		args = append(args, "--target", protocol+"s://"+regexp.MustCompile(protocol + ` on (\S+) \(TLS`).FindStringSubmatch(b.Log())[1])
	}
	if _, errs, code := simulate(t, nil, args...); code != 1 || !strings.Contains(errs, "certificate") {
		t.Errorf("without the authority: exit %d, %s", code, errs)
	}
	if out, errs, code := simulate(t, nil, append(args, "--ca", authority.CertFile)...); code != 0 || strings.Contains(out, "Warning") {
		t.Errorf("exit %d: %s%s", code, out, errs)
	}
}
