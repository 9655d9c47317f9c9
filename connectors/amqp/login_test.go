package amqp_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"actormq/internal/testkit/brokertest"
	"actormq/internal/testkit/testcert"
)

func TestLogins(t *testing.T) {
	t.Parallel()
	authority := testcert.Authority(t)
	server := authority.Issue(t, "localhost")
	b := brokertest.Start(t, brokertest.Config(t, fmt.Sprintf(`
listeners:
  - protocol: amqp
    address: 127.0.0.1:0
    tls: {cert: %q, key: %q, client_ca: %q, client_cert_optional: true}
groups:
  acme:
    users:
      ann: {password: secret-ann}
      bob:
        password: secret-bob
        rules: [{allow: read, queue: orders}]
  solo:
    quota: {max_connections: 1}
    users:
      sam: {password: secret-sam}
`, server.CertFile, server.KeyFile, authority.CertFile)))
	listeners := regexp.MustCompile(`listening for amqps? on (\S+)`).FindAllStringSubmatch(b.Log(), -1)
	same(t, "listeners", len(listeners), 2)
	secure := listeners[0][1]
	if secure == b.AMQP {
		secure = listeners[1][1]
	}
	plain := func(user, password string) *amqp.ConnOptions {
		return &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(user, password)}
	}
	try := func(options *amqp.ConnOptions) error {
		c, err := amqp.Dial(patient(t), "amqp://"+b.AMQP, options)
		if err == nil {
			defer c.Close()
			_, err = c.NewSession(patient(t), nil)
		}
		return err
	}

	overTLS := plain("acme:ann", "secret-ann")
	overTLS.TLSConfig = authority.Client()
	ann := dialURL(t, "amqps://"+secure, overTLS)
	ann.send("orders", "for acme")

	sam := dial(t, b.AMQP, plain("solo:sam", "secret-sam"))
	sam.holds("orders")
	refused(t, try(plain("solo:sam", "secret-sam")), amqp.ErrCondResourceLimitExceeded)

	bob := dialURL(t, "amqps://"+secure, &amqp.ConnOptions{SASLType: amqp.SASLTypeExternal(""), TLSConfig: authority.Client(authority.Issue(t, "acme:bob"))})
	_, err := bob.session.NewSender(bob.ctx, "orders", nil)
	refused(t, err, amqp.ErrCondUnauthorizedAccess)
	_, err = bob.session.NewReceiver(bob.ctx, "secrets", nil)
	refused(t, err, amqp.ErrCondUnauthorizedAccess)
	refused(t, bob.sender("", nil).Send(bob.ctx, addressed("orders", "forged"), nil), amqp.ErrCondUnauthorizedAccess)
	bob.take(bob.receiver("orders", nil), "for acme")

	refused(t, try(nil), amqp.ErrCondUnauthorizedAccess)
	for _, options := range []*amqp.ConnOptions{plain("acme:ann", "secret-wrong"), {SASLType: amqp.SASLTypeAnonymous()}, {SASLType: amqp.SASLTypeExternal("")}} {
		if err := try(options); err == nil {
			t.Fatal("a bad login was let in")
		}
	}
	same(t, "a password in the log", strings.Contains(b.Log(), "secret-"), false)
}
