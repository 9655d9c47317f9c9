package kahadb

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"actormq/internal/base/message"
)

// commandKind is the byte before a command, which is a length-prefixed protocol buffer. KahaDB's journal-data.proto defines them.
type commandKind byte

const (
	trace commandKind = iota
	addMessage
	removeMessage
	prepare
	commit
	rollback
	removeDestination
	subscribe // or, without its info, unsubscribe
	producerAudit
	ackFileMap
	updateMessage
	addJob
	rescheduleJob
	removeJob
	removeJobs
	destroyScheduler
	rewrittenFile
)

var errMalformed = errors.New("a record cannot be read")

// isIOError tells a disk's failure from what is wrong with its contents.
func isIOError(err error) bool { return err != nil && !errors.Is(err, errMalformed) }

// fields are those of one protocol buffer, by number. Neither a number nor a run of bytes is repeated in any of KahaDB's.
type fields struct {
	numbers [10]int64
	bytes   [10][]byte // nil if absent
}

func (f *fields) parse(b []byte) bool {
	for *f = (fields{}); len(b) > 0; {
		number, kind, n := protowire.ConsumeTag(b)
		if n < 0 {
			return false
		}
		switch b = b[n:]; {
		case int(number) < len(f.numbers) && kind == protowire.VarintType:
			var value uint64
			value, n = protowire.ConsumeVarint(b)
			f.numbers[number] = int64(value)
		case int(number) < len(f.bytes) && kind == protowire.BytesType:
			f.bytes[number], n = protowire.ConsumeBytes(b)
		default:
			n = protowire.ConsumeFieldValue(number, kind, b)
		}
		if n < 0 {
			return false
		}
		b = b[n:]
	}
	return true
}

// command is a record of a journal. Its slices point into the record.
type command struct {
	kind commandKind
	// transaction is nil outside one. Equal transactions have equal bytes.
	transaction     []byte
	destinationKind message.DestinationKind
	destinationName []byte
	id              []byte // of a message or a job
	subscription    []byte // CLIENT:NAME
	frame           []byte // a message or a subscription's info, in OpenWire
	prioritized     bool
	retroactive     bool
	sourceFile      uint32

	scheduler []byte
	timing    Timing
	from, to  int64 // due times: a job's old one, or the range to remove
	fired     int64 // since ActiveMQ last read the job from its index
}

func (c *command) parse(record []byte) error {
	if *c = (command{}); len(record) == 0 {
		return errMalformed
	}
	if c.kind = commandKind(record[0]); c.kind > rewrittenFile {
		return fmt.Errorf("%w: it is of the unknown type %d", errMalformed, c.kind)
	}
	body, n := protowire.ConsumeBytes(record[1:])
	if n != len(record)-1 || !c.parseBody(body) {
		return errMalformed
	}
	return nil
}

func (c *command) parseBody(body []byte) bool {
	var f fields
	if !f.parse(body) || c.kind == updateMessage && !f.parse(f.bytes[1]) {
		return false
	}
	switch b, n := &f.bytes, &f.numbers; c.kind {
	case addMessage, updateMessage:
		c.transaction, c.id, c.frame, c.prioritized = b[1], b[3], b[4], n[6] != 0
		return c.parseDestination(b[2]) && c.id != nil && c.frame != nil
	case removeMessage:
		c.transaction, c.id, c.subscription = b[1], b[3], b[5]
		return c.parseDestination(b[2]) && c.id != nil
	case prepare, commit, rollback:
		c.transaction = b[1]
		return c.transaction != nil
	case removeDestination:
		return c.parseDestination(b[1])
	case subscribe:
		c.subscription, c.retroactive, c.frame = b[2], n[3] != 0, b[4]
		return c.parseDestination(b[1]) && c.subscription != nil
	case rewrittenFile:
		c.sourceFile = uint32(n[1])
	case addJob:
		c.scheduler, c.id, c.frame = b[1], b[2], b[8]
		c.timing = Timing{Cron: string(b[4]), Delay: n[5], Period: n[6], Repeat: int64(int32(n[7])), Next: n[9]}
		return c.frame != nil
	case rescheduleJob:
		c.scheduler, c.id, c.from, c.to, c.fired = b[1], b[2], n[3], n[4], n[5]
	case removeJob:
		c.scheduler, c.id, c.from = b[1], b[2], n[3]
	case removeJobs:
		c.scheduler, c.from, c.to = b[1], n[2], n[3]
	case destroyScheduler:
		c.scheduler = b[1]
	case trace, producerAudit, ackFileMap:
	}
	return true
}

// destinationKinds are in the order of KahaDB's numbers for them.
var destinationKinds = [...]message.DestinationKind{message.Queue, message.Topic, message.TempQueue, message.TempTopic}

func (c *command) parseDestination(b []byte) bool {
	var f fields
	if !f.parse(b) || uint64(f.numbers[1]) >= uint64(len(destinationKinds)) {
		return false
	}
	c.destinationKind, c.destinationName = destinationKinds[f.numbers[1]], f.bytes[2]
	return c.destinationName != nil
}

func (c *command) destination() message.Destination {
	return message.Destination{Kind: c.destinationKind, Name: string(c.destinationName)}
}

// describe names, in the plural, what the command is.
func (c *command) describe() string {
	switch c.kind {
	case addMessage, updateMessage:
		return "messages for " + c.destination().String()
	case removeMessage:
		return "acknowledgements in " + c.destination().String()
	case prepare, commit, rollback:
		return "outcomes of transactions"
	case removeDestination, subscribe:
		return "changes to " + c.destination().String()
	case addJob, rescheduleJob, removeJob, removeJobs, destroyScheduler:
		return "changes to scheduled messages"
	default:
		return "records that only ActiveMQ needs"
	}
}

// Xid names an XA branch.
type Xid struct {
	Format         int32
	Global, Branch string
}

// localFormat marks the xids that mKahaDB makes up for local transactions.
const localFormat = 61616

// xidOf reports false for a local transaction.
func xidOf(transaction string) (Xid, bool) {
	var f fields
	ok := f.parse([]byte(transaction)) && f.bytes[2] != nil && f.parse(f.bytes[2])
	return Xid{int32(f.numbers[1]), string(f.bytes[3]), string(f.bytes[2])}, ok
}
