package node_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"actormq/internal/server/config"
	"actormq/internal/server/node"
	"actormq/internal/testkit/brokertest"
	"actormq/persistence/datadir"
)

// slowStart starts a broker whose recovery lasts until finish, and returns once its HTTP port is open.
func slowStart(t *testing.T) (address string, finish func(error) (*node.Node, error)) {
	cfg := config.Default()
	cfg.Data, cfg.Memory.Max = filepath.Join(t.TempDir(), "data"), 4<<30
	cfg.Listeners = []config.Listener{{Protocol: config.HTTP, Address: "127.0.0.1:0"}, {Protocol: config.MQTT, Address: "127.0.0.1:0"}}
	core, logs := observer.New(zap.InfoLevel)
	outcome, started := make(chan error), make(chan error)
	var n *node.Node
	go func() {
		var err error
		n, err = node.StartWith(cfg, zap.New(core), func(dir string, options datadir.Options) (*datadir.Store, error) {
			if err := <-outcome; err != nil {
				return nil, err
			}
			return datadir.Open(dir, options)
		})
		started <- err
	}()
	brokertest.Eventually(t, "the HTTP port opens", func() bool { return logs.FilterMessageSnippet("still recovering").Len() > 0 })
	listener, _ := logs.FilterMessageSnippet("still recovering").All()[0].ContextMap()["listener"].(string)
	return strings.TrimPrefix(listener, "http on "), func(failure error) (*node.Node, error) {
		outcome <- failure
		err := <-started
		return n, err
	}
}

func TestOnlyLivezAnswersDuringRecovery(t *testing.T) {
	t.Parallel()
	address, finish := slowStart(t)
	expect := func(path string, want int, text string) {
		t.Helper()
		status, reply := call(t, &brokertest.Broker{HTTP: address}, "", http.MethodGet, path, "")
		if status != want || !strings.Contains(reply, text) {
			t.Errorf("%s: got %d %q, want %d with %q", path, status, reply, want, text)
		}
	}
	expect("/livez", http.StatusOK, "ok")
	for _, path := range []string{"/healthz", "/readyz", "/api/v1/queues"} {
		expect(path, http.StatusServiceUnavailable, "recovering")
	}
	n := must(finish(nil))
	defer func() { ok(t, n.Stop(context.Background())) }()
	for _, path := range []string{"/livez", "/healthz", "/readyz", "/api/v1/queues"} {
		expect(path, http.StatusOK, "")
	}
	if got, want := n.Broker.MemoryBytes, int64(2<<30); got <= 0 || got > want { // the machine may allow less
		t.Errorf("the groups may hold %d bytes, want at most %d", got, want)
	}
}

func TestAFailedRecoveryClosesTheHTTPPort(t *testing.T) {
	t.Parallel()
	address, finish := slowStart(t)
	socket := must(net.Dial("tcp", address))
	defer socket.Close()
	refused(t, errorOf(finish(errors.New("the disk is gone"))), "the disk is gone")
	_, _ = io.WriteString(socket, "GET /livez HTTP/1.0\r\n\r\n")
	if reply, _ := io.ReadAll(socket); len(reply) > 0 {
		t.Errorf("it still answers: %q", reply)
	}
}

func TestTheLowestMemoryLimitCounts(t *testing.T) {
	t.Parallel()
	cases := map[string]string{
		"ACTORMQ_MEMORY_MAX=200MiB":                   `"allowance":"200 MiB","set_by":"memory.max","for_groups":"100 MiB","go_soft_limit":"170 MiB"`,
		"ACTORMQ_MEMORY_MAX=200MiB GOMEMLIMIT=160MiB": `"allowance":"160 MiB","set_by":"GOMEMLIMIT","for_groups":"80 MiB","go_soft_limit":"160 MiB"`,
		"ACTORMQ_MEMORY_MAX=200MiB GOMEMLIMIT=300MiB": `"allowance":"200 MiB","set_by":"memory.max","for_groups":"100 MiB","go_soft_limit":"300 MiB"`,
		"GOMEMLIMIT=off":                              `"set_by":"the `,
		"ACTORMQ_MEMORY_MAX=512":                      "ACTORMQ_MEMORY_MAX: 512 B is too little",
	}
	if runtime.GOOS == "linux" {
		cases["ulimit -d 400000;"] = `"set_by":"RLIMIT_DATA"`
	}
	for limits, want := range cases {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", limits+` exec "$@"`, "sh", brokertest.Binary(t), "serve", "--data", t.TempDir(),
			"--log-format=json", "--mqtt=0", "--stomp=off", "--openwire=off", "--amqp=off", "--ws=off", "--http=off")
		cmd.Env = append(os.Environ(), "GOMEMLIMIT=")
		lines := bufio.NewScanner(must(cmd.StderrPipe()))
		ok(t, cmd.Start())
		var said string
		for !strings.Contains(said, "memory is bounded") && lines.Scan() {
			said += lines.Text()
		}
		_, _ = cmd.Process.Kill(), cmd.Wait()
		contains(t, said, want)
	}
}
