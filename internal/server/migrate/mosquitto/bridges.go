package mosquitto

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"actormq/internal/server/config"
	"actormq/internal/server/migrate"
)

var (
	unfitInName = regexp.MustCompile(`^[^\pL\pN]+|[^\pL\pM\pN._-]`)
	versions    = map[string]config.MQTTVersion{"mqttv31": config.MQTT31, "mqttv311": config.MQTT311, "mqttv50": config.MQTT5}
)

func (c *converter) convertBridges() {
	for _, s := range c.connections {
		b, err := c.convertBridge(s)
		if err == nil {
			err = migrate.Check(config.Group{Bridges: append(slices.Clip(c.Config.Bridges), b)})
		}
		if line := s.get("connection"); err != nil {
			line.notCarried("the bridge is left out: %v", err)
			s.voidAll("its bridge is left out")
		} else {
			c.Config.Bridges = append(c.Config.Bridges, b)
		}
	}
}

func (c *converter) convertBridge(s section) (config.Bridge, error) {
	line := s.get("connection")
	b := config.Bridge{
		Name: fmt.Sprintf("%.64s", cmp.Or(unfitInName.ReplaceAllString(line.word(), ""), "bridge")),
		// The same id resumes Mosquitto's session on the other side, with what has waited there during the move.
		ClientID: s.get("remote_clientid").text(c.Hostname + "." + line.word()),
		User:     s.get("remote_username").text(""), Password: config.Confidential(s.get("remote_password").text("")),
		MQTTVersion: cmp.Or(versions[s.get("bridge_protocol_version").word()], config.MQTT311),
	}
	if line.carried("as the bridge %s, with the client id %s", b.Name, b.ClientID); s.get("notifications") == nil {
		line.detail += ". But " + noState
	}
	if o := s.get("keepalive_interval"); o != nil {
		const least = 5
		b.Timeout = seconds(min(max(o.number(0), least), math.MaxUint16))
		o.carried("as timeout")
	}
	if o := s.get("restart_timeout"); o != nil {
		first := min(max(o.number(0), 1), math.MaxUint16)
		longest, _ := strconv.Atoi(o.words()[len(o.words())-1]) // without one, the wait is always the same
		b.RetryDelay, b.RetryMaxDelay = seconds(first), seconds(min(max(first, longest), math.MaxUint16))
		o.carried("as retry_delay and retry_max_delay")
	}
	scheme, err := c.secureBridge(s, &b.TLS)
	if err != nil {
		return b, err
	}
	if b.URL, err = urlOf(scheme, s.get("address")); err != nil {
		return b, err
	}
	for _, o := range s["topic"] {
		if err := addTopic(&b, o); err != nil {
			o.notCarried("these messages do not cross: %v", err)
		}
	}
	if b.In == nil && b.Out == nil {
		return b, errors.New("it has no topic line that can be carried")
	}
	return b, nil
}

// secureBridge returns the URL's scheme. It fails where the bridge would trust more than Mosquitto's does.
func (c *converter) secureBridge(s section, tls *config.ClientTLS) (string, error) {
	file, folder := s.get("bridge_cafile"), s.get("bridge_capath")
	switch {
	case s.get("bridge_psk") != nil || s.get("bridge_identity") != nil:
		return "", errors.New("there is no TLS with pre-shared keys")
	case s.get("bridge_require_ocsp").flag(false):
		return "", errors.New("OCSP is not checked; to accept that, remove bridge_require_ocsp and convert again")
	case s.get("bridge_tls_version").word() == "tlsv1.3":
		return "", errors.New("TLS 1.2 cannot be turned off; to accept that, remove bridge_tls_version and convert again")
	case file != nil:
		file.carried("as tls.ca")
		folder.notCarried("only the authorities in the bridge_cafile are trusted; add these to it")
	case folder == nil && s.get("bridge_certfile") != nil:
		return "", errors.New("it has a certificate, and no bridge_cafile to turn TLS on")
	case folder == nil:
		return "mqtt", nil
	case !slices.Contains([]string{"/etc/ssl/certs", "/etc/pki/tls/certs"}, filepath.Clean(folder.value)):
		return "", errors.New("join the certificates of its bridge_capath into a bridge_cafile, and convert again")
	default:
		folder.carried("the system's authorities are trusted")
	}
	*tls = config.ClientTLS{Authorities: c.path(file), Certificate: c.path(s.get("bridge_certfile")), Key: c.path(s.get("bridge_keyfile"))}
	return "mqtts", nil
}

func urlOf(scheme string, o *option) (url config.BridgeURL, err error) {
	if o == nil {
		return "", errors.New("it has no address")
	}
	host, port := o.word(), strconv.Itoa(usualPort)
	if i := strings.LastIndexByte(host, ':'); i >= 0 {
		host, port = host[:i], host[i+1:]
	}
	if strings.Contains(host, "@") || url.UnmarshalText([]byte(scheme+"://"+net.JoinHostPort(strings.Trim(host, "[]"), port))) != nil {
		o.kind = secret // it may be a URL with a login
		return "", errors.New("its address is not HOST:PORT")
	}
	if o.carried("as the url %s", url); len(o.words()) > 1 {
		o.notCarried("a bridge has one address, so it uses the first, and keeps its messages while that is away")
	}
	return url, nil
}

// addTopic reads PATTERN [[[out|in|both] QOS] LOCAL-PREFIX REMOTE-PREFIX].
func addTopic(b *config.Bridge, o *option) error {
	fields := []string{"", "out", "0", "", ""}
	copy(fields, o.words())
	for i, field := range fields {
		if field == `""` {
			fields[i] = ""
		}
	}
	direction, qos := strings.ToLower(fields[1]), slices.Index([]string{"0", "1", "2"}, fields[2])
	if !slices.Contains([]string{"out", "in", "both"}, direction) || qos < 0 {
		return errors.New("expected a pattern, then out, in or both, and a QoS")
	}
	flow, err := flowOf(fields[0], fields[3], fields[4])
	if err != nil {
		return err
	} else if qos == 0 {
		flow.QoS = new(0)
	}
	next := *b
	if direction != "in" {
		next.Out = append(slices.Clip(b.Out), flow)
	}
	if direction != "out" {
		next.In = append(slices.Clip(b.In), flow)
	}
	if err := migrate.Check(config.Group{Bridges: []config.Bridge{next}}); err != nil {
		return err
	}
	if *b = next; qos == 2 {
		o.notCarried("they cross at QoS 1, so one may come twice after a broken connection")
	}
	return nil
}

// flowOf moves the border between the prefixes and the pattern to the start of a level. Mosquitto's may be anywhere.
func flowOf(pattern, localPrefix, remotePrefix string) (config.Flow, error) {
	whole := func(prefix string) bool { return prefix == "" || strings.HasSuffix(prefix, "/") }
	if pattern != "" && whole(localPrefix) && whole(remotePrefix) {
		return config.Flow{Pattern: config.FlowPattern("mqtt://" + pattern), LocalPrefix: localPrefix, RemotePrefix: remotePrefix}, nil
	}
	local, remote := strings.SplitAfter(localPrefix+pattern, "/"), strings.SplitAfter(remotePrefix+pattern, "/")
	common := ""
	for len(local) > 0 && len(remote) > 0 && local[len(local)-1] == remote[len(remote)-1] {
		common, local, remote = local[len(local)-1]+common, local[:len(local)-1], remote[:len(remote)-1]
	}
	if common == "" {
		return config.Flow{}, errors.New("a bridge can change the first levels of a name, but not its last")
	}
	return flowOf(common, strings.Join(local, ""), strings.Join(remote, ""))
}
