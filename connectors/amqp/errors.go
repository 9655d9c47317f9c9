package amqp

import (
	"errors"
	"fmt"
	"strings"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/internal/base/body/amqpdata"
)

// condition is the symbol by which a client tells errors apart (2.8.15 to 2.8.18, 4.5.8).
type condition string

const (
	internalError      condition = "amqp:internal-error"
	notFound           condition = "amqp:not-found"
	unauthorized       condition = "amqp:unauthorized-access"
	decodeError        condition = "amqp:decode-error"
	limitExceeded      condition = "amqp:resource-limit-exceeded"
	invalidField       condition = "amqp:invalid-field"
	notImplemented     condition = "amqp:not-implemented"
	resourceLocked     condition = "amqp:resource-locked"
	resourceDeleted    condition = "amqp:resource-deleted"
	illegalState       condition = "amqp:illegal-state"
	frameSizeTooSmall  condition = "amqp:frame-size-too-small"
	connectionForced   condition = "amqp:connection:forced"
	framingError       condition = "amqp:connection:framing-error"
	handleInUse        condition = "amqp:session:handle-in-use"
	unattachedHandle   condition = "amqp:session:unattached-handle"
	creditExceeded     condition = "amqp:link:transfer-limit-exceeded"
	messageTooLarge    condition = "amqp:link:message-size-exceeded"
	unknownTransaction condition = "amqp:transaction:unknown-id"
	rolledBack         condition = "amqp:transaction:rollback"
)

// failure is an error that has its condition.
type failure struct {
	condition condition
	text      string
}

func (f *failure) Error() string { return f.text }

func fail(c condition, format string, args ...any) error {
	return &failure{c, fmt.Sprintf(format, args...)}
}

var conditions = [...]struct {
	cause     error
	condition condition
}{
	{actors.ErrInternal, connectionForced}, // the one condition after which every client reconnects
	{actors.ErrInvalid, invalidField}, {actors.ErrBadSelector, invalidField}, {actors.ErrBadName, invalidField},
	{actors.ErrClientIDInUse, invalidField}, {actors.ErrNotFound, notFound}, {actors.ErrInUse, resourceLocked},
	{actors.ErrMessageTooLarge, messageTooLarge}, {actors.ErrDenied, unauthorized}, {conn.ErrBadLogin, unauthorized},
	{actors.ErrQuota, limitExceeded}, {conn.ErrBusy, limitExceeded}, {conn.ErrSilent, limitExceeded}, {conn.ErrTooLarge, framingError},
	{actors.ErrTakenOver, connectionForced}, {actors.ErrEvicted, connectionForced}, {actors.ErrShutdown, connectionForced},
}

func conditionOf(err error) condition {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.condition
	}
	for _, c := range conditions {
		if errors.Is(err, c.cause) {
			return c.condition
		}
	}
	return internalError
}

// maxDescriptionBytes lets any frame with an error fit in minFrameBytes.
const maxDescriptionBytes = 300

// writeError writes an error field, which is null for nil.
func writeError(w *amqpdata.Writer, err error) {
	if err == nil {
		w.Null()
		return
	}
	fields, text := w.Fields(amqpdata.Error), err.Error()
	w.Symbol(string(conditionOf(err)))
	w.String(strings.ToValidUTF8(text[:min(len(text), maxDescriptionBytes)], ""))
	if errors.Is(err, actors.ErrClientIDInUse) { // JMS clients make an InvalidClientIDException of this
		info := w.Map()
		w.Symbol("invalid-field")
		w.Symbol("container-id")
		w.Close(info)
	}
	w.Close(fields)
}

// describeError gives a client's error field as text. It is empty for null.
func describeError(v amqpdata.Value) string {
	const maxBytes = 4 << 10
	_, list := v.Describe()
	fields := list.Items()
	text := fields.Text()
	if description := fields.Text(); description != "" {
		text += ": " + description
	}
	return strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")
}
