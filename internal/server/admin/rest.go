package admin

import (
	"context"
	"errors"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/address"
)

// This file serves /api/message, which is ActiveMQ's way to send and consume over HTTP.
// Each request is a client of the group for as long as it lasts.

const (
	restPath = "/api/message"
	// maxReadTimeout is also the usual one.
	maxReadTimeout = 20 * time.Second
	// restTimeout bounds the wait for a send that is blocked at a limit, or for the disk.
	restTimeout = 20 * time.Second
)

// restHeaders are the request's headers that go with it to another node.
var restHeaders = []string{"Content-Type", "Selector", "Cookie"}

func (s *Server) restRoutes() (routes []route) {
	for _, path := range []string{restPath, restPath + "/{name...}"} {
		routes = append(routes,
			route{"POST " + path, messengers, s.rest(s.restSend)},
			route{"GET " + path, messengers, s.rest(s.restConsume)},
			route{"DELETE " + path, messengers, s.rest(s.restConsume)})
	}
	return routes
}

// restCall is a request with its parameters, from the query and from a form.
type restCall struct {
	*request
	group  *actors.Group
	params url.Values
	raw    []byte // the request's body, unless that is a form
}

func (s *Server) rest(handle func(*restCall) error) func(*request) error {
	return func(r *request) (err error) {
		if r.unlogged = true; r.Method == http.MethodHead {
			r.w.Header().Set("Allow", "GET, POST, DELETE")
			return failure(http.StatusMethodNotAllowed, "a HEAD would consume a message without showing it")
		}
		c := &restCall{request: r, params: url.Values{}}
		if r.operator.IsUser() { // to whom "group" is a property like any other
			c.group, err = r.groupNamed(r.operator.Group)
		} else {
			c.group, err = r.group()
		}
		if err != nil {
			return err
		}
		if err := s.restClients.enter(c.group); err != nil {
			return err
		}
		defer s.restClients.exit(c.group)
		if err := c.readParams(); err != nil {
			return err
		}
		return handle(c)
	}
}

// formFields tells a form from the text that curl sends under a form's content type.
var formFields = regexp.MustCompile(`(^|&)body=|^[\w.%-]+=[^&]*(&[\w.%-]+=[^&]*)*&?$`)

func (c *restCall) readParams() (err error) {
	if err := c.addParams(c.URL.RawQuery); err != nil {
		return err
	}
	if !c.operator.IsUser() {
		c.params.Del("group")
	}
	if c.raw, err = c.body(maxRequestBytes); err != nil {
		return err
	}
	kind, _, _ := mime.ParseMediaType(c.Header.Get("Content-Type")) // a bad one is no form's
	if kind != "application/x-www-form-urlencoded" || !formFields.Match(c.raw) {
		return nil
	}
	form := string(c.raw)
	c.raw = nil
	return c.addParams(form)
}

// addParams differs from url.ParseQuery in that it takes ";" for text.
func (c *restCall) addParams(encoded string) error {
	for field := range strings.FieldsFuncSeq(encoded, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(field, "=")
		name, badName := url.QueryUnescape(name)
		value, badValue := url.QueryUnescape(value)
		if err := errors.Join(badName, badValue); err != nil {
			return failure(http.StatusBadRequest, "a parameter is not URL-encoded: %v", err)
		}
		if c.params.Add(name, value); len(c.params) > message.MaxProperties {
			return failure(http.StatusBadRequest, "a request may have %d parameters", message.MaxProperties)
		}
	}
	return nil
}

func (c *restCall) flag(name string) bool { return strings.EqualFold(c.params.Get(name), "true") }

// whole returns a parameter that, if given, must be a whole number between least and most.
func (c *restCall) whole(name string, otherwise, least, most int64) (int64, error) {
	if !c.params.Has(name) {
		return otherwise, nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(c.params.Get(name)), 10, 64)
	if err != nil || n < least || n > most {
		return 0, failure(http.StatusBadRequest, "%s must be a whole number from %d to %d", name, least, most)
	}
	return n, nil
}

// destination may be a composite one. A bare name is a topic's, unless the parameter type says otherwise.
func (c *restCall) destination() (message.Destination, error) {
	text, bare := c.params.Get("destination"), address.Topic
	if text == "" {
		text = strings.ReplaceAll(c.PathValue("name"), "/", ".")
	}
	if c.params.Has("type") && !strings.EqualFold(c.params.Get("type"), "topic") {
		bare = address.Queue
	}
	if name, ok := strings.CutPrefix(text, "channel://"); ok {
		text, bare = name, address.Queue
	}
	text, _, _ = strings.Cut(text, "?") // the options of a JMS client
	a := address.Parse(text, bare)
	if a.Name == "" || a.IsSubscriber() {
		return message.Destination{}, failure(http.StatusBadRequest, "name a queue or a topic, as in %s/NAME?type=queue or %[1]s?destination=queue://NAME", restPath)
	}
	return a.Destination(), nil
}

func (c *restCall) login() actors.Login {
	origin := c.origin()
	user, access := c.operator.AsClient()
	return actors.Login{Protocol: "http", Transport: origin.Transport, Address: origin.Address, User: user, Access: access}
}

func (s *Server) restSend(c *restCall) error {
	if c.params.Get("action") == "unsubscribe" && c.params.Has("clientId") {
		for _, sub := range s.restClients.takeAll(c.subscriber()) {
			sub.receiver.Leave(c.Context())
		}
		return c.text(http.StatusOK, "")
	}
	to, err := c.destination()
	if err != nil {
		return err
	}
	var send actors.Send
	if send.Msg, err = c.message(time.Now()); err != nil {
		return err
	}
	send.Msg.To, send.Also = to.Split()
	ctx, cancel := context.WithTimeout(c.Context(), restTimeout)
	defer cancel()
	if err := c.group.Publish(ctx, s.Tree.Connections, c.login(), send); err != nil && ctx.Err() != nil {
		return errUnknownOutcome(errors.New("the send was held at a limit, or by the disk, until the request ended"))
	} else if err != nil {
		return err
	}
	c.setHeader("messageID", send.Msg.PublicID())
	return c.text(http.StatusOK, "Message sent")
}

func (s *Server) restConsume(c *restCall) error {
	from, err := c.destination()
	if err != nil {
		return err
	}
	wait, err := c.readTimeout()
	if err != nil {
		return err
	}
	if ends := c.operator.Expires(); !ends.IsZero() {
		wait = min(wait, time.Until(ends))
	}
	ctx, cancel := context.WithTimeout(c.Context(), wait+restTimeout)
	defer cancel()
	sub, err := s.restSubscribe(ctx, c, from)
	if err != nil {
		return err
	}
	defer func() {
		if !s.restClients.release(sub, !c.flag("oneShot")) {
			sub.receiver.Leave(c.Context())
		}
	}()
	if sub.unanswered == nil {
		if sub.unanswered, err = sub.receiver.Next(ctx, time.After(wait)); err != nil {
			return err
		}
	}
	if refusal := c.operator.LoggedOut(); refusal != nil { // during the wait
		return errRefused(refusal)
	}
	c.w.Header().Set("Cache-Control", "no-cache, no-store, must-revalidate")
	if sub.unanswered == nil {
		return c.done(nil)
	}
	// The body leaves first and the answer ends last, so a whole answer means that the message is gone for good, and a client that has left costs none.
	if c.writeMessage(sub.unanswered.Msg, sub.unanswered.Earlier) != nil || c.Context().Err() != nil {
		sub.unanswered.Earlier++
		panic(http.ErrAbortHandler)
	}
	tag := sub.unanswered.Tag
	if sub.unanswered = nil; sub.receiver.Ack(c.Context(), tag) != nil {
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (c *restCall) readTimeout() (time.Duration, error) {
	if !c.params.Has("readTimeout") {
		return maxReadTimeout, nil
	}
	millis, err := strconv.ParseInt(c.params.Get("readTimeout"), 10, 64)
	if err != nil {
		return 0, failure(http.StatusBadRequest, "readTimeout must be a whole number of milliseconds")
	} else if millis < 0 || millis > maxReadTimeout.Milliseconds() {
		return maxReadTimeout, nil
	}
	return time.Duration(millis) * time.Millisecond, nil
}
