package mosquitto

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
	"actormq/internal/server/password"
)

const secured = "listener 8883\ncertfile /s.pem\nkeyfile /s.key\n"

// folder holds the files that the tests' configurations name.
func folder(t testing.TB) string {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"passwd": "ann:" + string(password.New("p")), "acl": "user ann\ntopic a/#\n", "acl-by-id": "pattern d/%c/#\n",
		"conf.d/B.conf": "max_queued_messages 2\nlistener 1885", "conf.d/a.conf": "max_queued_messages 1\nprotocol websockets\ninclude_dir .", "conf.d/c.conf.old": "nonsense",
	} {
		write(t, filepath.Join(dir, name), text)
	}
	return dir
}

func write(t testing.TB, file, text string) string {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// convert returns the YAML and the report, without the folder's name.
func convert(t *testing.T, dir, conf string) (c *migrate.Conversion, shown string) {
	t.Helper()
	c, err := Convert(write(t, filepath.Join(dir, "mosquitto.conf"), conf), Options{Hostname: "pi"})
	if err != nil {
		t.Fatal(err)
	}
	yaml, err := c.YAML()
	if err != nil {
		t.Fatal(err)
	}
	return c, strings.ReplaceAll(string(yaml)+c.Report.String(), dir+"/", "")
}

func TestOptionsAreCarried(t *testing.T) {
	const open, bridge = "listener 1883\nallow_anonymous true\n", "connection up\naddress far\n"
	dir := folder(t)
	for conf, wants := range map[string][]string{
		"# all usual":                          {"address: '127.0.0.1:1883'", "allow_anonymous: true", "max_queued_messages: 1000", "stomp: off", "http: off"},
		"password_file passwd":                 {"allow_anonymous: true", "password_file: passwd"},
		"port 1884\nbind_address ::1\n" + open: {"'[::1]:1884'", "':1883'"},
		open + "max_connections 5 # few\nmessage_size_limit 2048\nmax_packet_size 4096\nmax_keepalive 120\nmax_inflight_messages 1\nmax_queued_bytes 1024": {
			"max_connections: 5\n", "max_message_size: 2 KiB", "max_keep_alive: 2m", "receive_maximum: 1\n", "max_queued_bytes: 1 KiB", "0 not carried",
		},
		open + "persistent_client_expiration 2w\npersistence_location /m/\nlog_type error\nlog_type warning": {"abandon_after: 14d", "data: /m/actormq", "log_level: warn"},
		open + "include_dir conf.d\nprotocol websockets": {
			"{protocol: ws, address: ':1883', origins: ['*']}", "{protocol: mqtt, address: ':1885'}", "max_queued_messages: 2\n",
			"a.conf:1: not needed", "a.conf:2: not needed", "a.conf:3: not needed",
		},
		secured + "cafile /ca\nrequire_certificate true\nuse_identity_as_username true\ncrlfile /crl": {"client_ca: /ca, crl: /crl}", "allow_unlisted_certificates: true"},
		secured + "cafile /ca\nrequire_certificate true\npassword_file passwd":                        {"client_ca: /ca, name_from: none}"},
		secured + "cafile /ca\npassword_file passwd":                                                  {"tls: {cert: /s.pem, key: /s.key}"},
		"per_listener_settings true\nlistener 1\npassword_file passwd\nacl_file acl\nlistener 2\nallow_anonymous true\nlistener 3\npassword_file passwd\nacl_file acl": {
			"':1', group: default", "':2', group: listeners-2", "':3', group: default", "\nrequire_own_listener: true", "url: 'group://default'",
		},
		open + "acl_file acl":       {"2: not carried: allow_anonymous true: with no password file"},
		open + "acl_file passwd":    {"will not start until this is mended: passwd:1:"},
		bridge + "topic # both 1":   {"url: 'mqtt://far:1883', out: ['mqtt://#'], in: ['mqtt://#'], client_id: pi.up, mqtt_version: 3.1.1"},
		bridge + "topic a/#":        {"out: [{pattern: 'mqtt://a/#', qos: 0}]"},
		bridge + "topic a in 2 # b": {"in: ['mqtt://a']", "not carried: topic a in 2"},
		bridge + `topic # out 1 "" site/` + "\ntopic /# in 1 l r\ntopic \"\" in 1 x/t y/z/t\ntopic \"\" out 1 x y": {
			"{pattern: 'mqtt://#', remote_prefix: site/}", "{pattern: 'mqtt://#', local_prefix: l/, remote_prefix: r/}",
			"{pattern: 'mqtt://t', local_prefix: x/, remote_prefix: y/z/}", "6: not carried",
		},
		"connection a/b\naddresses ::1:8883 other\ntopic t\nbridge_capath /etc/ssl/certs/\nclientid me\nusername u\npassword two words\nrestart_timeout 2 60\nbridge_protocol_version mqttv50": {
			"name: ab, url: 'mqtts://[::1]:8883'", `user: u, password: two words, client_id: me, mqtt_version: "5"`, "retry_delay: 2s, retry_max_delay: 1m", "2: not carried",
		},
	} {
		_, shown := convert(t, dir, conf)
		for _, want := range wants {
			if !strings.Contains(shown, want) {
				t.Errorf("%q is not in the conversion of\n%s\n\n%s", want, conf, shown)
			}
		}
	}
}

func TestWhatIsNotCarriedOfSecurityLetsNobodyIn(t *testing.T) {
	const logins, certified = "password_file passwd\n", "password_file passwd\n" + secured + "require_certificate true\n"
	dir := folder(t)
	for _, conf := range []string{
		"listener 1883 127.0.0.1", "allow_anonymous false\nport 1883", "allow_anonymous false",
		logins + "plugin /dynsec.so\nplugin_opt_key hunter2", logins + "clientid_prefixes ok-", logins + "listener_allow_anonymous hunter2", logins + "hunter2",
		"per_listener_settings true\nlistener 1883\nallow_anonymous true\nauth_plugin /p.so",
		logins + "listener 1883\nmount_point a/", logins + "listener 1883\npsk_hint h", logins + "listener 1883\nbind_interface eth1", logins + "listener 0 /socket",
		logins + "listener 1883\ncertfile /s.pem", logins + secured + "tls_version tlsv1.3", logins + secured + "tls_engine e", logins + secured + "use_identity_as_username true",
		certified + "capath /ca", certified + "cafile /ca\nuse_subject_as_username true",
		logins + "acl_file acl-by-id\nlistener 1883\nuse_username_as_clientid true",
	} {
		c, shown := convert(t, dir, conf)
		if !c.Config.Suspended && c.Config.Listeners != nil || c.Config.MQTT != config.Off || strings.Contains(shown, " 0 not carried") || strings.Contains(shown, "hunter2") {
			t.Errorf("the conversion of\n%s\n\n%s", conf, shown)
		}
	}
	for _, line := range []string{"bridge_psk hunter2", "bridge_capath /own", "bridge_certfile /c", "bridge_cafile /ca\nbridge_require_ocsp true"} {
		if c, shown := convert(t, dir, "connection b\naddress far\ntopic #\nremote_password hunter2\n"+line); c.Config.Bridges != nil || strings.Contains(shown, "hunter2") {
			t.Errorf("with %s:\n%s", line, shown)
		}
	}
}

func TestAFileThatMosquittoRefusesIsRefusedWithItsLine(t *testing.T) {
	for conf, want := range map[string]string{
		"\nallow_anonymous yes": ":2: allow_anonymous must be true or false", "max_queued_messages 1,000": "whole number", "listener": "needs a value",
		"topic #": "must follow a connection", "acl_file a\nacl_file b": "is also set at", "include_dir none": ":1: include_dir",
		"allow_anonymous true\nper_listener_settings true": "must come before", "protocol ws": "one of mqtt, websockets", "mqtt: 1883": "neither",
	} {
		if _, err := Convert(write(t, filepath.Join(t.TempDir(), "m.conf"), conf), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", conf, err, want)
		}
	}
}

// FuzzConvert wants a configuration that the broker takes, a note on each line, and the same from a Windows editor.
func FuzzConvert(f *testing.F) {
	f.Add("per_listener_settings true\n" + secured + "password_file passwd\nlistener 1 localhost\nallow_anonymous true\nconnection c\naddress h:1\ntopic a/# both 1 l/ r/\nrestart_timeout 1 2")
	for _, options := range table {
		for name := range options {
			f.Add("connection c\n" + name + " 1")
		}
	}
	dir := folder(f)
	f.Fuzz(func(t *testing.T, conf string) {
		file := write(t, filepath.Join(dir, "mosquitto.conf"), conf)
		if strings.ContainsAny(conf, "\r\x00\x1a") || strings.Contains(conf, "include_dir") || strings.Contains(conf, "/dev") || strings.Contains(conf, "/proc") {
			return
		} else if _, err := Convert(file, Options{}); err != nil {
			return
		}
		c, _ := convert(t, dir, conf)
		lines, _ := config.ReadLines(file)
		for i, line := range lines {
			if line != "" && !strings.Contains(c.Report.String(), fmt.Sprintf("mosquitto.conf:%d: ", i+1)) {
				t.Errorf("line %d is not in the report:\n%s", i+1, c.Report)
			}
		}
		windows, _ := convert(t, dir, strings.ReplaceAll(conf, "\n", " \r\n"))
		want, _ := json.Marshal(c.Config)
		if got, _ := json.Marshal(windows.Config); string(got) != string(want) {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
