//go:build interop

package console_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
)

// Every site has this admin of the whole broker, beside those of its configuration.
const adminName, adminPassword = "admin", "secret"

// site is a broker, and the way to its console.
type site struct {
	t *testing.T
	// broker is the node that serves the console. Clients connect to it too.
	broker *brokertest.Broker
	// nodes has the one broker, or the cluster's three.
	nodes brokertest.Cluster
	// url is the console's address, with a slash at its end.
	url string
	// config is the path of the file that all nodes read.
	config string
}

// eachSite runs a test on a single node over plain HTTP, and on a cluster that is reached over TLS,
// through a reverse proxy that adds a path prefix, at a node that does not lead the default group.
func eachSite(t *testing.T, configYAML string, test func(t *testing.T, s *site)) {
	t.Helper()
	t.Run("single", func(t *testing.T) {
		t.Parallel()
		test(t, singleSite(t, configYAML))
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		test(t, clusterSite(t, configYAML))
	})
}

func newSite(t *testing.T, configYAML string) *site {
	t.Helper()
	s := &site{t: t, config: filepath.Join(t.TempDir(), "actormq.yaml")}
	s.configure(configYAML)
	return s
}

// configure writes the configuration file. The nodes read it at their next start or reload.
func (s *site) configure(configYAML string) {
	s.t.Helper()
	if err := os.WriteFile(s.config, []byte(configYAML), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) start(node *brokertest.Broker) {
	s.t.Helper()
	node.AdminPassword = adminPassword
	node.Restart()
	s.nodes = append(s.nodes, node)
}

func singleSite(t *testing.T, configYAML string) *site {
	t.Helper()
	s := newSite(t, configYAML)
	s.start(brokertest.New(t, t.TempDir(), "--config="+s.config))
	s.broker, s.url = s.nodes[0], s.nodes[0].URL()+"/"
	return s
}

func clusterSite(t *testing.T, configYAML string) *site {
	t.Helper()
	s, peers := newSite(t, configYAML), brokertest.Peers(t, 3)
	for _, name := range []string{"n0", "n1", "n2"} {
		s.start(brokertest.NewNode(t, t.TempDir(), name, peers, "--config="+s.config))
	}
	_, followers := s.nodes.Settle()
	s.broker = followers[0]
	s.url = proxy(t, s.broker)
	return s
}

// proxy serves a node's HTTP port over TLS under a path prefix, and returns the console's address there.
func proxy(t *testing.T, node *brokertest.Broker) string {
	const prefix = "/ops/mq"
	quiet := log.New(io.Discard, "", 0) // tests kill nodes
	mux := http.NewServeMux()
	mux.Handle(prefix+"/", http.StripPrefix(prefix, &httputil.ReverseProxy{ErrorLog: quiet, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: node.HTTP})
		r.SetXForwarded()
	}}))
	server := httptest.NewUnstartedServer(mux)
	server.Config.ErrorLog = quiet
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL + prefix + "/"
}

// open returns a browser that is logged in, at the overview.
func (s *site) open(user, password string) *browser {
	s.t.Helper()
	b := open(s.t, s.url)
	b.logIn(user, password)
	return b
}

// visit goes to a page of the console, such as "queues?group=a".
func (b *browser) visit(page string) {
	b.t.Helper()
	evaluate[string](b, "location.hash = `#/"+page+"`")
}

// call makes a request of the API as the site's admin, such as "POST /queues?group=a", and returns the answer. It must succeed.
func (s *site) call(request, body string) string {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.broker.URL()+"/api/v1"+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	r.Close = true
	r.Header.Set("Content-Type", "application/json")
	r.SetBasicAuth(adminName, adminPassword)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		s.t.Fatalf("%s: %s %s %v", request, response.Status, answer, err)
	}
	return string(answer)
}
