package cluster

import (
	"actormq/internal/base/pack"
	"actormq/internal/server/cluster/link"
	"actormq/internal/server/directory"
	"actormq/internal/server/password"
)

// A password's hash is slow on purpose, and when a node is lost its whole fleet logs in elsewhere at once.
// So the nodes tell each other the fingerprints of the passwords that they have verified.
const (
	passwordFrameBytes = 64 << 10
	// toldPasswordBytes bounds what a node that has just started is told, which is some 300,000 users'.
	toldPasswordBytes = link.MaxQueuedBytes / 2
)

func appendPassword(frame []byte, g *directory.Group, user *directory.User) []byte {
	if known := user.Checker.Known(); known != nil {
		return pack.Text(pack.Text(pack.Text(frame, g.Name), user.Name), known[:])
	}
	return frame
}

// Verified implements auth.Cluster.
func (m *Member) Verified(g *directory.Group, name string) {
	if user := g.User(name); user != nil {
		frame := appendPassword([]byte{passwordsFrame}, g, user)
		for _, node := range m.others() {
			if m.Store.Up(node) {
				m.peers.send(node, link.Clients, frame)
			}
		}
	}
}

func (m *Member) askForPasswords() {
	for _, node := range m.others() {
		m.peers.send(node, link.Clients, []byte{askPasswordsFrame})
	}
}

func (m *Member) tellPasswords(node string) {
	frame, told := []byte{passwordsFrame}, 0
	send := func() bool {
		sent := told < toldPasswordBytes && m.Store.Up(node) && m.peers.send(node, link.Clients, frame)
		frame, told = frame[:1], told+len(frame)
		return sent
	}
	for _, g := range m.parts.Directory.Groups() {
		for _, user := range g.Users() {
			if frame = appendPassword(frame, g, user); len(frame) >= passwordFrameBytes && !send() {
				return
			}
		}
	}
	send()
}

func (m *Member) learnPasswords(from string, content []byte) error {
	fields := pack.NewReader(content)
	for fields.More() && m.Store.Up(from) {
		group, name, known := fields.Text(), fields.Text(), fields.Bytes()
		if len(known) != len(password.Fingerprint{}) {
			return pack.ErrMalformed
		}
		if g, err := m.parts.Directory.Group(group); err == nil {
			if user := g.User(name); user != nil {
				user.Checker.Learn(password.Fingerprint(known))
			}
		}
	}
	return fields.Err()
}
