package record

import (
	"fmt"

	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/persistence/keys"
)

// Migrate turns the shared bodies of format 1, which had a record for each use, into shared messages.
// Each batch stands by itself, so it can be interrupted. It blocks on the disk.
func Migrate(store persistence.Handle) error {
	var batch persistence.Batch
	var bytes int
	flush := func() {
		if len(batch) > 0 {
			store.Submit(batch, nil)
		}
		batch, bytes = nil, 0
	}
	err := persistence.Each(store, keys.Of(keys.Body), func(body persistence.Entry) error {
		id, count := keys.Number(body.Key, 0), int64(0)
		err := persistence.Each(store, keys.Of(keys.BodyUse, id), func(use persistence.Entry) error {
			batch.Delete(use.Key)
			count++
			return nil
		})
		if batch.Delete(body.Key); count > 0 {
			batch.Put(keys.Of(keys.Shared, id), EncodeMessage(&message.Message{Body: body.Value}))
			batch.Put(keys.Of(keys.References, id), References{Count: count}.Encode()) // its copies count it in full
		}
		if bytes += len(body.Value); err == nil && bytes+32*len(batch) > 1<<20 {
			flush()
			err = awaitSync(store) // else all bodies would be in memory, and on the disk twice
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot bring the shared bodies up to date: %w", err)
	}
	err = persistence.Each(store, keys.Of(keys.BodyFreed), func(mark persistence.Entry) error {
		batch.Delete(mark.Key)
		return nil
	})
	flush()
	return err
}

func awaitSync(store persistence.Handle) error {
	synced := make(chan error, 1)
	store.Barrier(func(err error) { synced <- err })
	return <-synced
}
