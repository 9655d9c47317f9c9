//go:build interop

// Package deploy_test runs what deploy/ holds, with loopback addresses in place of a container network's.
package deploy_test

import (
	"bufio"
	"encoding/json"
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
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"actormq/internal/testkit/brokertest"
)

const password = "only-for-tests"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// subnet is the start of loopback addresses that no other process's tests use, so that the ports can stay as they are.
func subnet() string { return fmt.Sprintf("127.%d.%d.", 1+os.Getpid()>>8%250, os.Getpid()%256) }

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// background runs a program until the test ends.
func background(t *testing.T, cmd *exec.Cmd) {
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if t.Failed() {
			t.Logf("%s:\n%s", cmd.Path, &output)
		}
	})
}

// call returns the status 0 if there is no answer.
func call(method, url, body string) (status int, reply string) {
	request := must(http.NewRequest(method, url, strings.NewReader(body)))
	request.SetBasicAuth("admin", password)
	response, err := (&http.Client{Timeout: brokertest.Patience, Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // the caller judges what came
	return response.StatusCode, string(text)
}

func startCompose(t *testing.T) (nodes brokertest.Cluster) {
	read := func(name string) string {
		return strings.ReplaceAll(string(must(os.ReadFile("../../deploy/compose/"+name))), "172.28.61.", subnet())
	}
	config := read("config/broker.yaml")
	peers := regexp.MustCompile(`peers: (\S+)`).FindStringSubmatch(config)[1]
	for _, service := range regexp.MustCompile(`(?s)--node, (\w+)\].*?ipv4_address: ([\d.]+)`).FindAllStringSubmatch(read("compose.yaml"), -1) {
		name, ip := service[1], service[2]
		n := brokertest.NewNode(t, t.TempDir(), name, peers, brokertest.Config(t, strings.ReplaceAll(config, `address: ":`, `address: "`+ip+":")))
		n.MQTT, n.STOMP, n.OpenWire, n.AMQP, n.WS, n.HTTP, n.AdminPassword = "off", "off", "off", "off", "off", ip+":8161", password
		n.Restart()
		nodes = append(nodes, n)
	}
	nodes.Settle()
	background(t, exec.Command("haproxy", "-db", "-f", writeFile(t, "haproxy.cfg", read("haproxy.cfg"))))
	return nodes
}

func TestInteropHAProxyCarriesClientsThroughTheLossOfANode(t *testing.T) {
	nodes, front := startCompose(t), subnet()+"2"
	api := "http://" + front + ":8161/api/v1"
	brokertest.Eventually(t, "a user is added through HAProxy", func() bool {
		status, _ := call(http.MethodPost, api+"/groups/default/users", `{"name": "app", "password": "secret"}`)
		return status == http.StatusCreated
	})
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(subnet() + "99")}}
	everyProtocolAnswers(t, dialer, front)

	const messages = 40
	arrived := make(chan string, 10*messages)
	connect := func(id string) mqtt.Client {
		client := mqtt.NewClient(mqtt.NewClientOptions().AddBroker("tcp://" + front + ":1883").SetDialer(dialer).SetClientID(id).
			SetUsername("app").SetPassword("secret").SetCleanSession(false).SetMaxReconnectInterval(200 * time.Millisecond).
			SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) { arrived <- string(m.Payload()) }))
		brokertest.Eventually(t, id+" is connected", func() bool { return confirmed(client.Connect()) })
		t.Cleanup(func() { client.Disconnect(0) })
		return client
	}
	if !confirmed(connect("reader").Subscribe("orders", 1, nil)) {
		t.Fatal("the subscription was not confirmed")
	}
	writer := connect("writer")
	var client struct {
		Address string `json:"remote_address"`
	}
	if _, reply := call(http.MethodGet, api+"/client?name=writer", ""); json.Unmarshal([]byte(reply), &client) != nil || !strings.HasPrefix(client.Address, subnet()+"99:") {
		t.Errorf("the broker does not see the client's own address: %s", reply)
	}

	owed := map[string]bool{}
	for i := range messages {
		if i == messages/2 {
			leader, _ := nodes.Settle()
			leader.Kill()
		}
		body := fmt.Sprint(i)
		brokertest.Eventually(t, "message "+body+" is confirmed", func() bool { return confirmed(writer.Publish("orders", 1, false, body)) })
		owed[body] = true
	}
	for deadline := time.After(brokertest.Patience); len(owed) > 0; {
		select {
		case body := <-arrived:
			delete(owed, body)
		case <-deadline:
			t.Fatalf("these were confirmed, and never came: %v", owed)
		}
	}
	everyProtocolAnswers(t, dialer, front)
	if status, reply := call(http.MethodGet, api+"/cluster", ""); status != http.StatusOK {
		t.Errorf("the console's port answers %d: %s", status, reply)
	}
}

func confirmed(token mqtt.Token) bool {
	return token.WaitTimeout(2*time.Second) && token.Error() == nil
}

// everyProtocolAnswers greets each port but MQTT's as often as there are nodes.
func everyProtocolAnswers(t *testing.T, dialer *net.Dialer, front string) {
	const wireFormatInfo = "\x00\x00\x00\x16\x01ActiveMQ\x00\x00\x00\x0c\x01\x00\x00\x00\x04\x00\x00\x00\x00"
	for port, exchange := range map[string][2]string{
		"61613": {"CONNECT\naccept-version:1.2\nlogin:app\npasscode:secret\n\n\x00", "CONNECTED"},
		"61616": {wireFormatInfo, "ActiveMQ"},
		"5672":  {"AMQP\x03\x01\x00\x00", "AMQP"},
		"61614": {"GET / HTTP/1.1\r\nHost: broker\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n" +
			"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Protocol: mqtt\r\n\r\n", " 101 "},
	} {
		for range 3 {
			conn := must(dialer.Dial("tcp", front+":"+port))
			_ = conn.SetDeadline(time.Now().Add(brokertest.Patience)) // the read reports a closed socket
			must(conn.Write([]byte(exchange[0])))
			for answer, from := "", bufio.NewReader(conn); !strings.Contains(answer, exchange[1]); {
				b, err := from.ReadByte()
				if answer += string(rune(b)); err != nil {
					t.Fatalf("port %s answered %q, and then: %v", port, answer, err)
				}
			}
			_ = conn.Close()
		}
	}
}
