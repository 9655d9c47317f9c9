//go:build interop

package node_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/testcert"
)

const slapdConfig = `include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
modulepath /usr/lib/ldap
moduleload back_mdb
TLSCertificateFile %s
TLSCertificateKeyFile %s
allow bind_anon_dn
database mdb
suffix dc=test
directory %s
access to attrs=userPassword by * auth
access to * by dn.exact="uid=search,dc=test" read
`

const slapdEntries = `dn: dc=test
objectClass: domain

dn: uid=search,dc=test
objectClass: account
objectClass: simpleSecurityObject
userPassword: hush

dn: uid=ann,dc=test
objectClass: account
objectClass: simpleSecurityObject
userPassword: secret
seeAlso: cn=writers,dc=test

dn: uid=bob (guest),dc=test
objectClass: account
objectClass: simpleSecurityObject
userPassword: secret

dn: uid=barred,dc=test
objectClass: account
objectClass: simpleSecurityObject
userPassword: secret

dn: cn=writers,dc=test
objectClass: groupOfNames
member: uid=ann,dc=test
`

type slapd struct {
	*exec.Cmd
	config, plain, secure string
}

func newSlapd(t *testing.T, server testcert.Pair) *slapd {
	free := func() string {
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		defer l.Close()
		return l.Addr().String()
	}
	dir := t.TempDir()
	s, entries := &slapd{config: filepath.Join(dir, "slapd.conf"), plain: free(), secure: free()}, filepath.Join(dir, "entries.ldif")
	ok(t, os.WriteFile(s.config, fmt.Appendf(nil, slapdConfig, server.CertFile, server.KeyFile, dir), 0o600))
	ok(t, os.WriteFile(entries, []byte(slapdEntries), 0o600))
	program(t, "/usr/sbin/slapadd", "-f", s.config, "-l", entries)
	s.start(t)
	t.Cleanup(s.kill)
	return s
}

func (s *slapd) start(t *testing.T) {
	s.Cmd = exec.Command("/usr/sbin/slapd", "-d", "0", "-f", s.config, "-h", "ldap://"+s.plain+" ldaps://"+s.secure)
	s.Stderr = t.Output()
	ok(t, s.Start())
	brokertest.Eventually(t, "slapd listens", func() bool {
		socket, err := net.Dial("tcp", s.secure)
		return err == nil && socket.Close() == nil
	})
}

func (s *slapd) kill() {
	_ = s.Process.Kill() // it may have ended
	_ = s.Wait()
}

func TestInteropLDAPGroupsAreRolesThroughOutages(t *testing.T) {
	t.Parallel()
	authority := testcert.Authority(t)
	server := newSlapd(t, authority.Issue(t, "localhost"))
	b := brokertest.Start(t, brokertest.Config(t, fmt.Sprintf(`
users: {app: {password: secret}}
groups:
  acme:
    ldap: &ldap {url: "ldap://%[1]s", bind_dn: "uid=search,dc=test", bind_password: hush, user_base: dc=test, group_base: dc=test, cache_for: 0}
    roles: &roles {writers: [{allow: all, topic: own.%%u}]}
    users: {barred: {suspended: true}}
  cached: {roles: *roles, ldap: {<<: *ldap, cache_for: 1h, start_tls: true, tls: {ca: %[3]q}}}
  secure: {roles: *roles, ldap: {<<: *ldap, url: "ldaps://%[2]s", tls: {ca: %[3]q}, group_base: null, member_of: seeAlso}}
  hasty: {ldap: {<<: *ldap, timeout: 50ms}}
  distrusting: {ldap: {<<: *ldap, start_tls: true}}
  mistyped: {ldap: {<<: *ldap, bind_password: wrong}}
`, server.plain, server.secure, authority.CertFile)))
	writes := func(p protocol, user string) *client {
		t.Helper()
		c := p.connect(t, b, login{user: user})
		ok(t, c.send(topic("own.ann"), "x"))
		return c
	}
	isOut := func(user string) {
		t.Helper()
		refused(t, errorOf(stomp.try(t, b, login{user: user})), "the login service is unavailable")
	}
	for _, p := range protocols {
		refused(t, writes(p, "acme:ANN").send(topic("other"), "x"), denied...)
		refused(t, p.connect(t, b, login{user: "acme:bob (guest)"}).send(topic("own.bob (guest)"), "x"), denied...)
		for _, l := range []login{{user: "acme:ann", password: "wrong"}, {user: "acme:an*"}, {user: "acme:x)(uid=ann"}, {user: "acme:nobody"}} {
			refused(t, errorOf(p.try(t, b, l)), badLogin...)
		}
		refused(t, errorOf(p.try(t, b, login{user: "acme:BARRED"})), denied...)
	}
	if status := postMessage(t, b, "own.ann", "acme:ann:"); status != 401 {
		t.Errorf("an empty password got %d", status)
	}
	writes(mqtt, "secure:ann")
	early := writes(mqtt, "cached:ann")
	isOut("distrusting:ann")
	isOut("mistyped:ann")

	ok(t, server.Process.Signal(syscall.SIGSTOP))
	brokertest.Eventually(t, "slapd is frozen", func() bool { return errorOf(stomp.try(t, b, login{user: "hasty:ann"})) != nil })
	isOut("hasty:ann")
	server.kill()
	isOut("acme:ann")
	writes(stomp, "cached:ann")
	writes(stomp, "app")
	ok(t, early.send(topic("own.ann"), "still here"))
	server.start(t)
	writes(stomp, "acme:ann")

	b.Kill()
	b.Restart()
	writes(stomp, "cached:ann")
}
