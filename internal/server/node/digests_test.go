package node

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"actormq/internal/server/config"
)

// documentedKeys reads one row of the manual's table of whose each key is.
func documentedKeys(t *testing.T, owner string) (keys []string) {
	manual, err := os.ReadFile("../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	row := regexp.MustCompile(`(?m)^\| ` + owner + ` \|.*$`).Find(manual)
	for _, key := range regexp.MustCompile("`([a-z_.]+)`").FindAllSubmatch(row, -1) {
		keys = append(keys, string(key[1]))
	}
	return keys
}

// keysOf lists the keys at the top of the file, and those under cluster.
func keysOf(t reflect.Type, prefix string) (keys []string) {
	for _, field := range reflect.VisibleFields(t) {
		switch key, _, _ := strings.Cut(field.Tag.Get("json"), ","); prefix + key {
		case "", "-":
		case "cluster", "cluster.tls":
			keys = append(keys, keysOf(field.Type, prefix+key+".")...)
		default:
			keys = append(keys, prefix+key)
		}
	}
	return keys
}

func TestEveryKeyIsTheClustersOrTheNodes(t *testing.T) {
	documented := slices.Sorted(slices.Values(slices.Concat(documentedKeys(t, "The cluster"), documentedKeys(t, "The node"))))
	if keys := slices.Sorted(slices.Values(keysOf(reflect.TypeFor[config.Config](), ""))); !slices.Equal(documented, keys) {
		t.Errorf("configuration.md gives an owner to\n%v\nand the keys are\n%v", documented, keys)
	}
}

func TestNodesCompareEveryKeyOfTheCluster(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	declare := func(yaml string) *declaration {
		write("broker.yaml", yaml)
		cfg, err := config.Load(nil, func(name string) string {
			return map[string]string{"ACTORMQ_CONFIG": filepath.Join(dir, "broker.yaml")}[name]
		})
		if err != nil {
			t.Fatal(err)
		}
		return declarationOf(cfg)
	}
	write("acl", "topic read a/#\n")
	write("passwords", "u:$2a$04$"+strings.Repeat("e", 53))
	write("one.pem", "one")
	write("another.pem", "another")
	const usual = `cluster: {node: a, peers: "a=a:1,b=b:1,c=c:1", secret: sixteen-characters}` + "\n"
	const byTLS = `cluster: {node: a, peers: "a=a:1,b=b:1,c=c:1", tls: {cert: c, key: k, ca: %s.pem}}`
	pairs := map[string][2]string{
		"cluster.peers":    {usual, strings.Replace(usual, "c=c", "d=d", 1)},
		"cluster.secret":   {usual, strings.Replace(usual, "sixteen", "seventeen", 1)},
		"cluster.replicas": {usual, strings.Replace(usual, "{", "{replicas: 5, ", 1)},
		"cluster.tls.ca":   {fmt.Sprintf(byTLS, "one"), fmt.Sprintf(byTLS, "another")},
	}
	for key, value := range map[string]string{
		"groups": "{g: {}}", "admins": "{a: {password: p}}", "admin_password": "p", "suspended": "on", "allow_anonymous": "on",
		"allow_unlisted_certificates": "on", "quota": "{max_disk: 1GB}", "when_full": "refuse", "duplicate_window": "5",
		"slow_subscriber_buffer": "1MB", "policies": "[{queue: q, max_count: 1}]", "rules": "[{queue: q, allow: [read]}]",
		"anonymous_rules": "[{queue: q, allow: [read]}]", "on_denied": "drop", "set_user_id": "on", "users": "{u: {password: p}}",
		"password_file": "passwords", "acl_file": "acl", "broker_name": "b", "deny_by_default": "on", "roles": "{r: [{queue: q, allow: [read]}]}",
		"anonymous_roles": "[r]\nroles: {r: []}", "hold_timeout": "1s", "routes": "[{queue: q, to: ['queue://r']}]", "virtual_topics": "[{topic: v.>}]",
		"jwt": "{secret: s}", "http_auth": "{url: 'http://h'}", "ldap": "{url: 'ldap://h', user_base: dc=h}", "prefer_certificates": "on", "require_tls": "on", "require_own_listener": "on",
		"console": "{idle_timeout: 1m}",
		"bridges": "[{name: b, url: 'mqtt://h', out: ['mqtt://t']}]",
		"limits":  "{receive_maximum: 5}", "use_virtual_topics": "off", "destinations": "['queue://q']", "subscribers": "[{client_id: c, mqtt: t}]", "default_ttl": "1h", "max_ttl": "1h", "statistics": "on",
	} {
		pairs[key] = [2]string{usual, usual + key + ": " + value}
	}
	if tried, keys := slices.Sorted(maps.Keys(pairs)), slices.Sorted(slices.Values(documentedKeys(t, "The cluster"))); !slices.Equal(tried, keys) {
		t.Errorf("this tries\n%v\nand the cluster's keys are\n%v", tried, keys)
	}
	for key, pair := range pairs {
		if reflect.DeepEqual(declare(pair[0]), declare(pair[1])) {
			t.Errorf("nodes would not notice that they differ in %s", key)
		}
	}
	own := strings.Replace(usual, "node: a", "node: b, zone: z, listen: 7, replicas: 3", 1) + "data: d\nmqtt: 1\ndisk: {max: 1GB}\nlog_level: warn"
	if !reflect.DeepEqual(declare(usual), declare(own)) {
		t.Error("nodes that differ only in their own keys would raise an alarm")
	}
}
