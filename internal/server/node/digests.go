package node

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"actormq/internal/server/config"
)

// digests sums up what each node takes from its own file and machine, and all should have alike.
func digests(cfg *config.Config, now time.Time) map[string]string {
	offset := func(month time.Month) int {
		_, seconds := time.Date(now.Year(), month, 1, 0, 0, 0, 0, now.Location()).Zone()
		return seconds
	}
	all := map[string]string{"the time zone, which cron schedules follow": digest([]int{offset(time.January), offset(time.July)})}
	if len(cfg.Admins) > 0 {
		all["the admins"] = digest(cfg.Admins)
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
