package actors

import (
	"actormq/actors/internal/importer"
	"actormq/actors/internal/record"
	"actormq/persistence"
)

// What another broker held is written into a group that is not running. Package importer documents these names.
type (
	Import          = importer.Import
	ImportTarget    = importer.Target
	ImportPlan      = importer.Plan
	ImportedQueue   = importer.Queue
	ImportedMessage = importer.Message
	ImportedCopy    = importer.Copy
	ImportedTiming  = record.Timing
)

// Why an import does not begin, and why a group does not load before its import has ended.
var (
	ErrImported       = importer.ErrImported
	ErrImportConflict = importer.ErrConflict
	ErrHalfImported   = record.ErrHalfImported
)

// BeginImport starts an import, or goes on with one of the same source that was interrupted.
func BeginImport(target ImportTarget, plan ImportPlan) (*Import, error) {
	return importer.Begin(target, plan)
}

// CheckImported returns ErrHalfImported if a group that is not running has an unfinished import.
func CheckImported(store persistence.Store, group persistence.GroupID) error {
	handle, err := store.Open(group)
	if err != nil {
		return err
	}
	return record.CheckImported(handle)
}

// UndoImport removes an import that was interrupted, and reports whether there was one.
func UndoImport(target ImportTarget) (bool, error) { return importer.Undo(target) }
