package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"go.uber.org/zap"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/internal/server/auth"
	"actormq/internal/server/directory"
	"actormq/persistence/datadir"
	"actormq/persistence/replicated"
	"actormq/persistence/replicated/layout"
	"actormq/supervisor"
)

// request is one request by an admitted operator, and its reply.
type request struct {
	*http.Request
	w        http.ResponseWriter
	server   *Server
	operator auth.Operator
	query    url.Values
	unlogged bool // it is traffic, rather than a change to the broker
	changes  bool
	audit    auditState

	// For a cluster.
	arrived time.Time
	kept    []byte  // the body, once it has been read to be forwarded
	upload  *upload // the body, if it is too large to be kept
	plan    *plan
	leftOut map[string]error // the nodes that have failed to answer
	share   *share           // in the copy that answers a question
}

// param returns a query parameter, or "".
func (r *request) param(name string) string {
	if r.query == nil {
		r.query = r.URL.Query()
	}
	return r.query.Get(name)
}

// required returns a query parameter that must be given.
func (r *request) required(name string) (string, error) {
	if value := r.param(name); value != "" {
		return value, nil
	}
	return "", failure(http.StatusBadRequest, "the parameter %s is missing", name)
}

// number returns a query parameter that, if given, must lie between least and most.
func (r *request) number(name string, otherwise, least, most int) (int, error) {
	if r.param(name) == "" {
		return otherwise, nil
	}
	n, err := strconv.Atoi(r.param(name))
	if err != nil || n < least || n > most {
		return 0, failure(http.StatusBadRequest, "%s must be a whole number from %d to %d", name, least, most)
	}
	return n, nil
}

const (
	// maxRequestBytes bounds every request's body but a message's.
	maxRequestBytes = 1 << 20
	maxSendBytes    = message.MaxBytes/3*4 + maxRequestBytes
	bodyTimeout     = time.Minute
)

// body reads the request's body, of at most limit bytes.
func (r *request) body(limit int64) ([]byte, error) {
	if r.kept != nil {
		return r.kept, nil
	}
	control := http.NewResponseController(r.w)
	if err := control.SetReadDeadline(time.Now().Add(bodyTimeout)); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(http.MaxBytesReader(r.w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, failure(http.StatusRequestEntityTooLarge, "the request may have %d bytes", limit)
	} else if err != nil {
		return nil, failure(http.StatusBadRequest, "cannot read the request: %v", err)
	}
	r.noteBody(data)
	return data, control.SetReadDeadline(time.Time{})
}

// decode reads a JSON body. A misspelt field is an error: left out, it could widen what is deleted.
func decode[T any](r *request, limit int64) (value T, err error) {
	data, err := r.body(limit)
	if err != nil {
		return value, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		return value, failure(http.StatusBadRequest, "the request is not the JSON that this route takes: %v", err)
	}
	if decoder.More() {
		return value, failure(http.StatusBadRequest, "the request holds more than one JSON value")
	}
	if name, found := repeatedName(data); found {
		return value, failure(http.StatusBadRequest, "the request gives %.80q twice in one object, and only one value could count", name)
	}
	return value, nil
}

// repeatedName finds a name that an object of valid JSON has twice. Decoding would silently keep the last.
func repeatedName(data []byte) (name string, found bool) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var inValue func() bool
	inValue = func() bool {
		token, _ := decoder.Token()
		opening, nested := token.(json.Delim)
		if !nested {
			return false
		}
		for names := map[string]bool{}; decoder.More(); {
			if opening == '{' {
				token, _ = decoder.Token()
				if name, _ = token.(string); names[name] {
					return true
				}
				names[name] = true
			}
			if inValue() {
				return true
			}
		}
		_, _ = decoder.Token()
		return false
	}
	found = inValue()
	return name, found
}

// reply answers with JSON.
func reply[T any](r *request, status int, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return r.write(status, "application/json", append(data, '\n'))
}

// write answers with bytes. A client that has gone is no error of the route's.
func (r *request) write(status int, contentType string, data []byte) error {
	r.w.Header().Set("Content-Type", contentType)
	r.w.WriteHeader(status)
	if len(data) <= maxAnswerRecorded {
		r.audit.answer = data
	}
	_, _ = r.w.Write(data)
	return nil
}

func (r *request) text(status int, text string) error {
	return r.write(status, "text/plain; charset=utf-8", []byte(text))
}

// done answers 204, unless there is an error.
func (r *request) done(err error) error {
	if err == nil {
		r.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// statusError is an error with its HTTP status.
type statusError struct {
	error
	status int
}

func failure(status int, format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), status}
}

var statuses = []statusError{
	{actors.ErrInvalid, http.StatusBadRequest},
	{actors.ErrBadName, http.StatusBadRequest},
	{actors.ErrBadSelector, http.StatusBadRequest},
	{directory.ErrInvalid, http.StatusBadRequest},
	{actors.ErrDenied, http.StatusForbidden},
	{actors.ErrNotFound, http.StatusNotFound},
	{directory.ErrNotFound, http.StatusNotFound},
	{supervisor.ErrNoActor, http.StatusNotFound},
	{actors.ErrInUse, http.StatusConflict},
	{directory.ErrConflict, http.StatusConflict},
	{directory.ErrChanged, http.StatusPreconditionFailed},
	{layout.ErrUnknown, http.StatusNotFound},
	{layout.ErrRefused, http.StatusConflict},
	{layout.ErrTooSoon, http.StatusServiceUnavailable},
	{replicated.ErrNoLeader, http.StatusServiceUnavailable},
	{datadir.ErrBadBackup, http.StatusBadRequest},
	{directory.ErrInterrupted, http.StatusServiceUnavailable},
	{actors.ErrMessageTooLarge, http.StatusRequestEntityTooLarge},
	{actors.ErrQuota, http.StatusTooManyRequests},
	{actors.ErrShutdown, http.StatusServiceUnavailable},
	{context.Canceled, http.StatusServiceUnavailable},
	{context.DeadlineExceeded, http.StatusServiceUnavailable},
}

func statusOf(err error) int {
	if known, ok := errors.AsType[statusError](err); ok {
		return known.status
	}
	for _, known := range statuses {
		if errors.Is(err, known.error) {
			return known.status
		}
	}
	return http.StatusInternalServerError
}

func (r *request) fail(err error) {
	status := statusOf(err)
	if status == http.StatusInternalServerError {
		r.server.log.Error("a request failed", zap.String("route", r.Pattern), zap.Error(err))
	}
	_ = reply(r, status, struct { // strings always encode
		Error   string             `json:"error"`
		Mistake *directory.Mistake `json:"mistake,omitempty"`
	}{err.Error(), directory.MistakeIn(err)})
}
