package admin

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"actormq/actors"
	"actormq/persistence"
)

// A handler does not know of the cluster. Where it looks up its group, before it has read or changed anything,
// it may be given an elsewhere or a notYet. It returns that like any error, and this file takes over.

const (
	// electionWait is how long a request waits for a leader.
	electionWait = 6 * time.Second
	retryPause   = 25 * time.Millisecond
)

// elsewhere names the node that has to answer.
type elsewhere string

func (e elsewhere) Error() string { return "that is for the node " + string(e) }

// notYet says that nothing was done, and that another try may do better.
type notYet struct{ error }

// errUnknownOutcome is no 503, after which clients try again.
func errUnknownOutcome(cause error) error {
	return failure(http.StatusGatewayTimeout, "this may or may not have been done: %w", cause)
}

// locate returns nil if this node serves a group, or the directory for persistence.System.
func (r *request) locate(group persistence.GroupID, name string) error {
	c := r.server.Cluster
	if c == nil {
		return nil
	}
	switch node := c.Server(group, name); {
	case node == "" || !c.HasMajorityFor(group): // a leader that is cut off takes a moment more to step down
		return notYet{c.NoLeader()}
	case node == c.Node():
		return nil
	default:
		return elsewhere(node)
	}
}

// atDirectory has the directory's leader run a handler. Another node's copy may be out of date, and a minority's for any length of time.
func atDirectory(handle func(*request) error) func(*request) error {
	return func(r *request) error {
		if err := r.locate(persistence.System, ""); err != nil {
			return err
		}
		return handle(r)
	}
}

// wherever runs here, or there if that names another node, and tries again for as long as an election may take.
func (r *request) wherever(here func() error, there func(node string) error) error {
	if r.server.Cluster == nil {
		return here()
	}
	for {
		r.plan = nil
		err := here()
		if node, ok := errors.AsType[elsewhere](err); ok && r.passedOn() {
			return statusError{err, http.StatusMisdirectedRequest}
		} else if ok {
			err = there(string(node))
		} else if deposed(err) && r.changes {
			return errUnknownOutcome(errors.New("the node stopped leading before a majority had confirmed it"))
		}
		switch {
		case errors.Is(err, errPlanAgain):
		case !errors.As(err, new(notYet)) && !deposed(err):
			return err
		case time.Since(r.arrived) > electionWait, r.server.Cluster.HasDirectory() && !r.server.Cluster.HasMajority(): // no election can end
			return statusError{err, http.StatusServiceUnavailable}
		}
		select {
		case <-time.After(retryPause):
		case <-r.Context().Done():
			return actors.ErrShutdown // or else nobody is left to read it
		}
	}
}

func deposed(err error) bool {
	return errors.Is(err, actors.ErrGroupMoved) || errors.Is(err, persistence.ErrDeposed)
}

// forward has another node answer the request.
func (r *request) forward(node string) (err error) {
	r.noteAfter()
	limit := int64(maxRequestBytes)
	switch r.Pattern {
	case sendRoute:
		limit = maxSendBytes
	case importRoute:
		limit = maxImportBytes
	}
	if r.changes && r.upload == nil {
		if r.kept, err = r.body(limit); err != nil {
			return err
		}
	}
	c := call{node: node, method: r.Method, target: r.URL.RequestURI(), body: r.kept, changes: r.changes}
	if strings.HasPrefix(r.URL.Path, restPath) {
		c.headers = restHeaders
	}
	if r.upload != nil {
		c.upload = r.upload
	}
	response, err := r.send(r.Context(), c)
	if r.upload != nil && r.upload.begun.Load() && errors.As(err, new(notYet)) { // what was read cannot be sent again
		return failure(http.StatusServiceUnavailable, "%v", err)
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	r.unlogged, r.audit.settled, r.kept = true, true, nil // the node that makes a change logs it
	restoreSpellings(response.Header)
	maps.Copy(r.w.Header(), response.Header)
	r.w.Header().Del("Connection")
	r.w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(flushingWriter{r.w}, response.Body); err != nil {
		r.server.log.Debug(fmt.Sprintf("an answer of the node %s broke off: %v", node, err))
		panic(http.ErrAbortHandler) // the status has left, and only a broken connection still says "not whole"
	}
	return nil
}

// flushingWriter holds nothing back, since the answer may be a stream.
type flushingWriter struct{ w http.ResponseWriter }

func (w flushingWriter) Write(b []byte) (int, error) {
	control := http.NewResponseController(w.w)
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	n, err := impatientWriter(w).Write(b)
	if err == nil {
		err = control.Flush()
	}
	return n, err
}
