package admin

import (
	"slices"
	"time"

	"actormq/actors"
)

func (m *scrape) collectCertificates(g *actors.Group) {
	expiries := g.CertificateExpiries()
	if len(expiries) == 0 {
		return
	}
	slices.SortFunc(expiries, time.Time.Compare)
	s := m.series("group", g.Name)
	s.count("client_certificates", "Connected clients that have shown a certificate.", int64(len(expiries)))
	s.count("client_certificate_first_expiry_timestamp_seconds", "When the first of those certificates ends.", expiries[0].Unix())
	for within, days := range map[string]int{"1d": 1, "7d": 7, "30d": 30} {
		count, _ := slices.BinarySearchFunc(expiries, time.Now().AddDate(0, 0, days), time.Time.Compare)
		m.series("group", g.Name, "within", within).count("client_certificates_expiring", "Those of them that end this soon, or have ended.", int64(count))
	}
}

// collectLoginServices covers groups that run elsewhere too, since each node checks the logins that it accepts.
func (m *scrape) collectLoginServices() {
	for _, g := range m.entries {
		for _, health := range m.server.Gate.Services(g).Health() {
			s := m.series("group", g.Name, "service", health.Service)
			s.add("login_service_up", "0 if this node's last call to the service failed.", oneIf(!health.Failing))
			s.count("login_service_calls_total", "This node's calls to it.", health.Calls)
			s.count("login_service_failures_total", "Those that got no usable answer.", health.Failures)
		}
	}
}
