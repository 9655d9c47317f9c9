//go:build !linux

package listen

// pollers has nothing to do without epoll: each connection gets a goroutine.
type pollers struct{}

func startPollers() (*pollers, error) { return new(pollers), nil }

func (*pollers) stop() {}

func (*Server) servePlain(l *listener, accept Accept) error {
	go l.serveStreams(accept)
	return nil
}

// idling leaves every read to wait.
type idling struct{}

func (idling) watchFor(*streamSocket) {}
func (idling) setWaiting(bool)        {}
func (idling) stopWatching()          {}
