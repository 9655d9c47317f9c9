package node

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"go.uber.org/zap"

	"actormq/connectors/conn"
	"actormq/connectors/listen"
	"actormq/internal/server/config"
)

// Port is a listener.
type Port struct {
	Protocol config.Protocol
	Address  net.Addr // nil until it is open
	at       listen.Endpoint
	declared config.Listener
}

// LoadPorts returns the configuration's listeners, with their certificates read. It opens none.
func LoadPorts(cfg *config.Config) ([]Port, error) {
	ports := make([]Port, len(cfg.Listeners))
	for i, l := range cfg.Listeners {
		at := listen.Endpoint{Name: string(l.Protocol), Address: string(l.Address), Group: l.Group, Origins: l.Origins}
		for _, network := range l.ProxyProtocol {
			at.Proxies = append(at.Proxies, netip.Prefix(network))
		}
		if l.TLS != nil {
			var err error
			if at.TLS, err = listen.LoadCertificates(tlsFiles(l.TLS)); err != nil {
				return nil, fmt.Errorf("the %s listener on %s: %w", l.Protocol, l.Address, err)
			}
		}
		ports[i] = Port{Protocol: l.Protocol, at: at, declared: l}
	}
	return ports, nil
}

// String says what the port serves, and where.
func (p Port) String() string {
	address := p.at.Address
	if p.Address != nil {
		address = p.Address.String()
	}
	var notes []string
	if p.at.TLS != nil {
		notes = append(notes, "TLS")
	}
	if p.at.Proxies != nil {
		notes = append(notes, "PROXY protocol")
	}
	if p.at.Group != "" {
		notes = append(notes, "group "+p.at.Group)
	}
	if notes != nil {
		address += " (" + strings.Join(notes, ", ") + ")"
	}
	return fmt.Sprintf("%s on %s", p.Protocol, address)
}

// remote reports whether other machines can reach the port.
func (p Port) remote() bool { return !listen.IsLoopback(p.at.Address) || p.at.Proxies != nil }

func (p Port) exposesMessages() bool { return p.Protocol != config.HTTP && p.remote() }

// CheckExposure says why a broker that has no users may not open these ports. home is its default group.
func CheckExposure(ports []Port, home config.Group) error {
	if i := slices.IndexFunc(ports, Port.exposesMessages); i >= 0 && !home.AllowAnonymous && !home.AllowUnlistedCertificates && !home.External() {
		return fmt.Errorf("%s can be reached from other machines and there are no users: "+
			"declare one in the configuration file, or pass --allow-anonymous to let anyone in", ports[i])
	}
	return nil
}

// guard refuses ports that would let strangers in, and warns of those that will not serve.
func (n *Node) guard() error {
	if n.Member != nil { // it does not have the directory yet, and lets in nobody whom that does not allow
		return nil
	}
	home, err := n.Directory.Group(config.DefaultGroup)
	if err != nil {
		return err
	}
	if err := CheckExposure(n.Ports, home.State().Group); err != nil && n.Directory.Empty() {
		return err
	}
	for _, p := range n.Ports {
		if p.Protocol == config.HTTP && p.remote() && !n.Gate.HasAdmins() {
			n.log.Warn("the HTTP port answers only to localhost until an admin is defined; set ACTORMQ_ADMIN_PASSWORD", zap.Stringer("listener", p))
		}
		if _, err := n.Directory.Group(cmp.Or(p.at.Group, home.Name)); err != nil {
			n.log.Warn("a listener's group does not exist yet", zap.Stringer("listener", p))
		}
	}
	return nil
}

func (n *Node) openPorts() error {
	if err := n.guard(); err != nil {
		return err
	}
	for i := range n.Ports {
		if p := &n.Ports[i]; p.Protocol != config.HTTP { // which comes last
			if err := n.openPort(p); err != nil {
				return err
			}
		}
	}
	return n.openHTTP()
}

func (n *Node) openPort(p *Port) (err error) {
	accept := func(protocol config.Protocol) listen.Accept {
		return func(socket conn.Socket) { n.Serve(protocol, socket) }
	}
	switch p.Protocol {
	case config.HTTP:
		var l net.Listener
		if l, err = n.sockets.ListenHTTP(p.at); err == nil {
			p.Address = l.Addr()
			n.admin.Serve(l)
		}
	case config.WebSocket:
		p.Address, err = n.sockets.ListenWebSocket(p.at,
			listen.WebSocketProtocols{MQTT: accept(config.MQTT), STOMP: accept(config.STOMP), AMQP: accept(config.AMQP)})
	default:
		p.Address, err = n.sockets.Listen(p.at, accept(p.Protocol))
	}
	return err
}
