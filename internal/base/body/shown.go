package body

import "actormq/internal/base/message"

// Shown is Bytes for a delivery. A body that cannot be read goes out as it came, so that the message is not lost.
func Shown(m *message.Message) []byte {
	if m.Encoding != message.Plain {
		if content, err := Bytes(m); err == nil {
			return content
		}
	}
	return m.Body
}
