package importer

import (
	"bytes"
	"cmp"

	"actormq/actors/backlog"
	"actormq/actors/internal/record"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Undo removes the group's unfinished import, and reports whether there was one. It can be repeated.
func Undo(target Target) (bool, error) {
	w, err := newWriter(target)
	if err != nil {
		return false, err
	}
	var unfinished record.UnfinishedImport
	if found, err := w.read(record.UnfinishedImportKey, unfinished.Read); err != nil || !found {
		return false, err
	}
	return true, w.undo(&unfinished)
}

// undo rests on the group not having run since the import began: whatever has a later number is the import's.
func (w *writer) undo(unfinished *record.UnfinishedImport) error {
	unfinished.Source = record.Fingerprint{} // nothing may go on from what is half removed
	w.put(record.UnfinishedImportKey, unfinished.Encode())
	before := &unfinished.Before
	for _, part := range []struct {
		kind keys.Kind
		last uint64
	}{
		{keys.Message, before.Queues}, {keys.Filter, before.Queues}, {keys.Totals, before.Queues}, {keys.Queue, before.Queues},
		{keys.Shared, before.Shared}, {keys.References, before.Shared},
	} {
		if err := w.clear(keys.Of(part.kind), keys.Of(part.kind, part.last+1), nil); err != nil {
			return err
		}
	}
	if err := w.clear(keys.Of(keys.Scheduled), nil, func(key []byte) bool { return keys.Number(key, 1) > before.Schedules }); err != nil {
		return err
	}
	if err := persistence.Each(w.handle, record.ReplacedPrefix, w.putBack); err != nil {
		return err
	}
	w.put(keys.Of(keys.Group), before.Encode())
	w.put(record.UnfinishedImportKey, nil)
	return cmp.Or(w.commit(), w.clear(record.ReplacedPrefix, nil, nil))
}

func (w *writer) putBack(replaced persistence.Entry) error {
	key, value := bytes.Clone(replaced.Key[len(record.ReplacedPrefix):]), bytes.Clone(replaced.Value[len(record.Present):])
	if keys.Kind(key[0]) != keys.Totals {
		w.put(key, nil)
		return nil
	}
	var totals record.Totals
	totals.Read(record.NewReader(value))
	w.put(key, value)
	return w.clear(keys.Of(keys.Message, keys.Number(key, 0)), nil, func(key []byte) bool {
		return backlog.Position(keys.Number(key, 1)).Serial() > totals.Serial
	})
}
