package kahadb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"

	"actormq/internal/base/body/javadata"
	"actormq/internal/base/message"
)

// The versions of the index that are read. ActiveMQ 5.6 wrote the first, and 5.16 to 6.x write the last.
const oldestIndexVersion, newestIndexVersion = 4, 7

// index is a store's db.data, as far as its list of destinations.
type index struct {
	*pageFile
	version int32
	// The trees reflect every command up to lastUpdate and, after a crash, perhaps some later ones.
	lastUpdate location
	// firstOpen is the first command of any transaction that was open then, or 0.
	firstOpen    location
	destinations []indexedDestination
}

// indexedDestination has the first pages of a destination's trees and lists.
type indexedDestination struct {
	message.Destination
	byPriority                               [3]int64
	byLocation                               int64
	isTopic                                  bool
	subscriptions, owed, subscriptionRecords int64
}

func openIndex(dir string) (*index, error) {
	file, err := openPageFile(filepath.Join(dir, indexName))
	if err != nil {
		return nil, err
	}
	x, r := &index{pageFile: file}, file.value(0)
	r.Int32() // open or closed
	root := r.Int64()
	x.lastUpdate, x.firstOpen = readOptionalLocation(r), readOptionalLocation(r)
	readOptionalLocation(r) // of the producers' audit
	if x.version = r.Int32(); x.err == nil && (x.version < oldestIndexVersion || x.version > newestIndexVersion) {
		x.err = errors.New("is of a version that is not read")
	}
	for key, d := range (tree[[]byte, indexedDestination]{file, root, readText, x.readDestination}).all {
		if len(key) < 2 || key[1] != ':' || int(key[0]-'0') >= len(destinationKinds) {
			x.fail("it names the destination %q", key)
			break
		}
		d.Destination = message.Destination{Kind: destinationKinds[key[0]-'0'], Name: string(key[2:])}
		x.destinations = append(x.destinations, d)
	}
	if x.err != nil {
		x.close()
		return nil, x.err
	}
	return x, nil
}

func (x *index) readDestination(r *javadata.Reader) (d indexedDestination) {
	d.byPriority[0], d.byLocation, d.subscriptionRecords = r.Int64(), r.Int64(), noPage
	r.Int64() // by id
	if d.isTopic = r.Bool(); d.isTopic {
		d.subscriptions = r.Int64()
		r.Int64() // each subscription's last acknowledgement
		if d.owed = r.Int64(); x.version >= 5 {
			d.subscriptionRecords = r.Int64()
		}
	}
	if d.byPriority[1], d.byPriority[2] = r.Int64(), r.Int64(); x.version >= 7 {
		r.Int64() // statistics
	}
	return d
}

type indexedMessage struct {
	id []byte
	at location
}

func (x *index) readMessage(r *javadata.Reader) indexedMessage {
	return indexedMessage{readText(r), x.readSizedLocation(r)}
}

func (x *index) readSizedLocation(r *javadata.Reader) location {
	at := readLocation(r)
	if x.version >= 6 {
		r.Int32()
	}
	return at
}

// messages yields a destination's by their sequence numbers, merged from the trees for usual, low and high priority.
func (x *index) messages(d *indexedDestination) iter.Seq2[int64, indexedMessage] {
	type head struct {
		next     func() (int64, indexedMessage, bool)
		sequence int64
		message  indexedMessage
		ok       bool
	}
	return func(yield func(int64, indexedMessage) bool) {
		var heads [len(d.byPriority)]head
		for i, root := range d.byPriority {
			next, stop := iter.Pull2(tree[int64, indexedMessage]{x.pageFile, root, (*javadata.Reader).Int64, x.readMessage}.all)
			defer stop()
			h := &heads[i]
			h.next = next
			h.sequence, h.message, h.ok = next()
		}
		for {
			first := &heads[0]
			for i := range heads {
				if h := &heads[i]; h.ok && (!first.ok || h.sequence < first.sequence) {
					first = h
				}
			}
			if !first.ok || !yield(first.sequence, first.message) {
				return
			}
			first.sequence, first.message, first.ok = first.next()
		}
	}
}

func readSerials(r *javadata.Reader) (s serials) {
	for n := r.Int32(); n > 0 && r.Err() == nil; n-- {
		isRun, first := r.Bool(), r.Int64()
		if s = append(s, run{first, first}); isRun {
			s[len(s)-1].last = r.Int64()
		}
	}
	return s
}

// readSubscription reads the command that made one.
func readSubscription(r *javadata.Reader) command {
	c := command{kind: subscribe}
	size, n := binary.Uvarint(r.Rest())
	if r.Take(n); n <= 0 || !c.parseBody(r.Take(int(size))) {
		r.Fail(errMalformed)
	}
	return c
}

// checkpoint is what a replay has taken from an index.
type checkpoint struct {
	through location
	// unconfirmed marks, by slot, the messages that the journal has yet to be seen to hold where the index says.
	unconfirmed []bool
}

func (c *checkpoint) confirm(messages *table, op operation) {
	if s := messages.find(op.key); s != 0 && int(s) < len(c.unconfirmed) && messages.at(s).at == op.at {
		c.unconfirmed[s] = false
	}
}

// restore gives an empty replay the state as of the index's last update. What the index has from after that is left to the replay.
func (x *index) restore(r *replay) error {
	r.checkpoint = &checkpoint{through: x.lastUpdate, unconfirmed: []bool{false}}
	for i := range x.destinations {
		if err := x.restoreDestination(r, &x.destinations[i]); err != nil {
			return err
		}
	}
	return x.err
}

func (x *index) restoreDestination(r *replay, stored *indexedDestination) error {
	d := r.destination(stored.Kind, []byte(stored.Name))
	owed := x.restoreSubscriptions(r, d, stored)
	first := len(r.checkpoint.unconfirmed)
	var sum uint64
	for sequence, m := range x.messages(stored) {
		sum += uint64(m.at) ^ uint64(sequence)<<20
		key, isUpdate := keyOf(d.number, m.id), false
		if m.at > x.lastUpdate {
			var c command
			err := r.journal.commandAt(m.at, &c)
			if isIOError(err) {
				return err
			} else if isUpdate = err == nil && c.kind == updateMessage; !isUpdate {
				continue
			}
		}
		if m.at == 0 || r.messages.find(key) != 0 {
			x.fail("it lists a message of %s twice", d)
		} else if r.add(d, entry{key: key, at: m.at, order: m.at}, func(s *Subscription) bool { return owed[s.Key].has(sequence) }) {
			r.checkpoint.unconfirmed = append(r.checkpoint.unconfirmed, !isUpdate)
		}
	}
	// A message that was committed late or written anew is not where its record is, so each is put before the next.
	order := x.lastUpdate + 1
	for s := slot(len(r.checkpoint.unconfirmed) - 1); int(s) >= first; s-- {
		e := r.messages.at(s)
		order = min(e.order, order-1)
		e.order = order
	}
	for at, sequence := range (tree[location, int64]{x.pageFile, stored.byLocation, x.readSizedLocation, (*javadata.Reader).Int64}).all {
		sum -= uint64(at) ^ uint64(sequence)<<20
	}
	if sum != 0 {
		x.fail("its lists of the messages of %s differ", d)
	}
	return r.journal.progress.advance(0)
}

// restoreSubscriptions returns, by their keys, the sequence numbers that each waits for.
func (x *index) restoreSubscriptions(r *replay, d *Destination, stored *indexedDestination) map[string]serials {
	if !stored.isTopic {
		return nil
	}
	records := readList(x.pageFile, stored.subscriptionRecords, readLocation)
	for key, c := range (tree[[]byte, command]{x.pageFile, stored.subscriptions, readText, readSubscription}).all {
		if string(key) != string(c.subscription) || c.destination() != d.Destination {
			x.fail("it has the subscription %q in the wrong place", key)
		} else if at := records[string(key)]; at <= x.lastUpdate {
			d.addSubscription(&Subscription{Info: slices.Clone(c.frame), At: r.journal.place(at), Key: string(key)})
		}
	}
	return readList(x.pageFile, stored.owed, readSerials)
}

// checkAgainst is for after the scan. It reports the messages that the index has and the journal has lost. If the
// journal holds something else in a message's place, the index is wrong.
func (x *index) checkAgainst(r *replay, s *scanner) error {
	type lossKey struct{ file, destination uint32 }
	type loss struct {
		first       location
		destination *Destination
		count       int
	}
	var losses []*loss
	known := make(map[lossKey]*loss)
	for number, e := range r.messages.all {
		if d := r.destinations[e.key.destination]; d.removed || e.order > x.lastUpdate || e.at > x.lastUpdate || !r.checkpoint.unconfirmed[number] {
			continue
		} else if !s.wasUnread(e.at) {
			return fmt.Errorf("%w: it has a message of %s at %s, where the journal has none", errBadIndex, d, s.place(e.at))
		}
		key := lossKey{e.at.file(), e.key.destination}
		if known[key] == nil {
			known[key] = &loss{first: e.at, destination: r.destinations[key.destination]}
			losses = append(losses, known[key])
		}
		known[key].count++
		r.messages.remove(number)
	}
	for _, l := range losses {
		what := "the journal is damaged or cut short"
		if s.file(l.first.file()) == nil {
			what = "the file is missing"
		}
		s.findings.Damaged(s.place(l.first), "%s: the index says that %s has lost %d of its messages here", what, l.destination, l.count)
	}
	if len(losses) == 0 && s.last < x.lastUpdate {
		s.findings.Damaged(s.place(x.lastUpdate), "the journal ends before this record, which the index has seen: any later messages are missing")
	}
	return nil
}
