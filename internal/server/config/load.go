package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/knadh/koanf/v2"
	"github.com/spf13/pflag"
)

const envPrefix = "ACTORMQ_"

// AddFlags defines the flags that Load reads. Each sets the key of the same name, which for node and peers is under cluster.
func AddFlags(flags *pflag.FlagSet) {
	flags.String("config", "", "the YAML configuration `file`")
	flags.String("data", "./data", "the `folder` that holds the messages")
	for _, l := range shortListeners {
		flags.String(string(l.protocol), string(l.usual), "the `address` for "+l.serves+", or off")
	}
	flags.String("node", "", "this node's `name` among the peers")
	flags.String("peers", "", "the `nodes` of a cluster, this one included: NAME=HOST:PORT,NAME=HOST:PORT,...")
	flags.Bool("allow-anonymous", false, "let clients into the default group without a login")
	flags.Int("max-connections", 0, "the most clients at once (default: three quarters of the limit on open files)")
	flags.String("log-level", "info", "the least `level` logged: debug, info, warn or error")
	flags.String("log-format", "text", "the log's `format`: text or json")
	flags.Bool("debug-faults", false, "serve POST /debug/actors/crash, which makes an actor fail")
}

// Load reads the configuration. Flags that were given win over variables, which win over the file.
// The flags may be nil. An error is one line, which names the flag, the variable, or the file and line.
func Load(flags *pflag.FlagSet, getenv func(string) string) (*Config, error) {
	written, where, err := merge(flags, getenv)
	if err != nil {
		return nil, err
	}
	return interpret(written, where)
}

// LoadOffline is Load for a command that starts no node, and so needs neither its name nor its secret.
func LoadOffline(flags *pflag.FlagSet, getenv func(string) string) (*Config, error) {
	written, where, err := merge(flags, getenv)
	if err != nil {
		return nil, err
	}
	delete(written, "cluster")
	return interpret(written, where)
}

// DataFolder is LoadOffline for the data folder alone.
func DataFolder(flags *pflag.FlagSet, getenv func(string) string) (string, error) {
	c, err := LoadOffline(flags, getenv)
	if err != nil {
		return "", err
	}
	return c.Data, nil
}

func merge(flags *pflag.FlagSet, getenv func(string) string) (tree, sources, error) {
	if flags == nil {
		flags = new(pflag.FlagSet)
	}
	file, _ := flags.GetString("config")
	var fromFile layer
	if file = cmp.Or(file, getenv(envPrefix+"CONFIG")); file != "" {
		var err error
		if fromFile, err = readYAML(file); err != nil {
			return nil, nil, err
		}
	}
	fromEnv := gather(func(name string) (string, string) {
		name = envPrefix + strings.ToUpper(name)
		return name, getenv(name)
	})
	fromFlags := gather(func(name string) (string, string) {
		if name == "cluster_node" || name == "cluster_peers" {
			name = strings.TrimPrefix(name, "cluster_")
		}
		if flag := flags.Lookup(strings.ReplaceAll(name, "_", "-")); flag != nil && flag.Changed {
			return "--" + flag.Name, flag.Value.String()
		}
		return "", ""
	})

	merged, where := koanf.New("\x00"), sources{}
	for _, l := range []layer{fromFile, fromEnv, fromFlags} {
		if err := merged.Load(l, nil); err != nil {
			return nil, nil, err
		}
		maps.Copy(where, l.sources)
	}
	return merged.Raw(), where, nil
}

func interpret(written tree, where sources) (*Config, error) {
	c := new(Config)
	if err := decode(written, reflect.ValueOf(c).Elem()); err != nil {
		return nil, where.explain(err)
	}
	if err := c.complete(where); err != nil {
		return nil, where.explain(err)
	}
	c.review(written, where)
	return c, nil
}

// Default returns the configuration of a broker that was told nothing.
func Default() *Config {
	c, err := Load(nil, func(string) string { return "" })
	if err != nil {
		panic(err)
	}
	return c
}

// layer is the values from one kind of source. It is a koanf.Provider.
type layer struct {
	tree    tree
	sources sources
}

func (l layer) Read() (tree, error)        { return l.tree, nil }
func (l layer) ReadBytes() ([]byte, error) { return nil, errors.ErrUnsupported }

// gather asks for each key that takes plain values, by its path joined with "_". An empty value is unset.
func gather(lookup func(name string) (source, value string)) layer {
	l := layer{sources: sources{}}
	var walk func(t reflect.Type, path []string) tree
	walk = func(t reflect.Type, path []string) tree {
		found := tree{}
		for key, field := range fieldsOf(t) {
			path := append(slices.Clip(path), key)
			if field.Type.Kind() == reflect.Struct {
				if inner := walk(field.Type, path); len(inner) > 0 {
					found[key] = inner
				}
			} else if name, value := lookup(strings.Join(path, "_")); value != "" && (isScalar(field.Type) || key == "origins") {
				found[key] = value
				l.sources.set(path, source{name: name})
			}
		}
		return found
	}
	l.tree = walk(reflect.TypeFor[Config](), nil)
	return l
}

// source is a flag, a variable, or a line of a file.
type source struct {
	name string
	line int
}

// sources says where each value came from, by its path.
type sources map[string]source

func (s sources) set(path []string, from source) { s[strings.Join(path, "\x00")] = from }

func (s sources) nearest(path []string) source {
	for ; len(path) > 0; path = path[:len(path)-1] {
		if from, ok := s[strings.Join(path, "\x00")]; ok {
			return from
		}
	}
	return source{}
}

func (s sources) explain(err error) error {
	m, ok := errors.AsType[*mistake](err)
	if !ok {
		return err
	}
	switch from := s.nearest(m.path); {
	case from.line > 0:
		return fmt.Errorf("%s:%d: %w", from.name, from.line, m)
	case from.name != "":
		return fmt.Errorf("%s: %w", from.name, m.err)
	}
	return err
}

// resolve makes a relative path in the file relative to the file.
func (s sources) resolve(file *string, path ...string) {
	if from := s.nearest(path); *file != "" && from.line > 0 && !filepath.IsAbs(*file) {
		*file = filepath.Join(filepath.Dir(from.name), *file)
	}
}

// complete fills in the defaults, and reads the files that the configuration names.
func (c *Config) complete(where sources) error {
	where.resolve(&c.Data, "data")
	c.Data, c.LogLevel, c.LogFormat = cmp.Or(c.Data, "./data"), cmp.Or(c.LogLevel, "info"), cmp.Or(c.LogFormat, "text")
	for i, l := range c.Listeners {
		if l.TLS != nil {
			for _, file := range []*string{&l.TLS.Certificate, &l.TLS.Key, &l.TLS.ClientCA, &l.TLS.CRL} {
				where.resolve(file, "listeners", strconv.Itoa(i+1))
			}
		}
	}
	for key, file := range map[string]*string{"cert": &c.Cluster.TLS.Certificate, "key": &c.Cluster.TLS.Key, "ca": &c.Cluster.TLS.Authorities} {
		where.resolve(file, "cluster", "tls", key)
	}
	if err := c.Console.complete(where); err != nil {
		return at("console", err)
	}
	c.gatherListeners()
	if c.AdminPassword != "" {
		c.Admins = with(c.Admins, "admin", Admin{Secret: Secret{Password: c.AdminPassword}})
	}
	for _, name := range slices.Sorted(maps.Keys(c.Groups)) {
		group := c.Groups[name]
		if err := cmp.Or(group.CheckAs(name), group.readFiles(where, "groups", name)); err != nil {
			return at("groups", at(name, err))
		}
		c.Groups[name] = group
	}
	top := c.Declared
	top.AllowAnonymous = false
	if err := cmp.Or(top.CheckAs(DefaultGroup), top.readFiles(where)); err != nil {
		return err
	}
	group, listed := c.Groups[DefaultGroup]
	if !listed {
		group = top
	} else if !reflect.ValueOf(top).IsZero() {
		return at("groups", at(DefaultGroup, errors.New("the default group also has keys at the top level; keep them in one place")))
	}
	if where.nearest([]string{"allow_anonymous"}).name != "" {
		group.AllowAnonymous = c.AllowAnonymous
	}
	c.Groups = with(c.Groups, DefaultGroup, group)
	return nil
}

func (d *Declared) readFiles(where sources, path ...string) (err error) {
	where.resolve(&d.PasswordFile, append(path, "password_file")...)
	where.resolve(&d.ACLFile, append(path, "acl_file")...)
	if err := d.readLoginFiles(where, path...); err != nil {
		return err
	}
	for i := range d.Bridges {
		if err := d.Bridges[i].TLS.readFiles(where, append(path, "bridges", strconv.Itoa(i+1))...); err != nil {
			return At(err, "bridges", strconv.Itoa(i+1), "tls")
		}
	}
	if d.PasswordFile != "" {
		if d.Users == nil {
			d.Users = map[string]User{}
		}
		if err := ReadPasswordFile(d.PasswordFile, d.Users); err != nil {
			return at("password_file", err)
		}
	}
	if d.ACLFile != "" {
		d.ACL, err = ReadACLFile(d.ACLFile)
	}
	return at("acl_file", err)
}

func with[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

// ReadPatch reads a YAML or JSON file of a group's or a user's keys, checks it, and returns it as Patch takes it.
func ReadPatch[T Group | User](file string) ([]byte, error) {
	read, err := readYAML(file)
	if err != nil {
		return nil, err
	}
	if read.tree == nil {
		return nil, fmt.Errorf("%s sets nothing", file)
	}
	if err := decode(read.tree, reflect.ValueOf(new(T)).Elem()); err != nil {
		return nil, read.sources.explain(err)
	}
	return json.Marshal(read.tree)
}
