package activemq

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"actormq/internal/base/crl"
	"actormq/internal/server/config"
)

// Java's keystores are not read. The report gives the commands that turn one into a PEM file beside activemq.xml,
// and its port stays closed until a later run finds that file.

// brokerTLS returns the files for a connector that has these options.
func (c *converter) brokerTLS(options *element) (*config.TLS, error) {
	context := &element{}
	for _, e := range c.beansOf(c.broker, "sslContext", "sslContext") {
		context = e
	}
	needed, wanted := anyIsOn(options, "needClientAuth", "tls.client_ca"), anyIsOn(options, "wantClientAuth", "tls.client_cert_optional")
	files, err := c.convertKeystore(c.store(context, "keyStore"))
	if needed || wanted {
		authorities, trustErr := c.convertTruststore(c.store(context, "trustStore"))
		files.ClientCA, files.ClientOptional = authorities, !needed
		if err == nil {
			err = trustErr
		} else if trustErr != nil {
			err = fmt.Errorf("%w; and %w", err, trustErr)
		}
	}
	if revoked := context.attr("crlPath"); revoked.given() && files.ClientCA != "" {
		if files.CRL = c.convertCRL(revoked, files.ClientCA, err == nil); files.CRL == "" && err == nil {
			err = errors.New("its revoked certificates would be let in. Mend crlPath and convert again, or write the listener with tls.crl")
		}
	}
	if err != nil {
		if !context.made {
			context.notCarried("it is not in PEM form yet. Each connector that needs it says how to convert it")
		}
		return nil, err
	}
	context.carried("as the listeners' tls")
	return &files, nil
}

// convertCRL returns the file of revocation lists, or "". It is read only once the authorities can be.
func (c *converter) convertCRL(path *attribute, authorities string, ready bool) string {
	file, _, err := c.pemFor(path)
	if err == nil && ready {
		_, err = crl.Read(file, authorities, time.Time{})
	}
	if err != nil {
		path.notCarried("%v. It belongs under the listener's tls.crl", err)
		return ""
	}
	return absolute(file)
}

// anyIsOn reads an option that a URI may give several times, and under several prefixes. One that cannot be read counts as on.
func anyIsOn(options *element, name, key string) (on bool) {
	for _, a := range options.attributes {
		if strings.EqualFold(simpleName(a.name), name) && a.as(key).flag(true) {
			on = true
		}
	}
	return on
}

// store returns the attribute that names a keystore or a truststore, or else Java's own property for it.
func (c *converter) store(context *element, kind string) *attribute {
	if a := context.attr(kind); a.given() {
		return a
	}
	a := &attribute{name: kind, value: "${javax.net.ssl." + kind + "}"}
	c.placeholders.expand(a)
	return a
}

// pemFor returns where a store is, and where its PEM form is expected.
func (c *converter) pemFor(store *attribute) (file, pem string, err error) {
	if store.unknown != "" {
		return "", "", fmt.Errorf("its %s cannot be carried: %s", store.name, store.unknown)
	}
	file, err = c.locate(store.value, c.folder)
	return file, filepath.Join(absolute(c.folder), filepath.Base(file)+".pem"), err
}

func (c *converter) convertKeystore(store *attribute) (config.TLS, error) {
	file, pem, err := c.pemFor(store)
	if err != nil {
		return config.TLS{}, err
	}
	content, err := readFile(pem)
	if !exists(pem) {
		p12 := strconv.Quote(pem + ".p12")
		return config.TLS{}, fmt.Errorf("its keystore must be in PEM form. Run `keytool -importkeystore -srckeystore %q -destkeystore %s -deststoretype PKCS12` "+
			"and `openssl pkcs12 -nodes -in %s -out %q`, then convert again", file, p12, p12, pem)
	} else if err != nil {
		return config.TLS{}, err
	}
	if _, err := tls.X509KeyPair(content, content); err != nil {
		return config.TLS{}, fmt.Errorf("%s must hold a certificate and its key: %w", pem, err)
	}
	return config.TLS{Certificate: pem, Key: pem}, nil
}

func (c *converter) convertTruststore(store *attribute) (string, error) {
	file, pem, err := c.pemFor(store)
	if err != nil {
		return "", err
	}
	if content, _ := readFile(pem); !x509.NewCertPool().AppendCertsFromPEM(content) {
		return pem, fmt.Errorf("its truststore must be in PEM form. Run `keytool -list -rfc -keystore %q > %q`, then convert again", file, pem)
	}
	return pem, nil
}
