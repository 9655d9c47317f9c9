package openwire

import (
	"errors"
	"fmt"
	"strings"

	"actormq/actors"
	"actormq/connectors/conn"
	"actormq/connectors/openwire/codec"
)

// Causes beside those of package actors.
var (
	errRolledBack = errors.New("the transaction was rolled back")
	errMalformed  = errors.New("malformed message")
)

// exceptionClasses is in order of precedence. The client turns a SecurityException
// into a JMSSecurityException, and stops reconnecting.
var exceptionClasses = []struct {
	cause error
	class string
}{
	{actors.ErrInternal, "javax.jms.JMSException"},
	{errRolledBack, "javax.jms.TransactionRolledBackException"},
	{errMalformed, "javax.jms.MessageFormatException"},
	{actors.ErrMessageTooLarge, "javax.jms.MessageFormatException"}, // which a bridge takes as final
	{conn.ErrBadLogin, "java.lang.SecurityException"},
	{actors.ErrDenied, "java.lang.SecurityException"},
	{actors.ErrClientIDInUse, "javax.jms.InvalidClientIDException"},
	{actors.ErrBadSelector, "javax.jms.InvalidSelectorException"},
	{actors.ErrBadName, "javax.jms.InvalidDestinationException"},
	{actors.ErrNotFound, "javax.jms.InvalidDestinationException"},
	{actors.ErrQuota, "javax.jms.ResourceAllocationException"},
	{conn.ErrBusy, "javax.jms.ResourceAllocationException"},
}

func (p *protocol) exceptionFor(err error) codec.Exception {
	exception := exceptionFor(err)
	if p.jakarta {
		exception.Class = strings.Replace(exception.Class, "javax.jms.", "jakarta.jms.", 1)
	}
	return exception
}

func exceptionFor(err error) codec.Exception {
	if _, ok := errors.AsType[*xaError](err); ok {
		return codec.Exception{Class: "javax.transaction.xa.XAException", Text: err.Error()}
	}
	for _, known := range exceptionClasses {
		if errors.Is(err, known.cause) {
			return codec.Exception{Class: known.class, Text: err.Error()}
		}
	}
	return codec.Exception{Class: "javax.jms.JMSException", Text: err.Error()}
}

// xaError is a failure with one of the XA specification's codes.
type xaError struct {
	code  int
	cause error
}

// The codes.
const (
	xaReadOnly    = 3   // XA_RDONLY
	xaRolledBack  = 100 // XA_RBROLLBACK
	xaUnknown     = -4  // XAER_NOTA
	xaOutOfTurn   = -6  // XAER_PROTO
	xaUnavailable = -7  // XAER_RMFAIL
)

// Error ends in the form from which the client reads the code.
func (e *xaError) Error() string { return fmt.Sprintf("%v; xaErrorCode:%d", e.cause, e.code) }

// selectorError gives a parser's error, which words itself, its cause.
type selectorError struct{ error }

func (selectorError) Unwrap() error { return actors.ErrBadSelector }
