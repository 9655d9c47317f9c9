package body

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"

	"actormq/internal/body/javadata"
	"actormq/internal/message"
)

var errInflated = fmt.Errorf("the body inflates to more than %d bytes", message.MaxBytes)

func openWireBytes(m *message.Message) ([]byte, error) {
	content, err := openWireContent(m)
	if err != nil || m.Kind != message.TextBody || len(content) == 0 {
		return content, err
	}
	r := javadata.NewReader(content)
	text := r.Take(max(0, int(r.Int32()))) // null text has the length -1
	return javadata.Text(text), r.Err()
}

func openWireItems(m *message.Message) (message.Properties, error) {
	content, err := openWireContent(m)
	if err != nil {
		return nil, err
	}
	if m.Kind == message.MapBody {
		return javadata.ReadMap(content)
	}
	return javadata.ReadStream(content)
}

// openWireContent undoes the compression, if any.
func openWireContent(m *message.Message) ([]byte, error) {
	if m.Encoding != message.OpenWireZlib || len(m.Body) == 0 {
		return m.Body, nil
	}
	var content bytes.Buffer
	err := inflate(&content, m)
	return content.Bytes(), err
}

// inflate writes at most one byte more than message.MaxBytes.
func inflate(to io.Writer, m *message.Message) error {
	r, limit := javadata.NewReader(m.Body), int64(message.MaxBytes+1)
	if m.Kind == message.BytesBody {
		// Only this kind states its length, and the client's stream may hold padding after it.
		if limit = int64(uint32(r.Int32())); limit > message.MaxBytes {
			return errInflated
		}
	}
	stream, err := zlib.NewReader(bytes.NewReader(r.Rest()))
	if err != nil {
		return fmt.Errorf("the body does not inflate: %w", err)
	}
	size, err := io.Copy(to, io.LimitReader(stream, limit))
	switch {
	case err != nil:
		return fmt.Errorf("the body does not inflate: %w", err)
	case size > message.MaxBytes:
		return errInflated
	case m.Kind == message.BytesBody && size < limit:
		return fmt.Errorf("the body inflates to %d bytes, not the %d that it states", size, limit)
	}
	return nil
}
