package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

const (
	threePeers = "a=10.0.0.1:7000,b=b.example:7000,c=[fd00::3]:7000"
	longSecret = "sesame-sesame-sesame"
)

func TestAClusterFromFlagsVariablesOrTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	want := Cluster{Node: "b", Peers: Peers{"a": "10.0.0.1:7000", "b": "b.example:7000", "c": "[fd00::3]:7000"}, Secret: longSecret}
	secret := map[string]string{"ACTORMQ_CLUSTER_SECRET": longSecret}
	c := must(load(secret, "--node=b", "--peers", strings.ReplaceAll(threePeers, ",", " , ")))
	same(t, "from flags", c.Cluster, want)
	same(t, "its port", c.Cluster.ListenAddress(), "b.example:7000")
	same(t, "its warnings", c.Warnings(nil), nil)

	c = must(load(map[string]string{"ACTORMQ_CLUSTER_SECRET": longSecret + "\r\n", "ACTORMQ_CLUSTER_NODE": "b", "ACTORMQ_CLUSTER_PEERS": threePeers}))
	same(t, "from variables", c.Cluster, want)

	write(t, "c", "cluster:\n  node: a\n  peers: {a: 10.0.0.1:7000, b: b.example:7000, c: \"[fd00::3]:7000\"}\n  secret: "+longSecret)
	same(t, "from the file", must(load(nil, "--config=c", "--node=b")).Cluster, want)
	c = must(load(nil, "--config=c", "--node=x", "--peers=x=localhost:1"))
	same(t, "the flag's peers replace the file's", c.Cluster.Peers, Peers{"x": "localhost:1"})
	same(t, "a cluster of one", c.Warnings(nil), []string{"--peers: a cluster of one keeps no second copy; add two more nodes"})

	same(t, "a secret alone makes a cluster", must(load(secret)).Cluster.On(), false)

	dir := t.TempDir()
	write(t, filepath.Join(dir, "c"), "cluster: {listen: ':7001', tls: {cert: c.pem, key: /k.pem, ca: ca.pem}}")
	c = must(load(nil, "--config", filepath.Join(dir, "c"), "--node=b", "--peers", threePeers))
	same(t, "its files", c.Cluster.TLS, ClusterTLS{filepath.Join(dir, "c.pem"), "/k.pem", filepath.Join(dir, "ca.pem")})
	same(t, "another port", c.Cluster.ListenAddress(), ":7001")
}

func TestMistakesInThePeers(t *testing.T) {
	const others = ",b=h:2,c=h:3"
	for peers, want := range map[string]string{
		"h:1,h:2,h:3":                            `--peers: "h:1" is not NAME=HOST:PORT`,
		"a=h:1" + others + ",":                   `--peers: "" is not NAME=HOST:PORT`,
		"a=h:1,a=h:2,c=h:3":                      `--peers: the node "a" stands twice`,
		"a/1=h:1" + others:                       `--peers: "a/1" is not a node's name`,
		"a=H:02" + others:                        "--peers: a and b have the same address",
		"a=[::1]:1,b=[0::1]:1,c=h:1":             "--peers: a and b have the same address",
		"a=h" + others:                           `--peers: the address of a, "h", is not HOST:PORT`,
		"a=:1" + others:                          `--peers: the address of a, ":1", is not HOST:PORT`,
		"a=h:0" + others:                         `--peers: the address of a, "h:0", is not HOST:PORT`,
		"a=h:65536" + others:                     `--peers: the address of a, "h:65536", is not HOST:PORT`,
		"a=tcp://h:1" + others:                   `--peers: the address of a, "tcp://h:1", is not HOST:PORT`,
		"a=${HOST}:1" + others:                   `--peers: the address of a, "${HOST}:1", is not HOST:PORT`,
		"a=h:1 b=h:2 c=h:3":                      `--peers: the address of a, "h:1 b=h:2 c=h:3", is not HOST:PORT`,
		"a=0.0.0.0:1" + others:                   `--peers: the address of a, "0.0.0.0:1", is not one that the others can connect to; to listen on every interface, set cluster.listen`,
		"A=h:1" + others:                         `--node: "a" is not among the peers, which are A, b, c`,
		"":                                       "--node: a node needs its cluster's peers",
		"a=h:1,d=h:4,e=h:5" + others:             "<nil>",
		"a=[fe80::1%eth0]:1,b=svc_2.:1,c=h:1000": "<nil>",
	} {
		_, err := load(map[string]string{"ACTORMQ_CLUSTER_SECRET": longSecret}, "--node=a", "--peers="+peers)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, want) {
			t.Errorf("%q:\n got %s\nwant %s", peers, got, want)
		}
	}
}

func TestMistakesInAClustersKeysNeverShowTheSecret(t *testing.T) {
	t.Chdir(t.TempDir())
	const peers, secret = "  peers: " + threePeers + "\n", "  secret: " + longSecret + "\n"
	const node = peers + "  node: a\n"
	for text, want := range map[string]string{
		node:                                     "c:2: cluster.peers: nodes have to prove themselves to each other: set ACTORMQ_CLUSTER_SECRET",
		node + "  secret: sesame":                "c:4: cluster.secret: it is short enough to guess; use 16 random characters or more",
		node + "  secret: [" + longSecret + "]":  "c:4: cluster.secret: expected a single value",
		node + "  secret: *" + longSecret:        "c:4: this is not valid YAML (unknown anchor)",
		node + "  secrte: " + longSecret:         `c:4: cluster.secrte: unknown key; did you mean "secret"?`,
		node + secret + "  tls: {cert: a}":       "c:4: cluster.secret: give a secret or tls, not both",
		node + "  tls: {cert: a, key: b}":        "c:4: cluster.tls: it needs a cert, a key and a ca",
		node + secret + "  listen: off":          "c:5: cluster.listen: a node of a cluster has to listen for the others",
		node + secret + "  listen: everywhere":   `c:5: cluster.listen: "everywhere" is not an address`,
		peers + secret:                           "c:2: cluster.peers: say which of the peers this node is",
		secret + "  peers:\n  - a=h:1":           `c:3: cluster.peers: expected keys and values, as in "key: value", with no "-" before them`,
		secret + "  peers: {a: h:1,\n   a: h:2}": `c:4: the key "a" already stands on line 3`,
		secret + "  peers: {a: }":                `c:3: cluster.peers: the address of a, "", is not HOST:PORT`,
	} {
		write(t, "c", "cluster:\n"+text)
		_, err := load(nil, "--config=c")
		if got := fmt.Sprint(err); !strings.HasPrefix(got, want) || strings.Contains(got, "sesame") {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestTheDataFolderIsFoundWithoutANodesNameOrSecret(t *testing.T) {
	file := filepath.Join(t.TempDir(), "c")
	write(t, file, "data: /var/mq\ncluster: {peers: '"+threePeers+"'}")
	dir, err := DataFolder(new(pflag.FlagSet), func(name string) string { return map[string]string{"ACTORMQ_CONFIG": file}[name] })
	same(t, "the folder", fmt.Sprint(dir, " ", err), "/var/mq <nil>")
}
