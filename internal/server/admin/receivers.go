package admin

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"math"
	"net/http"
	"sync"
	"time"

	"actormq/actors"
	"actormq/internal/server/address"
	"actormq/persistence"
)

// Receive asks for a receiver.
type Receive struct {
	From     string `json:"from"`
	Selector string `json:"selector,omitempty"`
	Count    int    `json:"count,omitempty"`
}

// Received is one line of a receiver's stream.
type Received struct {
	Receiver string     `json:"receiver,omitempty"`
	Tag      actors.Tag `json:"tag,omitempty"`
	Message  *Message   `json:"message,omitempty"`
	Error    string     `json:"error,omitempty"`
}

const (
	maxReceivers = 256 // for each group
	// lineTimeout is how long a line may take to leave.
	lineTimeout = time.Minute
)

// receivers are the open ones, by group and by an id that only their own stream has been told.
type receivers struct {
	mu   sync.Mutex
	open map[persistence.GroupID]map[string]*actors.Receiver
}

func (rs *receivers) add(g *actors.Group, receiver *actors.Receiver) (id string, err error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if len(rs.open[g.ID]) == maxReceivers {
		return "", failure(http.StatusTooManyRequests, "a group may have %d receivers", maxReceivers)
	}
	if rs.open[g.ID] == nil {
		rs.open[g.ID] = make(map[string]*actors.Receiver)
	}
	id = rand.Text()
	rs.open[g.ID][id] = receiver
	return id, nil
}

func (rs *receivers) remove(g *actors.Group, id string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if delete(rs.open[g.ID], id); len(rs.open[g.ID]) == 0 {
		delete(rs.open, g.ID)
	}
}

func (s *Server) receive(r *request, g *actors.Group) error {
	r.unlogged = true
	ask, err := decode[Receive](r, maxRequestBytes)
	if err != nil || ask.Count < 0 {
		return cmp.Or(err, failure(http.StatusBadRequest, "the count is negative"))
	}
	var from actors.Filter
	if from.To, err = target(g, ask.From, address.Queue); err != nil {
		return err
	}
	if from.Selector, err = actors.ParseSelector(ask.Selector); err != nil {
		return err
	}
	origin := r.origin()
	login := actors.Login{Protocol: "http", Transport: origin.Transport, Address: origin.Address, User: r.operator.Name, Access: r.operator}
	receiver, err := g.Receive(r.Context(), s.Tree.Connections, login, from, ask.Count)
	if err != nil {
		return err
	}
	defer receiver.Close()
	id, err := s.receivers.add(g, receiver)
	if err != nil {
		return err
	}
	defer s.receivers.remove(g, id)
	r.record(admins, nil) // now, since the stream may last for days

	r.w.Header().Set("Content-Type", "application/x-ndjson")
	for line := (Received{Receiver: id}); r.stream(line) && line.Error == ""; {
		select {
		case d := <-receiver.Deliveries:
			if refusal := r.operator.Revoked(); refusal != nil { // this delivery overtook the eviction
				line = Received{Error: refusal.Error()}
				break
			}
			m := describe(actors.Stored{Msg: d.Msg, Deliveries: d.Earlier}, math.MaxInt)
			line = Received{Tag: d.Tag, Message: &m}
		case <-receiver.Ended():
			line = Received{Error: receiver.Err().Error()}
		case <-r.Context().Done():
			line = Received{Error: actors.ErrShutdown.Error()} // or else nobody is left to read it
		}
	}
	return nil
}

// stream sends one line at once, and reports whether the client is still there.
func (r *request) stream(line Received) bool {
	control := http.NewResponseController(r.w)
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	return control.SetWriteDeadline(time.Now().Add(lineTimeout)) == nil && json.NewEncoder(r.w).Encode(line) == nil && control.Flush() == nil
}

func (s *Server) acknowledge(r *request, g *actors.Group) error {
	r.unlogged = true
	tag, err := r.number("tag", 0, 1, math.MaxInt)
	if err != nil {
		return err
	}
	s.receivers.mu.Lock()
	receiver := s.receivers.open[g.ID][r.PathValue("receiver")]
	s.receivers.mu.Unlock()
	if receiver == nil {
		return failure(http.StatusNotFound, "the receiver has ended, and its message has gone back")
	}
	return r.done(receiver.Ack(r.Context(), actors.Tag(tag)))
}
