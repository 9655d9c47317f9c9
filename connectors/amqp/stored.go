package amqp

import "actormq/internal/base/message"

// ImportStored reads the sections of a message that another broker has stored as they came, at this time in epoch ms. Its body is still the payload's.
func ImportStored(payload []byte, to message.Destination, at int64) (*message.Message, error) {
	return importMessage(payload, to, func() int64 { return at }, func(body []byte) []byte { return body })
}
