package link

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A release speaks these versions of all that nodes say to each other. An upgrade in turn needs the old and the new to share one.
const (
	oldestVersion = 1
	version       = 1
)

// These stand in a hello in place of a Lane.
const (
	operators Lane = 100 + iota // HTTP requests that one node passes to another
	probe                       // nothing: it is how the node that does not dial learns what is wrong
)

const (
	lengthBytes   = 4
	maxHelloBytes = 1 << 20
)

// hello is the first frame from the node that dials. The other answers with a verdict.
type hello struct {
	Version      int             `json:"version"`
	Oldest       int             `json:"oldest,omitempty"` // version that it also speaks
	From         string          `json:"from"`
	To           string          `json:"to"`
	Lane         Lane            `json:"lane"`
	Introduction json.RawMessage `json:"introduction,omitempty"`
}

type verdict struct {
	Refusal string `json:"refusal,omitempty"`
	// Introduction is for a node that has proved itself, even if it is refused.
	Introduction json.RawMessage `json:"introduction,omitempty"`
}

// check is made by the node that was dialled. Its words make sense at both ends.
func (h *hello) check(node string) error {
	switch {
	case h.Version < oldestVersion || cmp.Or(h.Oldest, h.Version) > version:
		return fmt.Errorf("%.80q speaks version %d of the cluster's protocol, and %q version %d", h.From, h.Version, node, version)
	case h.To != node:
		return fmt.Errorf("%.80q takes this address for that of %.80q, but the node there is %q", h.From, h.To, node)
	case h.From == node:
		return fmt.Errorf("two nodes are named %q", node)
	case h.Lane >= Lanes && h.Lane != operators && h.Lane != probe:
		return fmt.Errorf("there is no lane %d", h.Lane)
	}
	return nil
}

func writeJSON[T hello | verdict](w io.Writer, value T) error {
	text, err := json.Marshal(value)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...))
	}
	return err
}

func readJSON[T hello | verdict](r io.Reader) (value T, _ error) {
	text, err := readFrame(r, nil, maxHelloBytes)
	if err == nil && json.Unmarshal(text, &value) != nil {
		err = errForeign
	}
	return value, err
}

var (
	errForeign  = errors.New("it does not speak the protocol of ActorMQ's cluster port")
	errTooLarge = errors.New("a frame is over the limit")
)

// readFrame uses the buffer if that is large enough. An empty frame only shows that the link is alive.
func readFrame(r io.Reader, buffer []byte, maxBytes uint32) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], lengthBytes)[:lengthBytes]
	if _, err := io.ReadFull(r, buffer); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(buffer)
	if size > maxBytes {
		return nil, fmt.Errorf("%w: it has %d bytes, and may have %d", errTooLarge, size, maxBytes)
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err := io.ReadFull(r, buffer)
	return buffer, err
}
