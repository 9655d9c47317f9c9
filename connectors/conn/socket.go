package conn

import "crypto/x509"

// Socket is a client's byte stream: TCP, TLS, WebSocket or simulated. No method blocks.
type Socket interface {
	// Start begins reading, and reports to events from then on.
	Start(events Events)
	// Consumed says that the oldest slice given to Events.Received is no longer in use.
	// A socket stops reading while a bounded number of slices are, which is what slows a producer.
	Consumed()
	// Write sends p with the splices in their places. It copies what of p cannot leave at once, and never a body.
	// It returns how many bytes are now waiting; if any are, Events.Drained follows when they have left.
	Write(p []byte, splices ...Splice) (waiting int)
	// Close sends what is waiting, for a bounded time, and ends the connection.
	Close()
	// Peer describes the other end.
	Peer() Peer
}

// Polled is a Socket that has its owner do the reading, so that the bytes are parsed on the processor that read them.
// It reports Events.Readable in place of Received.
type Polled interface {
	// Poll makes one read, and returns what would have been given to Received or to Closed, if anything.
	Poll() (p []byte, end error)
}

// Splice is a message's body, which belongs before the byte At of what is written. It never changes.
type Splice struct {
	At   int
	Body []byte
}

// Joined returns a copy of p with the splices in their places.
func Joined(p []byte, splices ...Splice) (joined []byte) {
	from := 0
	for _, s := range splices {
		joined, from = append(append(joined, p[from:s.At]...), s.Body...), s.At
	}
	return append(joined, p[from:]...)
}

// Events is how a Socket reports. Calls come from any goroutine, Received and Closed in order.
type Events interface {
	Received(p []byte)
	// Readable asks for a call of Polled.Poll.
	Readable()
	Drained()
	// Closed says that nothing more will be received. The error is io.EOF if the peer hung up.
	Closed(err error)
}

// Peer is what is known of a client before it logs in.
type Peer struct {
	Address     string            // host:port; the client's own if a PROXY header gave it
	Transport   string            // tcp, tls, ws or wss
	Listener    string            // the address that it connected to
	Group       string            // the listener's group, if it has one
	Certificate *x509.Certificate // the client's, if it was verified
	NameFrom    string            // the part of it that names the user: a config.NameSource
	Via         string            // the node that accepted the connection, if that is another
}
