package main_test

import (
	"encoding/json"
	"io"
	"net"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/testcert"
)

// shell runs commands against one broker.
type shell struct {
	*testing.T
	env   []string
	input string
}

func shellFor(t *testing.T, b *brokertest.Broker) shell {
	return shell{T: t, env: []string{"ACTORMQ_URL=" + b.URL()}}
}

func (s shell) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), brokertest.Binary(s.T), args...)
	cmd.Env, cmd.Stdin = s.env, strings.NewReader(s.input)
	return cmd
}

func (s shell) run(args ...string) string {
	s.Helper()
	output, err := s.command(args...).CombinedOutput()
	if err != nil {
		s.Fatalf("broker %q: %v: %s", args, err, output)
	}
	return string(output)
}

var padding = regexp.MustCompile(` +`)

// expect wants the text in the output, whatever a table's padding.
func (s shell) expect(want string, args ...string) {
	s.Helper()
	if output := s.run(args...); !strings.Contains(padding.ReplaceAllString(output, " "), want) {
		s.Fatalf("broker %q: %q is not in:\n%s", args, want, output)
	}
}

func (s shell) fails(want string, args ...string) {
	s.Helper()
	if output, err := s.command(args...).CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
		s.Fatalf("broker %q: got %v, want a failure with %q:\n%s", args, err, want, output)
	}
}

func (s shell) await(want string, args ...string) {
	s.Helper()
	brokertest.Eventually(s.T, "the output holds "+want, func() bool { return strings.Contains(padding.ReplaceAllString(s.run(args...), " "), want) })
}

func TestAnOperatorsDayWithTheBinaryAlone(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	s := shellFor(t, b)
	id := strings.TrimSpace(s.run("send", "orders", "first", "--correlation-id", "c1"))
	shell{t, s.env, "second\nthird\n"}.run("send", "/queue/orders", "--lines", "-H", "n:=2", "-H", "kind=late")
	s.expect("first\n", "receive", "orders")
	s.expect("now settled queue://orders", "trace", id)

	b.Restart()
	s.expect("default orders 2 0 3 1 ", "queues")
	s.expect("default queue://orders ", "disk")
	s.expect("Queue orders holds 2 messages", "status")
	s.expect("Start its consumer.", "status")
	s.expect("go on with --after 5-2", "browse", "orders", "--limit", "1")
	s.expect("kind late\nn 2\n\nthird\n", "browse", "orders", "5-3")
	s.expect("orders queue #1", "actors", "/groups/default")
	s.expect("orders\n", "__complete", "purge", "or")
	s.expect("second\n", "receive", "orders", "--selector", "n = 2")
	s.expect("purged 1 message\n", "purge", "orders")
	s.fails("no message came in time", "receive", "orders", "--timeout", "1ms")
	s.fails("has no queue://nothing", "purge", "nothing")

	s.run("send", "orders", "stale", "--ttl", "1ms")
	s.await("ActiveMQ.DLQ 1 ", "queues")
	s.expect("retried 1 message\n", "retry")
	s.expect("stale\n", "receive", "orders")
	s.run("receive", "orders", "--follow", "--timeout", "1ms")

	s.run("send", "mqtt://home/lamp", "on", "--retain")
	s.expect("default home.lamp 0 0 1 0 yes", "topics")
	s.expect("\non\n", "browse", "topic://home.lamp")
	b.Kill()
	s.fails("no answer from the broker", "status")
}

func TestReceiveLosesNothingWhenItDies(t *testing.T) {
	t.Parallel()
	s := shellFor(t, brokertest.Start(t))
	s.input = strings.Repeat("\xff\x00\n", 200_000) // more than a pipe holds
	s.run("send", "q")
	dying := s.command("receive", "q", "--raw")
	output, err := dying.StdoutPipe()
	if err == nil {
		err = dying.Start()
	}
	if err == nil {
		_, err = io.ReadFull(output, make([]byte, 1))
	}
	if err != nil {
		t.Fatal(err)
	}
	_, _ = dying.Process.Kill(), dying.Wait()
	if s.run("receive", "q", "--raw") != s.input {
		t.Fatal("the message did not come again, byte for byte")
	}
	s.expect("default q 0 ", "queues")
}

func TestUsersTextStaysTextOnATerminal(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	s := shellFor(t, b)
	const text, shown = "<b>\"\x1b[2J\u009b\u202e\a", `<b>"\x1b[2J\u009b\u202e\a`
	socket, err := net.Dial("tcp", b.STOMP)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	c := &queueClient{t: t, socket: socket}
	c.write("CONNECT\naccept-version:1.2\nhost:h\nclient-id:%s\n\n\x00SUBSCRIBE\nid:1\nreceipt:r\ndestination:/topic/%[1]s\nactivemq.subscriptionName:%[1]s\n\n\x00", text)
	c.expect("CONNECTED")
	c.expect("RECEIPT")
	s.run("send", text, text, "-n", "3", "-H", text+"="+text, "--correlation-id", text)
	for _, args := range [][]string{
		{"status"}, {"queues"}, {"topics"}, {"subscribers"}, {"clients"}, {"clients", "--name", text}, {"disk"}, {"actors"},
		{"browse", text}, {"browse", text, "5-3"}, {"trace", "--correlation-id", text}, {"receive", text},
	} {
		table, document := s.run(args...), s.run(append(args, "--json")...)
		if strings.ContainsAny(table+document, "\x1b\u009b\u202e\a") || !strings.Contains(table, shown[4:]) || !json.Valid([]byte(document)) {
			t.Errorf("broker %q printed %q and %q", args, table, document)
		}
	}
	s.fails(shown, "purge", text+"s")
}

func TestCommandsLogInOverTLS(t *testing.T) {
	t.Parallel()
	authority := testcert.Authority(t)
	server := authority.Issue(t, "localhost")
	b := brokertest.Start(t, brokertest.Config(t, "admins: {ada: {password: secret}}\ngroups: {acme: {}}\nlisteners:\n"+
		"- {protocol: http, address: '127.0.0.1:0', tls: {cert: "+server.CertFile+", key: "+server.KeyFile+"}}"))
	address := regexp.MustCompile(`http on (\S+) \(TLS`).FindStringSubmatch(b.Log())[1]
	s := shell{T: t, env: []string{"ACTORMQ_URL=https://" + address}}
	s.fails("certificate", "status")
	s.env = append(s.env, "ACTORMQ_CA="+authority.CertFile)
	s.fails("log in", "status")
	s.env = append(s.env, "ACTORMQ_PASSWORD=secret")
	s.run("send", "q", "x", "--user", "ada", "--group", "acme")
	s.expect("acme q 1 ", "queues", "--url", "https://ada:secret@"+address)
}
