package body

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"

	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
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
	return inflate(m, message.MaxBytes)
}

func inflate(m *message.Message, maxBytes int) ([]byte, error) {
	r, wanted := javadata.NewReader(m.Body), maxBytes+1
	if m.Kind == message.BytesBody {
		// Only this kind states its length, and the client's stream may hold padding after it.
		if wanted = int(r.Int32()); wanted < 0 || wanted > maxBytes {
			return nil, errInflated
		}
	}
	var content []byte
	stream, err := zlib.NewReader(bytes.NewReader(r.Rest()))
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(stream, int64(wanted)))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the body does not inflate: %w", err)
	case len(content) > maxBytes:
		return nil, errInflated
	case m.Kind == message.BytesBody && len(content) < wanted:
		return nil, fmt.Errorf("the body inflates to %d bytes, not the %d that it states", len(content), wanted)
	}
	return content, nil
}
