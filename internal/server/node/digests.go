package node

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"time"

	"actormq/internal/server/config"
)

// declaration is what a node's configuration says of the whole cluster.
type declaration struct {
	digests map[string]string
	peers   []string // their names, in order
}

func declarationOf(cfg *config.Config) *declaration {
	return &declaration{digests(cfg, time.Now()), slices.Sorted(maps.Keys(cfg.Cluster.Peers))}
}

// usualReplicas is what no cluster.replicas stands for.
const usualReplicas = 3

// digests sums up what each node takes from its own file and machine, and all should have alike.
func digests(cfg *config.Config, now time.Time) map[string]string {
	offset := func(month time.Month) int {
		_, seconds := time.Date(now.Year(), month, 1, 0, 0, 0, 0, now.Location()).Zone()
		return seconds
	}
	all := map[string]string{"the time zone, which cron schedules follow": digest([]int{offset(time.January), offset(time.July)})}
	all["cluster.replicas"] = digest(cmp.Or(cfg.Cluster.Replicas, usualReplicas))
	// Links that are open outlast a change of these, so nothing else would show that new ones will fail.
	if secret := cfg.Cluster.Secret; secret != "" {
		all["cluster.secret"] = digest(secret)
	} else if authorities, err := os.ReadFile(cfg.Cluster.TLS.Authorities); err == nil {
		all["cluster.tls.ca"] = digest(authorities)
	}
	if cfg.BrokerName != "" {
		all["broker_name"] = digest(cfg.BrokerName)
	}
	if len(cfg.Admins) > 0 {
		all["the admins"] = digest(cfg.Admins)
	}
	if console := digest(cfg.Console); console != digest(config.Console{}) {
		all["console"] = console
	}
	for name, g := range cfg.Groups {
		if all["the group "+name] = digest(g.Group); len(g.Users) > 0 {
			all["the users of group "+name] = digest(g.Users)
		}
		if g.ACL != nil {
			all["the ACL file of group "+name] = digest(g.ACL)
		}
	}
	return all
}

// digest has 24 bits, so that countless passwords fit each, and two files that differ almost never do.
func digest[T any](value T) string {
	text, _ := json.Marshal(value) // a configuration always encodes
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:3])
}
