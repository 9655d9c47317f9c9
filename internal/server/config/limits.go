package config

import (
	"errors"
	"fmt"
	"math"
	"time"

	"actormq/internal/base/message"
)

// Limits bound each client of a group; actors.Limits says what each does. Zero means no bound.
type Limits struct {
	MessageSize    Size     `json:"max_message_size,omitempty"`
	KeepAlive      Duration `json:"max_keep_alive,omitempty"`
	ReceiveMaximum int      `json:"receive_maximum,omitempty"`
	MessageRate    int      `json:"max_message_rate,omitempty"` // a second
	ByteRate       Size     `json:"max_byte_rate,omitempty"`    // a second
	QueuedMessages int      `json:"max_queued_messages,omitempty"`
	QueuedBytes    Size     `json:"max_queued_bytes,omitempty"`
}

func (l *Limits) check() error {
	switch keepAlive := time.Duration(l.KeepAlive); {
	case l.MessageSize > message.MaxBytes:
		return at("max_message_size", fmt.Errorf("it may be %s at most", Size(message.MaxBytes)))
	case keepAlive%time.Second != 0 || keepAlive > math.MaxUint16*time.Second:
		return at("max_keep_alive", errors.New("it must be whole seconds, up to 65535s"))
	case l.ReceiveMaximum > math.MaxUint16:
		return at("receive_maximum", fmt.Errorf("it may be %d at most", math.MaxUint16))
	}
	return nil
}
