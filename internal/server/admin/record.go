package admin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"

	"actormq/internal/server/address"
	"actormq/internal/server/admin/client"
	"actormq/internal/server/audit"
	"actormq/internal/server/auth"
	"actormq/internal/server/config"
	"actormq/internal/server/directory"
)

// This file describes requests for the audit log. A route that changes something is recorded without a line of its own.
// Of a request's query and body, only the fields named here are, so that no new route can put a secret or a message there.

// actions puts routes into words. Any other is shown by its pattern.
var actions = map[string]string{
	"POST /api/v1/queues": "Create a queue", "POST /api/v1/topics": "Create a topic", "POST /api/v1/subscribers": "Create a subscriber",
	"PATCH /api/v1/backlog": "Pause or resume", deleteBacklogRoute: "Delete a queue or subscriber", "DELETE /api/v1/topics": "Delete a topic",
	"POST /api/v1/messages/purge": "Purge", "POST /api/v1/messages/delete": "Delete messages", "POST /api/v1/messages/retry": "Retry messages",
	"POST /api/v1/messages/move": "Move messages", "DELETE /api/v1/retained": "Delete a retained message",
	"POST /api/v1/scheduled/cancel":  "Cancel scheduled messages",
	"POST /api/v1/client/disconnect": "Disconnect a client", "POST /debug/actors/crash": "Crash an actor",

	createGroupRoute: "Create a group", "PATCH /api/v1/groups/{group}": "Change a group", "DELETE /api/v1/groups/{group}": "Delete a group",
	importRoute: "Import users or rules", "POST /api/v1/groups/{group}/restore": "Restore a group",
	"POST /api/v1/groups/{group}/users": "Add a user",
	"PATCH /api/v1/groups/{group}/user": "Change a user", "PATCH /api/v1/groups/{group}/users/{user...}": "Change a user",
	"DELETE /api/v1/groups/{group}/user": "Delete a user", "DELETE /api/v1/groups/{group}/users/{user...}": "Delete a user",

	"POST " + reloadPath: "Reload the configuration", "POST /api/v1/cluster/moves": "Move a group", "POST /api/v1/cluster/recovery": "Recover the cluster",
	"POST /api/v1/cluster/nodes": "Add a node", "DELETE /api/v1/cluster/nodes/{node}": "Remove a node",
	"POST /api/v1/cluster/nodes/{node}/drain": "Drain a node", "DELETE /api/v1/cluster/nodes/{node}/drain": "Undo a drain",
}

// transfers are the routes by which data goes in or out. They are recorded although they are traffic, or only read.
var transfers = map[string]string{
	sendRoute: "Send a message", "POST /api/v1/receivers": "Receive messages",
	"GET /api/v1/backup": "Take a backup", "GET /api/v1/groups/{group}/backup": "Take a backup",
}

const (
	createGroupRoute   = "POST /api/v1/groups"
	deleteBacklogRoute = "DELETE /api/v1/backlog"
	ackRoute           = "POST /api/v1/receivers/{receiver}/ack"
)

// These fields of a body, and these parameters, hold no secret on any route. Those that say only what the operator had seen are left out too.
var (
	shownFields = strings.Fields("address all client_id force from group ids limit lost name node origin paused positions retain search selector shard to topic")
	shownParams = strings.Fields("address from group id limit name path replace scheduled topic under")
)

// shownURI is the request's path with its shownParams, for the node's log.
func (r *request) shownURI() string {
	params := r.URL.Query()
	maps.DeleteFunc(params, func(name string, _ []string) bool { return !slices.Contains(shownParams, name) })
	return strings.TrimSuffix(r.URL.EscapedPath()+"?"+params.Encode(), "?")
}

// auditState is what a request has gathered for its entry.
type auditState struct {
	body, answer []byte
	via          string // if the request does not tell
	// settled says that the request needs no entry any more: it has one, or another node has answered it.
	settled bool
	// denied says that the handler has refused something within an answer of success.
	denied *audit.Entry
	// begun is the route's access while this node may be making the change, and pending what a crash would leave of it.
	begun   access
	pending audit.Pending

	// How things stood before the handler.
	group   *directory.Group
	state   *directory.State
	user    *directory.User
	backlog string
}

// maxAnswerRecorded is more than a count of what was done needs.
const maxAnswerRecorded = 1024

// actor begins an entry with who made the request, and from where.
func (r *request) actor() audit.Entry {
	from, o := r.origin(), r.operator
	host, _, _ := net.SplitHostPort(from.Address) // a node's own request has none
	return audit.Entry{Operator: o.Name, Role: o.Role, OperatorGroup: o.Group, Login: string(o.Method), Via: from.Via, Address: host, ForwardedFor: from.ForwardedFor}
}

// via says what the request was made with, as far as it tells.
func (r *request) via() string {
	switch {
	case r.audit.via != "":
		return r.audit.via
	case strings.HasPrefix(r.URL.Path, "/api/jolokia"):
		return "jolokia"
	case auth.FromConsole(r.Request) || strings.HasPrefix(r.URL.Path, "/api/v1/oidc/"):
		return "console"
	case strings.HasPrefix(r.UserAgent(), client.UserAgent):
		return "command"
	}
	return "api"
}

// placeIn files an entry under a group, if it has one.
func (s *Server) placeIn(e *audit.Entry, group string) {
	if g, err := s.Directory.Group(group); err == nil {
		e.GroupID = g.ID
	}
	e.Group = group
}

// auditedGroup is never another than the operator's own, so what one group's operator tries is not told to another's.
func (r *request) auditedGroup(needed access, body object) string {
	named := cmp.Or(r.operator.Group, r.PathValue("group"))
	switch {
	case named != "":
		return named
	case r.Pattern == createGroupRoute:
		return body.text("name")
	case needed == brokerAdmins:
		return body.text("group")
	case r.changes:
		return cmp.Or(r.param("group"), config.DefaultGroup)
	}
	return r.param("group")
}

func (o object) text(key string) (text string) {
	_ = json.Unmarshal(o[key], &text) // what is no text names nothing
	return text
}

// noteBefore keeps what a change is about to replace, and notes that it is under way.
func (r *request) noteBefore(needed access) {
	if !r.changes || needed == messengers || transfers[r.Pattern] != "" || r.Pattern == ackRoute || r.betweenNodes() {
		return
	}
	a, name := &r.audit, r.auditedGroup(needed, nil)
	a.begun = needed
	r.notePending()
	if a.group, _ = r.server.Directory.Group(name); a.group != nil {
		a.state, a.user = a.group.State(), a.group.User(r.auditedUser(nil))
	}
	if r.Pattern != deleteBacklogRoute {
		return
	}
	if g := r.server.Broker.Group(name); g != nil {
		if info, err := g.Backlog(address.Parse(r.param("address"), address.Queue).String()); err == nil {
			a.backlog = fmt.Sprint("messages: ", info.Pending)
		}
	}
}

// noteBody is for when the handler has read it, and so before anything is changed.
func (r *request) noteBody(data []byte) {
	if r.audit.body = data; r.audit.begun != anyone {
		r.notePending()
	}
}

func (r *request) notePending() {
	e := r.actor()
	r.describe(&e, r.audit.begun, r.auditedBody(r.audit.begun))
	r.server.Audit.Begin(&r.audit.pending, e)
}

// noteAfter is for a change that has its entry, or that is for another node to make.
func (r *request) noteAfter() {
	r.audit.begun = anyone
	r.server.Audit.End(&r.audit.pending)
}

func (r *request) betweenNodes() bool {
	return !strings.HasPrefix(r.URL.Path, "/api/") && !strings.HasPrefix(r.URL.Path, "/debug/")
}

// auditedUser is the one that a route for users is about, or "".
func (r *request) auditedUser(body object) string {
	if !strings.Contains(r.Pattern, "/groups/{group}/user") {
		return ""
	}
	return cmp.Or(r.PathValue("user"), r.param("name"), body.text("name"))
}

// recordRefusal is for a request that was not admitted. One that tried no login, as many programs do at first, is left out.
func (r *request) recordRefusal(needed access, cause error) {
	o, e := r.operator, r.actor()
	switch {
	case statusOf(cause) == http.StatusMisdirectedRequest:
		return
	case o.Role == "" && o.Method != "":
		e.Action = "Log in"
		r.server.placeIn(&e, o.Group)
	case o.Role != "" || statusOf(cause) == http.StatusForbidden && r.changes && needed != messengers:
		if r.describe(&e, needed, nil); o.Role == "" { // anyone may name any group
			e.Group, e.GroupID = "", 0
		}
	default:
		return
	}
	e.Kind, e.Result, e.Error = audit.Refusal, audit.Refused, cause.Error()
	r.server.Audit.Add(e)
}

// record adds the entry of a request that was admitted, if it needs one.
func (r *request) record(needed access, cause error) {
	a, s := &r.audit, r.server
	defer r.noteAfter()
	if a.denied != nil {
		s.Audit.Add(*a.denied)
	}
	status, transfer := statusOf(cause), transfers[r.Pattern] != "" || needed == messengers && !r.operator.IsUser()
	if a.settled || r.betweenNodes() || status == http.StatusMisdirectedRequest || !transfer && (!r.changes || r.unlogged) {
		return
	}
	a.settled = true
	e, body := r.actor(), r.auditedBody(needed)
	r.describe(&e, needed, body)
	switch e.Kind, e.Result = audit.Change, audit.Done; {
	case cause == nil && transfer:
	case cause == nil:
		e.Details = append(r.outcome(body), e.Details...)
	case status == http.StatusBadRequest: // whose text may repeat what was sent
		e.Kind, e.Result, e.Error = audit.Refusal, audit.Refused, "the request is not valid"
		if mistake := directory.MistakeIn(cause); mistake != nil {
			e.Error += ", at " + strings.Join(mistake.Path, ".")
		}
	case status < http.StatusInternalServerError:
		e.Kind, e.Result, e.Error = audit.Refusal, audit.Refused, cause.Error()
	case status == http.StatusGatewayTimeout:
		e.Result, e.Error = audit.Unknown, cause.Error()
	default:
		e.Result, e.Error = audit.Failed, cause.Error()
	}
	if transfer && e.Kind == audit.Change {
		e.Kind = audit.Transfer
	}
	if s.Audit.Add(e); e.Kind == audit.Change {
		r.noteAfter() // without waiting for the other nodes
		s.Gate.ReviewSessions()
		s.spread()
	}
}

var errBrokeOff = errors.New("the answer broke off")

// auditedBody reads no more of a message than where it goes.
func (r *request) auditedBody(needed access) (body object) {
	var message struct {
		To     json.RawMessage `json:"to"`
		Retain json.RawMessage `json:"retain"`
	}
	if r.Pattern == sendRoute && json.Unmarshal(r.audit.body, &message) == nil {
		return object{"to": message.To, "retain": message.Retain}
	} else if r.Pattern != sendRoute && needed != messengers {
		_ = json.Unmarshal(r.audit.body, &body) // the handler has refused what is no object
	}
	return body
}

// describe says what a request asked for.
func (r *request) describe(e *audit.Entry, needed access, body object) {
	e.Route, e.Action = r.Pattern, cmp.Or(actions[r.Pattern], transfers[r.Pattern], r.Pattern)
	if r.server.placeIn(e, r.auditedGroup(needed, body)); e.GroupID == 0 && r.audit.group != nil { // it has been deleted
		e.GroupID = r.audit.group.ID
	}
	if needed == messengers { // whose parameters may be a message
		e.Action, e.Target = "Receive messages", cmp.Or(r.PathValue("name"), r.param("destination"))
		if r.Method == http.MethodPost {
			e.Action = "Send a message"
		}
		return
	}
	asked := map[string]string{}
	for _, name := range shownParams {
		asked[name] = r.param(name)
	}
	for _, name := range []string{"group", "user", "node"} {
		asked[name] = cmp.Or(r.PathValue(name), asked[name])
	}
	for _, name := range shownFields {
		if value := audit.Show(body[name]); value != "unset" && (value != "false" || name == "paused") {
			asked[name] = value
		}
	}
	maps.DeleteFunc(asked, func(name, value string) bool { return value == "" || name == "group" && value == e.Group })
	for _, name := range []string{"user", "name", "address", "topic", "from", "to", "node", "path"} {
		if e.Target = asked[name]; e.Target != "" {
			delete(asked, name)
			break
		}
	}
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		e.Details = append(e.Details, name+": "+asked[name])
	}
}

// denyJolokia notes an attempt at an operation or a write, which Jolokia refuses within an answer of success. Its arguments are left out.
func (r *request) denyJolokia(q jolokiaRequest, cause string) {
	e := r.actor()
	e.Kind, e.Action, e.Target, e.Result, e.Error = audit.Refusal, fmt.Sprintf("Jolokia %.20q", q.Type), q.Bean, audit.Refused, cause
	r.server.placeIn(&e, r.operator.Group)
	r.audit.denied = &e
}
