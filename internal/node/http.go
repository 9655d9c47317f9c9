package node

import "actormq/internal/admin"

// serveHTTP comes last at a start, so that a broker which answers has recovered and is listening.
func (n *Node) serveHTTP() {
	if len(n.http) > 0 {
		n.admin = admin.Serve(admin.Options{Broker: n.Broker, Tree: n.Tree, Store: n.Store, Directory: n.Directory, Gate: n.Gate, Log: n.log}, n.http...)
	}
}
