// Package link carries frames between the nodes of a cluster.
package link

// Lane is one of the links between two nodes. Each has a connection of its own, so that none holds up another.
type Lane uint8

// The lanes.
const (
	Control Lane = iota // votes, heartbeats and acknowledgements
	Bulk                // log entries and snapshots
	Clients             // the connections that one node passes to another
	Lanes
)

const (
	// MaxFrameBytes bounds a frame.
	MaxFrameBytes = 4 << 20
	// MaxQueuedBytes bounds what a link holds for a node that does not read.
	MaxQueuedBytes = 32 << 20
)

// Link is one connection to another node. Its frames arrive whole and in order, until it ends. No method blocks, or calls its Reader.
type Link interface {
	// Send copies a frame, which is made of the parts and is not empty. It reports false, and sends
	// nothing, if the link has ended or would hold more than MaxQueuedBytes.
	Send(parts ...[]byte) bool
	// Close ends the link. A new one is made in its place.
	Close(cause error)
}

// Reader is told what comes over one link, one call at a time.
type Reader interface {
	// Received must not keep the frame. An error ends the link.
	Received(frame []byte) error
	// Closed is the last call.
	Closed(cause error)
}

// Handler is a node as the network sees it. Its methods may be called from any goroutine, and must not block.
type Handler interface {
	// Peers returns the other nodes, each with the addresses at which it may be. It is asked again and again.
	Peers() map[string][]string
	// Introduction returns the JSON that another node's Meet is given before the two are linked.
	Introduction() []byte
	// Meet says why there must be no link to a node that has proved itself. That may be one that is not among the Peers.
	Meet(node string, introduction []byte) error
	// Linked is given a new link. The Reader of the one before it, for this node and lane, has been closed.
	Linked(node string, lane Lane, l Link) Reader
	// Unreachable says why a link could not be made.
	Unreachable(node string, cause error)
}
