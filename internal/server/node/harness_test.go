package node_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"actormq/internal/base/message"
	"actormq/internal/testkit/brokertest"
)

var queue, topic = message.QueueNamed, message.TopicNamed

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// refused wants an error that holds one of the texts.
func refused(t testing.TB, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err != nil && strings.Contains(err.Error(), text) {
			return
		}
	}
	t.Fatalf("got %v, want an error with one of %q", err, texts)
}

// The words in which the four protocols refuse.
var (
	badLogin = []string{"reason 0x86", "bad user name or password", "SASL PLAIN auth failed"}
	denied   = []string{"reason 0x87", "not authorized", "SASL PLAIN auth failed", "SASL ANONYMOUS auth failed", "no supported auth mechanism"}
	atQuota  = []string{"reason 0x97", "limit reached"}
)

// run runs the binary. Its error holds all that it printed.
func run(t testing.TB, input string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), brokertest.Binary(t), args...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, output)
	}
	return string(output), err
}

// command runs a command against a broker, with the tests' password on its standard input.
func command(t testing.TB, b *brokertest.Broker, line string) string {
	t.Helper()
	output, err := run(t, "secret\n", append(strings.Fields(line), "--url", b.URL())...)
	ok(t, err)
	return output
}

// call makes an HTTP request, as the given operator if there is one.
func call(t testing.TB, b *brokertest.Broker, operator, method, path, body string) (status int, reply string) {
	request := must(http.NewRequestWithContext(t.Context(), method, b.URL()+path, strings.NewReader(body)))
	if operator != "" {
		request.SetBasicAuth(operator, "secret")
	}
	response, err := http.DefaultClient.Do(request)
	ok(t, err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// reload rewrites the file that a flag from brokertest.Config names, and waits for the broker's verdict.
func reload(t *testing.T, b *brokertest.Broker, flag, yaml string) (log string) {
	t.Helper()
	ok(t, os.WriteFile(strings.TrimPrefix(flag, "--config="), []byte(yaml), 0o600))
	earlier := len(b.Log())
	b.Signal(syscall.SIGHUP)
	brokertest.Eventually(t, "the broker has read the file", func() bool { return strings.Contains(b.Log()[earlier:], " reloaded") })
	return b.Log()[earlier:]
}
