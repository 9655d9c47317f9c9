package link

import (
	"crypto/tls"
	"io"
	"net"
	"strings"
	"testing"

	"actormq/internal/testkit/testcert"
)

func withCertificate(own, authority testcert.Pair) Options {
	return Options{Credentials: must(FromFiles(own.CertFile, own.KeyFile, authority.CertFile))}
}

func TestBothNodesAreToldWhyTheyCannotLink(t *testing.T) {
	t.Parallel()
	ca, otherCA := testcert.Authority(t), testcert.Authority(t)
	goodA, goodB := withCertificate(ca.IssueByName(t, "a"), ca), withCertificate(ca.IssueByName(t, "b"), ca)
	const unknown, turnedDown = "its certificate is not accepted: x509: ", "it does not accept this node's certificate"
	for name, c := range map[string]struct {
		a, b     Options
		toA, toB string
	}{
		"another secret":         {Options{}, Options{Credentials: must(FromSecret("another"))}, errOtherSecret.Error(), errOtherSecret.Error()},
		"a secret against tls":   {Options{}, goodB, errOtherSecret.Error(), unknown},
		"a of another authority": {withCertificate(otherCA.Issue(t, "a"), ca), goodB, turnedDown, unknown},
		"b of another authority": {goodA, withCertificate(otherCA.Issue(t, "b"), ca), unknown, turnedDown},
		"a with b's certificate": {withCertificate(ca.Issue(t, "b"), ca), goodB, "the certificate that a shows is that of b", "the certificate that a shows is that of b"},
		"b with a's certificate": {goodA, withCertificate(ca.Issue(t, "a"), ca), "the certificate that b shows is that of a", "the certificate that b shows is that of a"},
		"b with a device's":      {goodA, withCertificate(ca.IssueByName(t, "meter"), ca), "of b names neither it nor 127.0.0.1", "of b names neither it nor 127.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := pair(t, c.a, c.b)
			t.Parallel()
			a.awaitCause(c.toA)
			b.awaitCause(c.toB)
			a.hasMade(0)
			b.hasMade(0)
		})
	}
}

func TestANodeWithAWrongNameIsRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, peers, takenFor, want string }{
		{"a", "a b c", "c", `"a" takes this address for that of "c", but the node there is "b"`},
		{"A", "A b c", "b", `A of "" is not welcome at b`},
		{"b", "a b c", "c", `"b" takes this address for that of "c", but the node there is "b"`},
	} {
		b, other := listen(t, Options{Node: "b"}, "a", "b", "c"), listen(t, Options{Node: c.name}, strings.Fields(c.peers)...)
		b.Start(b)
		other.start(c.takenFor, b).awaitCause("it refuses this node: " + c.want)
		b.awaitLog(c.want)
		b.hasMade(0)
		other.hasMade(0)
	}
}

func TestAnotherClustersNodeDoesNotDisplaceItsNamesake(t *testing.T) {
	t.Parallel()
	a, b := pair(t, Options{}, Options{})
	b.link(Control)
	foreign := listen(t, Options{Node: "a"}, "a", "b")
	foreign.cluster = "another"
	foreign.start("b", b).awaitCause(`a of "another" is not welcome at b`)
	if _, err := foreign.DialRequests(t.Context(), "b"); err == nil {
		t.Error("it may send requests")
	}
	a.link(Control)
	a.hasMade(int(Lanes))
	b.hasMade(int(Lanes))
}

func TestStrangersAreTurnedAwayAndLogged(t *testing.T) {
	t.Parallel()
	says := func(config *tls.Config, text string) func(net.Conn) net.Conn {
		return func(conn net.Conn) net.Conn {
			if config != nil {
				conn = tls.Client(conn, config)
			}
			_, _ = io.WriteString(conn, text) // it may have been turned away already
			return conn
		}
	}
	const hello = "\x00\x00\x00\x33" + `{"version":1,"from":"a","to":"b","nodes":["a","b"]}`
	// This one has the certificate that b shows to everyone, and not its key.
	copied := tls.Certificate{Certificate: sharedSecret().own.Certificate, PrivateKey: must(FromSecret("a guess")).own.PrivateKey}
	for name, c := range map[string]struct {
		act          func(net.Conn) net.Conn
		logged, told string
	}{
		"plain text":           {says(nil, "GET / HTTP/1.1\r\n\r\n"), errForeign.Error(), ""},
		"a hello in the clear": {says(nil, hello), errForeign.Error(), ""},
		"silent":               {says(nil, ""), errLate.Error(), ""},
		"hangs up":             {func(conn net.Conn) net.Conn { conn.Close(); return conn }, errHungUp.Error(), ""},
		"no certificate":       {says(&tls.Config{InsecureSkipVerify: true}, hello), "didn't provide a certificate", ""},
		"a copied certificate": {says(&tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{copied}}, hello), "invalid signature", ""},
		"TLS 1.2":              {says(&tls.Config{InsecureSkipVerify: true, MaxVersion: tls.VersionTLS12}, hello), "unsupported versions", ""},
		"a huge hello":         {says(sharedSecret().config(nil), "\x00\x10\x00\x01"), "it has 1048577 bytes, and may have 1048576", "over the limit"},
		"no hello":             {says(sharedSecret().config(nil), "\x00\x00\x00\x01?"), errForeign.Error(), "does not speak"},
		"a later version":      {says(sharedSecret().config(nil), strings.Replace(hello, ":1", ":2", 1)), `"a" speaks version 2`, "speaks version 2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := listen(t, Options{Node: "b"}, "a", "b")
			b.Start(b)
			conn := c.act(must(net.Dial("tcp", b.Address().String())))
			defer conn.Close()
			if told, _ := io.ReadAll(conn); !strings.Contains(string(told), c.told) { // it returns once b has hung up
				t.Errorf("it was told %q", told)
			}
			b.awaitLog(c.logged)
			b.hasMade(0)
		})
	}
}

func TestANodeSaysWhatItFindsAtAWrongAddress(t *testing.T) {
	t.Parallel()
	for says, want := range map[string]string{"HTTP/1.1 400 Bad Request\r\n\r\n": errForeign.Error(), "": "it does not answer"} {
		a, server := listen(t, Options{Node: "a"}, "a", "b"), must(net.Listen("tcp", "127.0.0.1:0"))
		defer server.Close()
		go func() {
			if conn, err := server.Accept(); err == nil {
				_, _ = io.WriteString(conn, says)
				_, _ = io.Copy(io.Discard, conn)
				conn.Close()
			}
		}()
		a.finds("b", server.Addr().String())
		if _, err := a.dial(t.Context(), "b", Control); err == nil || err.Error() != want {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSilentStrangersDoNotLockANodeOut(t *testing.T) {
	t.Parallel()
	a, b := listen(t, Options{Node: "a"}, "a", "b"), listen(t, Options{Node: "b"}, "a", "b")
	b.start("a", a)
	for range 2 * maxGreetings {
		defer must(net.Dial("tcp", b.Address().String())).Close()
	}
	a.start("b", b).link(Control)
	b.Mesh.mu.Lock()
	defer b.Mesh.mu.Unlock()
	if len(b.greetings) > maxGreetings || b.logs.Len() > 10 {
		t.Errorf("it holds %d strangers, and has logged %d lines", len(b.greetings), b.logs.Len())
	}
}

func TestNewCredentialsServeNewLinksAndLeaveTheOld(t *testing.T) {
	t.Parallel()
	ca := testcert.Authority(t)
	a, b := pair(t, Options{}, Options{})
	old := a.link(Control)
	b.Replace(withCertificate(ca.Issue(t, "any name, since it is for the host"), ca).Credentials)
	old.Send([]byte("still"))
	b.await("has the frame", func() bool { return len(b.frames[Control]) == 1 })
	old.Close(io.EOF)
	a.awaitCause(errOtherSecret.Error())
	a.Replace(withCertificate(ca.IssueByName(t, "a"), ca).Credentials)
	a.link(Control)
	a.hasMade(int(Lanes) + 1)
}

func TestUnusableFilesAreNamed(t *testing.T) {
	ca := testcert.Authority(t)
	own := ca.Issue(t, "a")
	for want, files := range map[string][3]string{
		"with the key " + ca.KeyFile:             {own.CertFile, ca.KeyFile, ca.CertFile},
		"cannot read the nodes' authorities":     {own.CertFile, own.KeyFile, ca.CertFile + ".missing"},
		ca.KeyFile + " holds no PEM certificate": {own.CertFile, own.KeyFile, ca.KeyFile},
	} {
		if _, err := FromFiles(files[0], files[1], files[2]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
