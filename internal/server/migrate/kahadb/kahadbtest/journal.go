package kahadbtest

import (
	"encoding/binary"
	"hash/adler32"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"actormq/connectors/openwire/codec"
	"actormq/internal/base/message"
)

// Journal is one file of a KahaDB, with each command in a batch of its own.
type Journal struct {
	Bytes []byte
	// Transaction, unless it is "", is the local one to which commands belong.
	Transaction string
}

// The types of command.
const addMessage, removeMessage, commit, rollback, removeDestination = 1, 2, 4, 5, 6

func field(number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), value)
}

func queueField(number protowire.Number, name string) []byte {
	return field(number, append([]byte{1 << 3, 0}, field(2, []byte(name))...))
}

func (j *Journal) write(kind byte, fields ...[]byte) {
	if j.Transaction != "" && kind != removeDestination {
		fields = append(fields, field(1, field(1, field(1, []byte(j.Transaction)))))
	}
	command := protowire.AppendBytes([]byte{1, kind}, slices.Concat(fields...))
	record := append(binary.BigEndian.AppendUint32(nil, uint32(4+len(command))), command...)
	j.Bytes = binary.BigEndian.AppendUint32(append(j.Bytes, "\x00\x00\x00\x1c\x02WRITE BATCH"...), uint32(len(record)))
	j.Bytes = append(binary.BigEndian.AppendUint64(j.Bytes, uint64(adler32.Checksum(record))), record...)
}

// Numbered returns the nth persistent message of a producer.
func Numbered(queue string, n int, body string) *codec.Message {
	return &codec.Message{
		Kind: codec.TypeBytesMessage, To: message.QueueNamed(queue), Content: []byte(body), Persistent: true, Priority: message.DefaultPriority, Timestamp: 1,
		ID: codec.MessageID{Producer: codec.ID{Kind: codec.TypeProducerID, Connection: "ID:old-1", Session: 1, Value: 1}, Sequence: int64(n)},
	}
}

// Add stores a message in its queue.
func (j *Journal) Add(m *codec.Message) {
	frame := (&codec.Codec{Version: codec.NewestVersion}).Append(nil, m)
	j.write(addMessage, queueField(2, m.To.Name), field(3, []byte(m.ID.String())), field(4, frame))
}

// Ack removes it.
func (j *Journal) Ack(m *codec.Message) {
	j.write(removeMessage, queueField(2, m.To.Name), field(3, []byte(m.ID.String())))
}

// Commit ends the transaction.
func (j *Journal) Commit() { j.write(commit) }

// RollBack ends the transaction.
func (j *Journal) RollBack() { j.write(rollback) }

// DeleteQueue removes a queue with its messages.
func (j *Journal) DeleteQueue(name string) { j.write(removeDestination, queueField(1, name)) }

// Save returns a new data folder, whose kahadb has this file and no index.
func (j *Journal) Save(t testing.TB) string {
	t.Helper()
	data := t.TempDir()
	must(t, os.Mkdir(filepath.Join(data, "kahadb"), 0o700))
	must(t, os.WriteFile(filepath.Join(data, "kahadb", "db-1.log"), j.Bytes, 0o600))
	return data
}
