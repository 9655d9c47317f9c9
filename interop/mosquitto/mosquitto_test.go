//go:build interop

// Package mosquitto runs Mosquitto on a mosquitto.conf, then ActorMQ on its conversion, and compares what clients meet.
package mosquitto

import (
	"fmt"

	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/peertest"
	"actormq/internal/testkit/testcert"
)

// site is the files of testdata, with their names in braces filled in.
type site struct {
	dir       string
	addresses map[string]string
	ca        testcert.Pair
}

func newSite(t *testing.T) site {
	s := site{t.TempDir(), map[string]string{}, testcert.Authority(t)}
	server := s.ca.Issue(t, "localhost")
	names := []string{"{files}", s.dir, "{data}", t.TempDir(), "{ca}", s.ca.CertFile, "{cert}", server.CertFile, "{key}", server.KeyFile}
	for _, name := range []string{"plain", "local", "devices", "staff", "web", "cloud"} {
		s.addresses[name] = brokertest.ReserveAddress(t)
		names = append(names, "{"+name+"}", peertest.Port(s.addresses[name]))
	}
	for _, name := range []string{"mosquitto.conf", "conf.d/10-tls.conf", "conf.d/20-bridge.conf", "acl"} {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		peertest.Write(t, s.dir, name, strings.NewReplacer(names...).Replace(string(text)))
	}
	peertest.Run(t, "mosquitto_passwd", "-U", peertest.Write(t, s.dir, "passwd", "backend:secret\nthermo:warm\n"))
	return s
}

func (s site) at(listener, user, password string) peertest.Login {
	scheme := map[string]string{"devices": "ssl", "staff": "ssl", "web": "ws"}[listener]
	if scheme == "" {
		scheme = "tcp"
	}
	return peertest.Login{URL: scheme + "://" + s.addresses[listener], User: user, Password: password, TLS: s.ca.Client()}
}

func (s site) certified(t *testing.T, listener, name, user, password string) peertest.Login {
	login := s.at(listener, user, password)
	login.TLS = s.ca.Client(s.ca.Issue(t, name))
	return login
}

// logins tries each kind at each listener.
func (s site) logins(t *testing.T) (met []string) {
	for _, listener := range []string{"plain", "local", "devices", "staff", "web"} {
		for _, try := range []struct {
			what  string
			login peertest.Login
		}{
			{"no login", s.at(listener, "", "")},
			{"a password", s.at(listener, "backend", "secret")},
			{"a wrong password", s.at(listener, "backend", "guess")},
			{"a user's certificate", s.certified(t, listener, "backend", "", "")},
			{"a new certificate", s.certified(t, listener, "lamp", "", "")},
			{"a certificate and a password", s.certified(t, listener, "laptop", "backend", "secret")},
		} {
			c, err := try.login.Try(t)
			c.Close()
			met = append(met, fmt.Sprintf("%s with %s: %t", listener, try.what, err == nil))
		}
	}
	return met
}

// messages returns who has received what.
func (s site) messages(t *testing.T) (met []string) {
	note := func(who string, c *peertest.Client, last string) {
		met = append(met, fmt.Sprintf("%s: %.60q", who, c.Lines(last)))
	}
	backend, dashboard := s.at("plain", "backend", "secret").Connect(t).Subscribe("#"), s.at("local", "", "").Connect(t).Subscribe("#")
	guest, cloud := s.at("plain", "", "").Connect(t).Subscribe("#"), s.at("cloud", "", "").Connect(t).Subscribe("site-7/sensors/#")
	lamp := s.certified(t, "devices", "lamp", "", "").Connect(t).Subscribe("commands/#")
	away := s.at("plain", "backend", "secret")
	away.Session = "away"
	away.Connect(t).Subscribe("sensors/thermo/#").Close()

	lamp.Publish("sensors/thermo/data", "as another")
	lamp.Publish("sensors/lamp/secret", "hidden")
	lamp.Publish("sensors/lamp/data", "on")
	note("backend", backend, "on")
	note("dashboard", dashboard, "on")
	note("cloud", cloud, "on")

	cloud.Publish("site-7/commands/thermo", "for another")
	cloud.Publish("site-7/commands/lamp", "dim")
	note("lamp", lamp, "dim")
	guest.Publish("news/fake", "denied")
	dashboard.Retain("news/today", "sunny")
	note("guest", guest, "sunny")
	note("a later guest", s.at("plain", "", "").Connect(t).Subscribe("news/#"), "sunny")

	web := s.at("web", "thermo", "warm").Connect(t)
	for _, body := range strings.Fields("1 2 3 4 5 6 7") { // Mosquitto holds its answers to max_queued_messages too
		web.Publish("sensors/thermo/data", body)
	}
	note("backend", backend, "7")
	back := away.Connect(t)
	back.Publish("sensors/thermo/end", "end")
	note("a session that was away", back, "end")
	return met
}

func TestInteropTheConversionBehavesAsMosquitto(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	cloud := peertest.Mosquitto(t, s.addresses["cloud"], "allow_anonymous true\nlog_type all\nlistener "+peertest.Port(s.addresses["cloud"])+" 127.0.0.1")
	conf, err := os.ReadFile(filepath.Join(s.dir, "mosquitto.conf"))
	if err != nil {
		t.Fatal(err)
	}
	theirs := peertest.Mosquitto(t, s.addresses["web"], string(conf))
	brokertest.Eventually(t, "the bridge has subscribed", func() bool { return strings.Contains(cloud.Log(), "Sending SUBACK to site-7") })
	want := slices.Concat(s.logins(t), s.messages(t))
	theirs.Stop()

	// The session of Mosquitto's bridge collects this during the move.
	peertest.Run(t, "mosquitto_pub", "-h", "127.0.0.1", "-p", peertest.Port(s.addresses["cloud"]), "-q", "2", "-r", "-t", "site-7/commands/all", "-m", "meanwhile")
	ours := brokertest.Start(t, brokertest.Config(t, peertest.Run(t, brokertest.Binary(t), "migrate", "config", filepath.Join(s.dir, "mosquitto.conf"))))
	brokertest.Eventually(t, "the bridge has taken over the session", func() bool { return strings.Contains(cloud.Log(), "Received PUBCOMP from site-7") })
	watcher := s.at("local", "", "").Connect(t).Subscribe("commands/all")
	watcher.Until("meanwhile")
	s.at("cloud", "", "").Connect(t).Retain("site-7/commands/all", "")
	watcher.Until("")

	for i, got := range slices.Concat(s.logins(t), s.messages(t)) {
		if t.Log(want[i]); got != want[i] {
			t.Errorf("Mosquitto: %s\nActorMQ:   %s", want[i], got)
		}
	}
	ours.Stop()
}

func TestInteropAGroupOfAClusterImportsMosquittosFiles(t *testing.T) {
	t.Parallel()
	s, nodes := newSite(t), brokertest.StartCluster(t)
	nodes.Settle()
	passwords := filepath.Join(s.dir, "passwd")
	group := func(node *brokertest.Broker, args ...string) string {
		return peertest.Run(t, append([]string{brokertest.Binary(t), "group", "--url", node.URL()}, args...)...)
	}
	group(nodes[0], "create", "acme")
	if got := group(nodes[1], "import", "acme", "--password-file", passwords, "--acl-file", filepath.Join(s.dir, "acl")); !strings.Contains(got, "added 2, changed 0, removed 0; ACL rules 5") {
		t.Errorf("got %s", got)
	}
	nodes.Crash(nodes[0])
	// Each call is tried again, since a group's clients are cut when the nodes share out the leaders anew.
	call := func(tool string, node *brokertest.Broker, user, password string, args ...string) (output []byte) {
		brokertest.Eventually(t, tool+" succeeds", func() bool {
			var err error
			login := []string{"-h", "127.0.0.1", "-p", peertest.Port(node.MQTT), "-u", user, "-P", password, "-q", "1"}
			output, err = exec.CommandContext(t.Context(), tool, append(login, args...)...).Output()
			return err == nil
		})
		return output
	}
	call("mosquitto_pub", nodes[0], "acme:backend", "secret", "-r", "-t", "sensors/lamp/data", "-m", "own")
	call("mosquitto_pub", nodes[1], "acme:thermo", "warm", "-r", "-t", "sensors/lamp/data", "-m", "as another")
	call("mosquitto_pub", nodes[1], "acme:thermo", "warm", "-r", "-t", "sensors/thermo/data", "-m", "21")
	got := strings.Fields(string(call("mosquitto_sub", nodes[2], "acme:backend", "secret", "-t", "#", "-C", "2", "-W", "5")))
	if slices.Sort(got); !slices.Equal(got, []string{"21", "own"}) {
		t.Errorf("the retained messages are %q", got)
	}
	peertest.Run(t, "mosquitto_passwd", "-D", passwords, "thermo")
	group(nodes[2], "import", "acme", "--password-file", passwords)
	if _, err := (peertest.Login{URL: "tcp://" + nodes[1].MQTT, User: "acme:thermo", Password: "warm"}).Try(t); err == nil {
		t.Error("a user that has left the file can log in")
	}
}
