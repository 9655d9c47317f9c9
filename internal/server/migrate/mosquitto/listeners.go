package mosquitto

import (
	"net"
	"slices"
	"strconv"

	"actormq/internal/server/config"
)

const usualPort = 1883

type listener struct {
	section
	config.Listener
	// closedBy is the first line for whose sake it stays closed.
	closedBy *option
}

// close keeps a listener shut, since without this option it would let in more than Mosquitto does.
func (l *listener) close(o *option, why string) {
	if o == nil {
		return
	}
	if o.notCarried("%s. Its listener stays closed", why); l.closedBy == nil {
		l.closedBy = o
	}
}

// localOnly reports whether the file opens no port. Mosquitto then listens on loopback, for anyone.
func (c *converter) localOnly() bool {
	return len(c.listeners) == 1 && c.listeners[0].get("port") == nil && c.listeners[0].get("bind_address") == nil
}

// convertListeners returns those that Mosquitto opens.
func (c *converter) convertListeners() []*listener {
	first, all := c.listeners[0], c.listeners
	// These alone do not make Mosquitto open its default listener.
	opens := slices.ContainsFunc([]string{"port", "bind_address", "certfile", "password_file", "plugin", "psk_hint", "mount_point"}, func(name string) bool { return first.get(name) != nil })
	if c.localOnly() || !opens {
		for name, lines := range first.section {
			if o := lines[len(lines)-1]; !c.localOnly() || o.scope == ofListener {
				o.notNeeded("it follows no listener line in its file")
				delete(first.section, name)
			}
		}
	}
	if !c.localOnly() && !opens {
		all = all[1:]
	}
	for _, l := range all {
		c.convertAddress(l)
		c.convertTLS(l)
		l.close(l.get("mount_point"), "its clients would reach all topics; give them a group of their own instead")
	}
	return all
}

func (c *converter) convertAddress(l *listener) {
	line, host := l.get("port"), l.get("bind_address").text("")
	if o := l.get("listener"); o != nil {
		if line = o; len(o.words()) > 1 {
			host = o.words()[1]
		}
	}
	if o := l.get("bind_interface"); c.localOnly() || host == "" && o.word() == "lo" {
		host = "127.0.0.1"
		o.carried("as the address 127.0.0.1")
	} else {
		l.close(o, "give the interface's address on the listener line instead, and convert again")
	}
	if host != "" {
		l.get("socket_domain").notNeeded("the address decides")
	}
	if l.Protocol = config.MQTT; l.get("protocol").word() == "websockets" {
		l.Protocol, l.Origins = config.WebSocket, []string{"*"}
		l.get("protocol").carried("as a ws listener, for pages of any origin. It speaks STOMP and AMQP too, with the same logins")
	}
	port := line.number(usualPort)
	if port == 0 {
		l.close(line, "there are no Unix sockets; have its clients use a port on 127.0.0.1")
	} else if err := l.Address.UnmarshalText([]byte(net.JoinHostPort(host, strconv.Itoa(port)))); err != nil {
		l.close(line, "that is no address and port")
	} else {
		line.carried("as the listener %s", l.Address)
	}
}

func (c *converter) convertTLS(l *listener) {
	l.close(l.get("psk_hint"), "there is no TLS with pre-shared keys; give its clients passwords or certificates")
	l.close(l.get("tls_engine"), "a key can only be read from a PEM file")
	certificate, key := l.get("certfile"), l.get("keyfile")
	if certificate == nil || key == nil {
		for _, o := range []*option{certificate, key, l.get("cafile"), l.get("capath"), l.get("crlfile")} {
			l.close(o, "TLS needs both a certfile and a keyfile")
		}
		for _, name := range []string{"require_certificate", "use_identity_as_username", "use_subject_as_username"} {
			l.get(name).notNeeded("the listener has no certificate")
		}
		return
	}
	l.TLS = &config.TLS{Certificate: c.path(certificate), Key: c.path(key)}
	certificate.carried("as tls.cert")
	key.carried("as tls.key")
	if o := l.get("tls_version"); o.word() == "tlsv1.3" {
		l.close(o, "TLS 1.2 cannot be turned off; to accept that, remove this line and convert again")
	} else if o.isOneOf("tlsv1", "tlsv1.1") {
		o.notCarried("a client needs TLS 1.2 or 1.3")
	}
	if o := l.get("use_subject_as_username"); o.flag(false) && !l.get("use_identity_as_username").flag(false) {
		l.close(o, "a certificate's user is its common name. Rename the users in the ACL file, use use_identity_as_username, and convert again")
	}
	c.convertClientCertificates(l)
}

func (c *converter) convertClientCertificates(l *listener) {
	required, identity, file, folder := l.get("require_certificate"), l.get("use_identity_as_username"), l.get("cafile"), l.get("capath")
	if !required.flag(false) {
		for _, o := range []*option{required, identity, file, folder, l.get("crlfile")} {
			o.notNeeded("clients are not asked for a certificate")
		}
		if identity.flag(false) {
			l.close(identity, "without require_certificate, Mosquitto refuses every client too")
		}
		return
	}
	required.carried("as tls.client_ca")
	file.carried("as tls.client_ca")
	folder.notCarried("only the authorities in the cafile are trusted; add these to it")
	if file == nil {
		l.close(required, "it needs a cafile; join the certificates of a capath into one, and convert again")
		return
	}
	l.TLS.ClientCA, l.TLS.CRL = c.path(file), c.path(l.get("crlfile"))
	l.get("crlfile").carried("as tls.crl")
	if identity.flag(false) {
		identity.carried("as allow_unlisted_certificates and prefer_certificates")
	} else {
		l.TLS.NameFrom = config.NoName
		identity.carried("as tls.name_from: none")
	}
}

// namesUsers reports whether a certificate is a login here.
func (l *listener) namesUsers() bool {
	return l.TLS != nil && l.TLS.ClientCA != "" && l.TLS.NameFrom != config.NoName
}

// open puts the listeners into the configuration, and turns off the ports that Mosquitto does not have.
func (c *converter) open(all []*listener) {
	c.Config.STOMP, c.Config.OpenWire, c.Config.AMQP, c.Config.HTTP = config.Off, config.Off, config.Off, config.Off
	c.Comments["http"] = "The console and the commands need this port. Until there is an admin, it is open to every user of this machine."
	c.Config.MQTT, c.Config.WS = config.Off, config.Off
	total, bounded := 0, true
	for _, l := range all {
		c.Config.Listeners = append(c.Config.Listeners, l.Listener)
		most := l.get("max_connections").number(0)
		total, bounded = total+most, bounded && most > 0
	}
	if bounded {
		c.Config.MaxConnections = total
	}
	for _, l := range all {
		switch o := l.get("max_connections"); {
		case o.number(0) == 0:
			o.notNeeded("it sets no limit")
		case len(all) == 1:
			o.carried("as max_connections")
		case bounded:
			o.notCarried("the listeners share one max_connections, of %d", total)
		default:
			o.notCarried("there is one max_connections for all listeners, and it is not set, since another has no limit")
		}
	}
}
