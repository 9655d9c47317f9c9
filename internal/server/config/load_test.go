package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func load(env map[string]string, args ...string) (*Config, error) {
	flags := new(pflag.FlagSet)
	AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	return Load(flags, func(name string) string { return env[name] })
}

func write(t testing.TB, file, text string) {
	t.Helper()
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func addresses(c *Config) (all string) {
	for _, l := range c.Listeners {
		all += fmt.Sprintf("%s=%s ", l.Protocol, l.Address)
	}
	return all
}

func TestDefaults(t *testing.T) {
	c := Default()
	same(t, "listeners", addresses(c),
		"mqtt=127.0.0.1:1883 stomp=127.0.0.1:61613 openwire=127.0.0.1:61616 amqp=127.0.0.1:5672 ws=127.0.0.1:61614 http=127.0.0.1:8161 ")
	same(t, "data", c.Data, "./data")
	same(t, "groups", c.Groups, map[string]Declared{DefaultGroup: {}})
}

func TestEveryKindOfSetting(t *testing.T) {
	c := must(load(nil, "--config", "testdata/broker.yaml"))
	same(t, "listeners", addresses(c),
		"mqtt=0.0.0.0:1883 stomp=127.0.0.1:61613 openwire=127.0.0.1:61616 http=127.0.0.1:8161 mqtt=:8883 ws=127.0.0.1:8080 ")
	same(t, "origins", c.Listeners[5].Origins, []string{"https://app.example.com"})
	same(t, "disk", c.Disk.MinFree, 1536<<20)
	same(t, "policy", c.Groups[DefaultGroup].Policies,
		[]Policy{{Pattern: Pattern{Queue: "orders.>"}, MaxDeliveries: 5, RetryDelay: Duration(90 * time.Second)}})
	same(t, "merged quota", c.Groups["globex"].Quota, Quota{Disk: 10 << 20, Connections: 5})
	acme := c.Groups["acme"]
	same(t, "a password of digits", acme.Users["zoë.b"].Password, "007")
	same(t, "role beside a password file", acme.Users["alice"].Role, RoleReadOnly)
	same(t, "hash", acme.Users["alice"].Hash.Matches([]byte("wonderland")), true)
	same(t, "ACL", acme.ACL, &ACL{
		Everyone: []Rule{{Allow: []Right{Write}, Pattern: Pattern{MQTT: "status/%c"}}},
		ByUser: map[string][]Rule{
			"": {{Allow: []Right{Read, Create}, Pattern: Pattern{MQTT: "public/#"}, Literal: true}},
			"alice": {
				{Allow: []Right{All}, Pattern: Pattern{MQTT: "sensors/#"}, Literal: true},
				{Deny: []Right{All}, Pattern: Pattern{MQTT: "sensors/living room/#"}, Literal: true},
			},
		},
	})
}

func TestFlagsWinOverVariablesWhichWinOverTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "broker.yaml")
	write(t, file, "data: here\nmqtt: 1\nstomp: 1\namqp: 1\nallow_anonymous: yes\ndisk: {max: 1k, min_free: 1k}\n")
	c := must(load(map[string]string{
		"ACTORMQ_CONFIG": file, "ACTORMQ_MQTT": "2", "ACTORMQ_STOMP": "2", "ACTORMQ_DISK_MAX": "2k",
		"ACTORMQ_ADMIN_PASSWORD": "x", "ACTORMQ_PORT": "tcp://set-by-kubernetes",
	}, "--mqtt", "3", "--openwire=off", "--ws=OFF", "--http=off", "--allow-anonymous=false"))
	same(t, "listeners", addresses(c), "mqtt=127.0.0.1:3 stomp=127.0.0.1:2 amqp=127.0.0.1:1 ")
	same(t, "disk", c.Disk, Disk{Max: 2048, MinFree: 1024})
	same(t, "data", c.Data, filepath.Join(filepath.Dir(file), "here"))
	same(t, "anonymous", c.Groups[DefaultGroup].AllowAnonymous, false)
	same(t, "admin", c.Admins["admin"].Password, "x")

	_, err := load(map[string]string{"ACTORMQ_MAX_CONNECTIONS": "many"})
	same(t, "error", fmt.Sprint(err), `ACTORMQ_MAX_CONNECTIONS: "many" is not a whole number of 0 or more, such as 10000`)
	_, err = load(nil, "--mqtt", "localhost")
	same(t, "error", fmt.Sprint(err), `--mqtt: "localhost" is not an address; write HOST:PORT, a port up to 65535, or off`)
}

func TestFilesLoadTheSameHoweverTheyWereSaved(t *testing.T) {
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
		return func(s string) string { return must(unicode.UTF16(order, mark).NewEncoder().String(s)) }
	}
	dir := t.TempDir()
	loadAs := func(save func(string) string) (*Config, error) {
		for _, name := range []string{"broker.yaml", "passwords", "acl"} {
			write(t, filepath.Join(dir, name), save(string(must(os.ReadFile(filepath.Join("testdata", name))))))
		}
		return load(nil, "--config", filepath.Join(dir, "broker.yaml"))
	}
	want := must(loadAs(strings.Clone))
	for name, save := range map[string]func(string) string{
		"CRLF":            strings.NewReplacer("\n", "\r\n").Replace,
		"CR":              strings.NewReplacer("\n", "\r").Replace,
		"blank lines":     strings.NewReplacer("\n", " \n\t\n\n").Replace,
		"other units":     strings.NewReplacer("10mb", "10 MiB", "1.5 GiB", "1536M", "7d", "1 week").Replace,
		"no-break spaces": strings.NewReplacer("\n  ", "\n\u00a0\u00a0", "data: ", "data:\u00a0").Replace,
		"no last newline": strings.TrimSpace,
		"mark":            func(s string) string { return byteOrderMark + s },
		"Latin-1 comment": func(s string) string { return "# caf\xe9\n" + s },
		"UTF-16":          utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":        utf16(unicode.BigEndian, unicode.UseBOM),
		"unmarked UTF-16": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
	} {
		got, err := loadAs(save)
		same(t, name, err, nil)
		same(t, name, got, want)
	}
}

func TestMistakesNameTheirFileAndLine(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "plain", "\r\n# users\r\nalice:hunter2\r\n")
	write(t, "acl", "user a\ntopic reed a/b\n")
	for text, want := range map[string]string{
		"data: x\nmqqt: 1883":                                      `c:2: mqqt: unknown key; did you mean "mqtt"?`,
		"groups:\n  a:\n\n    max_disk: 1mb":                       `c:4: groups.a.max_disk: unknown key; it belongs under "quota"`,
		"disk:\n  colour: red":                                     `c:2: disk.colour: unknown key; the keys here are max, min_free`,
		"quota:\r\n  max_disk: 10 parsecs":                         `c:2: quota.max_disk: "10 parsecs" is not a size`,
		"quota:\n  max_disk: 1,5 GB":                               `c:2: quota.max_disk: "1,5 GB" is not a size`,
		"policies:\n- queue: a\n- queue: b\n  max_age: 60":         `c:4: policies.2.max_age: "60" is not a time with a unit`,
		"policies:\n- max_count: 1":                                `c:2: policies.1: it needs exactly one of queue, topic, mqtt and subscriber`,
		"rules:\n- deny: all\n  topic: secret/#":                   `c:3: rules.1.topic: "secret/#" is in MQTT's spelling`,
		"rules:\n- deny: all\n  queue: >":                          `c:2: rules.1: it needs exactly one of`,
		"rules:\n- allow: [read, fly]\n  queue: a":                 `c:2: rules.1.allow.2: "fly" is not one of [read write create all]`,
		"when_full: drop-oldest":                                   `c:1: when_full: a group can hold or refuse`,
		"users:\n  'a:b': {}":                                      `c:2: users.a:b: "a:b" cannot name a user`,
		"users:\n  a: hunter2":                                     `c:2: users.a: expected keys and values`,
		"users:\n  a: {password_hash: hunter2}":                    `c:2: users.a.password_hash: this is not a password hash`,
		"users:\n  a:\n    password: *hunter2":                     `c:3: this is not valid YAML`,
		"users:\n  a:\n    password: !hunter2":                     `c:3: quote a value that starts with "!"`,
		"groups:\n  a/b:":                                          `c:2: groups.a/b: "a/b" cannot name a group`,
		"groups:\n  default:\nquota: {max_disk: 1}":                `c:2: groups.default: the default group also has keys at the top level`,
		"listeners:\n- protocol: mqtt":                             `c:2: listeners.1: a listener needs a protocol and an address`,
		"data: a\ndata: b":                                         `c:2: the key "data" already stands on line 1`,
		"data: a\n---\nmqtt: 1":                                    `c:3: a second YAML document`,
		"disk:\n\tmax: 1":                                          `c:2: this is not valid YAML (found character that cannot start any token); indent with spaces`,
		"groups:\n  a:\n    suspended: no\n    quota: {}\n   b: 1": `c:5: this is not valid YAML`,
		"listener 1883":                                            `c:1: expected keys and values`,
		"origins: &a [*a]":                                         `c:1: the aliases here expand too far`,
		"\ndata: caf\xe9":                                          `c:2: this line is not UTF-8 text`,
		"password_file: plain":                                     `c:1: password_file: plain:3: this is not a password hash`,
		"password_file: absent":                                    `c:1: password_file: cannot read absent: `,
		"acl_file: acl":                                            `c:1: acl_file: acl:2: "reed" is not one of`,
	} {
		write(t, "c", text)
		_, err := load(nil, "--config", "c")
		if got := fmt.Sprint(err); !strings.HasPrefix(got, want) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestPatchChangesOnlyWhatItNamesAndSurvivesStorage(t *testing.T) {
	group := must(load(nil, "--config", "testdata/broker.yaml")).Groups["globex"].Group
	same(t, "error", Patch(&group, []byte(`{"quota": {"max_memory": "2MB", "max_connections": null, "max_byte_rate": 12345678901}}`)), nil)
	same(t, "quota", group.Quota, Quota{Disk: 10 << 20, Memory: 2 << 20, ByteRate: 12345678901})
	var stored Group
	same(t, "error", json.Unmarshal(must(json.Marshal(group)), &stored), nil)
	same(t, "stored", stored, group)
	same(t, "error", fmt.Sprint(Patch(&group, []byte(`{"quota": {"max_disc": 1}}`))), `quota.max_disc: unknown key; did you mean "max_disk"?`)
}

func TestEveryKeyIsDocumented(t *testing.T) {
	var manual string
	for _, page := range []string{"configuration.md", "security.md", "routing.md", "bridges.md", "logins.md"} {
		manual += string(must(os.ReadFile("../../../docs/" + page)))
	}
	var walk func(reflect.Type)
	walk = func(of reflect.Type) {
		switch {
		case isScalar(of):
		case of.Kind() != reflect.Struct:
			walk(of.Elem())
		default:
			for key, field := range fieldsOf(of) {
				if !strings.Contains(manual, key+"`") && !strings.Contains(manual, key+":") && !strings.Contains(manual, "`"+key+".") {
					t.Errorf("the key %s is not in the manual", key)
				}
				walk(field.Type)
			}
		}
	}
	walk(reflect.TypeFor[Config]())
}

func FuzzLoad(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/acl")))
	f.Add(must(os.ReadFile("testdata/passwords")))
	f.Add([]byte("quota: &a {max_disk: 1.5k}\ngroups: {b: {quota: {<<: *a}, rules: [{allow: all, mqtt: a/+}]}}"))
	file := filepath.Join(f.TempDir(), "file")
	f.Fuzz(func(t *testing.T, text []byte) {
		write(t, file, string(text))
		_, asACL := ReadACLFile(file)
		read, asYAML := readYAML(file)
		if asYAML == nil {
			asYAML = read.sources.explain(decode(read.tree, reflect.ValueOf(new(Config)).Elem()))
		}
		for _, err := range []error{asACL, asYAML, ReadPasswordFile(file, map[string]User{})} {
			if err != nil && (!strings.Contains(err.Error(), file) || strings.Contains(err.Error(), "\n")) {
				t.Fatalf("not one line with the file's name: %q", err)
			}
		}
	})
}
