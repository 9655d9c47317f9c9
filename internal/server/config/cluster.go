package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Cluster makes the broker one node of several. Without peers it runs alone.
type Cluster struct {
	Node  string `json:"node"`
	Peers Peers  `json:"peers"`
	// Listen is where this node listens for the others, if not at its address among the peers.
	Listen Address    `json:"listen"`
	Secret string     `json:"secret"`
	TLS    ClusterTLS `json:"tls"`
	// Zone names what may fail with this node, such as its rack. A shard's replicas are spread over zones.
	Zone string `json:"zone"`
	// Replicas is how many nodes hold each shard of a cluster that forms now; 0 for 3.
	Replicas int `json:"replicas"`
}

// ClusterTLS names the PEM files by which nodes prove themselves to each other.
type ClusterTLS struct {
	Certificate string `json:"cert"`
	Key         string `json:"key"`
	Authorities string `json:"ca"`
}

// Peers has the address of each node, by its name.
type Peers map[string]string

const (
	maxNodes = 255
	// leastSecretBytes are too many to guess from the public key, which the cluster's port shows to anyone.
	leastSecretBytes = 16
)

var (
	nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	hostName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
)

// UnmarshalText reads NAME=HOST:PORT,NAME=HOST:PORT.
func (p *Peers) UnmarshalText(text []byte) error {
	*p = Peers{}
	for item := range strings.SplitSeq(string(text), ",") {
		name, address, found := strings.Cut(item, "=")
		if name, address = strings.TrimSpace(name), strings.TrimSpace(address); !found {
			return fmt.Errorf("%q is not NAME=HOST:PORT", item)
		}
		if _, twice := (*p)[name]; twice {
			return fmt.Errorf("the node %q stands twice", name)
		}
		(*p)[name] = address
	}
	return nil
}

// Check says what is wrong with a name or an address.
func (p Peers) Check() error {
	if len(p) > maxNodes {
		return fmt.Errorf("a cluster has at most %d nodes", maxNodes)
	}
	byAddress := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(p)) {
		if !nodeName.MatchString(name) {
			return fmt.Errorf("%q is not a node's name, which has up to 63 letters, digits, dots, dashes and underscores", name)
		}
		address, err := plainPeerAddress(p[name])
		if err != nil {
			return fmt.Errorf("the address of %s, %q, %w", name, p[name], err)
		} else if other, taken := byAddress[address]; taken {
			return fmt.Errorf("%s and %s have the same address", other, name)
		}
		byAddress[address] = name
	}
	return nil
}

// plainPeerAddress returns one spelling for all that mean the same.
func plainPeerAddress(address string) (string, error) {
	host, port, _ := net.SplitHostPort(address)
	number, badPort := strconv.ParseUint(port, 10, 16)
	ip, notIP := netip.ParseAddr(host)
	switch {
	case badPort != nil || number == 0 || notIP != nil && !hostName.MatchString(host):
		return "", errors.New("is not HOST:PORT")
	case ip.IsUnspecified():
		return "", errors.New("is not one that the others can connect to; to listen on every interface, set cluster.listen")
	case notIP == nil:
		host = ip.Unmap().String()
	}
	return fmt.Sprint(strings.ToLower(host), " ", number), nil
}

// On reports whether there is a cluster.
func (c *Cluster) On() bool { return len(c.Peers) > 0 }

// ListenAddress is where this node listens for the others.
func (c *Cluster) ListenAddress() string { return cmp.Or(string(c.Listen), c.Peers[c.Node]) }

func (c *Cluster) check() error {
	c.Secret = strings.TrimSpace(c.Secret) // one that was read from a file may end in a newline on one node, and not on another
	hasTLS := c.TLS != ClusterTLS{}
	if err := c.Peers.Check(); err != nil {
		return at("peers", err)
	}
	switch _, listed := c.Peers[c.Node]; {
	case !c.On() && c.Node != "":
		return at("node", errors.New("a node needs its cluster's peers: give --peers NAME=HOST:PORT,... or cluster.peers"))
	case !c.On():
	case c.Node == "":
		return at("peers", errors.New("say which of the peers this node is, with --node or cluster.node"))
	case !listed:
		return at("node", fmt.Errorf("%q is not among the peers, which are %s", c.Node, strings.Join(slices.Sorted(maps.Keys(c.Peers)), ", ")))
	case c.Zone != "" && !nodeName.MatchString(c.Zone):
		return at("zone", fmt.Errorf("%q is not a zone's name, which has up to 63 letters, digits, dots, dashes and underscores", c.Zone))
	case c.Replicas != 0 && c.Replicas != 3 && c.Replicas != 5:
		return at("replicas", fmt.Errorf("each shard is on 3 nodes or on 5, and not on %d", c.Replicas))
	case c.Listen == Off:
		return at("listen", errors.New("a node of a cluster has to listen for the others"))
	case c.Secret == "" && !hasTLS:
		return at("peers", errors.New("nodes have to prove themselves to each other: set ACTORMQ_CLUSTER_SECRET, cluster.secret or cluster.tls"))
	case c.Secret != "" && hasTLS:
		return at("secret", errors.New("give a secret or tls, not both"))
	case !hasTLS && len(c.Secret) < leastSecretBytes:
		return at("secret", fmt.Errorf("it is short enough to guess; use %d random characters or more, such as from `openssl rand -hex 24`", leastSecretBytes))
	case hasTLS && (c.TLS.Certificate == "" || c.TLS.Key == "" || c.TLS.Authorities == ""):
		return at("tls", errors.New("it needs a cert, a key and a ca"))
	}
	return nil
}

func (found *doubts) inCluster(c *Cluster) {
	// A node that is being added may list any number.
	if n := len(c.Peers); n == 1 {
		found.add(errors.New("a cluster of one keeps no second copy; add two more nodes"), "cluster", "peers")
	} else if n == 2 {
		found.add(errors.New("if these two form a cluster, it stops when either does; use three"), "cluster", "peers")
	}
}
