package amqp

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"actormq/internal/base/body/amqpdata"
	"actormq/internal/base/message"
)

// JMS ids are text that starts with "ID:". The AMQP JMS mapping notes in it which type the AMQP id had,
// so that one which comes back as a correlation id is what its sender expects.
const (
	jmsPrefix    = "ID:"
	typedPrefix  = "ID:AMQP_"
	noPrefix     = "ID:AMQP_NO_PREFIX:"
	stringPrefix = "ID:AMQP_STRING:"
	ulongPrefix  = "ID:AMQP_ULONG:"
	uuidPrefix   = "ID:AMQP_UUID:"
	binaryPrefix = message.BinaryIDPrefix
)

func jmsMessageID(id amqpdata.Value) string {
	text := jmsCorrelationID(id)
	if text == "" || strings.HasPrefix(text, jmsPrefix) {
		return text
	}
	return noPrefix + text
}

func jmsCorrelationID(id amqpdata.Value) string {
	if id.Type() == amqpdata.Binary {
		return fmt.Sprintf("%s%X", binaryPrefix, id.Bytes())
	}
	text := new(amqpdata.Converter).Value(id).String()
	switch {
	case id.Type() == amqpdata.Ulong:
		return ulongPrefix + text
	case id.Type() == amqpdata.UUID:
		return uuidPrefix + text
	case strings.HasPrefix(text, typedPrefix):
		return stringPrefix + text
	}
	return text
}

// writeID undoes jmsMessageID and jmsCorrelationID. Text that only looks like their work stays as it is.
func writeID(w *amqpdata.Writer, id string) {
	switch {
	case !utf8.ValidString(id): // MQTT's correlation data
		w.Binary([]byte(id))
	case !strings.HasPrefix(id, typedPrefix) || !writeTypedID(w, id):
		w.OptionalString(id)
	}
}

func writeTypedID(w *amqpdata.Writer, id string) bool {
	split := len(typedPrefix) + strings.IndexByte(id[len(typedPrefix):], ':') + 1
	switch text := id[split:]; id[:split] {
	case noPrefix, stringPrefix:
		w.String(text)
		return true
	case ulongPrefix:
		if n, err := strconv.ParseUint(text, 10, 64); err == nil {
			w.Ulong(n)
			return true
		}
	case uuidPrefix:
		if b, err := hex.DecodeString(strings.ReplaceAll(text, "-", "")); err == nil && len(b) == 16 {
			w.UUID([16]byte(b))
			return true
		}
	case binaryPrefix:
		if b, err := hex.DecodeString(text); err == nil {
			w.Binary(b)
			return true
		}
	}
	return false
}
