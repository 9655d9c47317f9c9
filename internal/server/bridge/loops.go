package bridge

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"slices"
	"strconv"
	"strings"

	"actormq/internal/base/message"
	"actormq/internal/server/config"
)

// marksProperty lists the bridges that a message has crossed. A mark stands for the message's name there too,
// so that an application which copies the properties to a message of its own is not taken for a loop.
const marksProperty = "ActorMQBridges"

// maxMarks ends the loops that no mark can show: those of queues, and those that rename a message each time round.
const maxMarks = 16

// groupMark starts the marks of bridges between groups. Those mean nothing on another broker, whose groups may have the same names.
const groupMark = "-"

var (
	errReturned = errors.New("it has crossed this bridge before")
	errCircling = fmt.Errorf("it has crossed %d bridges, and seems to go round in a loop", maxMarks)
)

// marker marks the messages of one bridge.
type marker struct {
	identity string // empty if its messages cannot come back
	inBroker bool
	// reversed says that it is another group's In, and has to make that bridge's marks.
	reversed bool
}

func markerOf(group string, p *plan, id string) marker {
	if p.kind != config.ToGroup {
		return marker{identity: id}
	} else if strings.Contains(p.Name, "/") {
		return marker{identity: p.Name, inBroker: true, reversed: true}
	}
	return marker{identity: group + "/" + p.Name, inBroker: true}
}

func isMarked(m *message.Message) bool {
	_, marked := m.Head().Properties.Get(marksProperty)
	return marked
}

// mark notes that a message crosses the bridge, in either direction, or says why it must not.
// A topic's subscribers on the other side have had one that returns. A queue's message is nowhere else.
func (k marker) mark(m *message.Message, local, remote message.Destination) error {
	if k.identity == "" {
		return nil
	} else if k.reversed {
		local = remote
	}
	hash := fnv.New64a()
	_, _ = io.WriteString(hash, k.identity+"\x00"+local.Name)
	own := strconv.FormatUint(hash.Sum64(), 36)
	var marks []string
	if earlier, ok := m.Head().Properties.Get(marksProperty); ok {
		marks = strings.SplitN(earlier.Text, ",", maxMarks+1)
	}
	if k.inBroker {
		own = groupMark + own
	} else {
		marks = slices.DeleteFunc(marks, func(mark string) bool { return strings.HasPrefix(mark, groupMark) })
	}
	if !local.IsQueue() && slices.Contains(marks, own) {
		return errReturned
	} else if len(marks) >= maxMarks {
		return errCircling
	}
	// A duplicate id has done its work. The next group would take a schedule's repeats, or a message that returns, for duplicates.
	m.Edit().Properties.Delete(message.DuplicateID)
	m.Edit().Properties.Set(marksProperty, message.StringValue(strings.Join(append(marks, own), ",")))
	return nil
}
