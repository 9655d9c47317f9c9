package admin

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"actormq/internal/base/message"
	"actormq/internal/server/directory"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/datadir"
	"actormq/persistence/keys"
)

// One group is restored by the node that leads the directory. It reads the backup, and has the leader of the
// new group's shard commit each page. A page is plain puts, so it is sent again if that leader changes.

const (
	restoredPagePath = "/restored"
	// maxPageBytes keeps a damaged length in a backup from taking a running broker's memory.
	maxPageBytes = 3 * message.MaxBytes
)

// Restored describes a group that was restored.
type Restored struct {
	Group     string `json:"group"`
	Records   int64  `json:"records"`
	Bytes     int64  `json:"bytes"`
	Users     int    `json:"users"`
	Suspended bool   `json:"suspended"`
}

// restorer takes a backup's pages.
type restorer struct {
	*directory.Restore
	request  *request
	restored Restored
	// quota is the max_disk of the group that is replaced, or 0.
	quota, messageBytes int64
}

func (s *Server) restoreGroup(r *request) error {
	if r.upload == nil {
		r.upload = &upload{body: r.Body, control: http.NewResponseController(r.w)}
	}
	name, replace := r.PathValue("group"), r.param("replace")
	if replace != "" && replace != "true" && replace != "false" {
		return failure(http.StatusBadRequest, "replace must be true or false")
	} else if err := r.locate(persistence.System, ""); err != nil {
		return err
	}
	select { // one at a time, since each may hold a large page
	case s.restoring <- struct{}{}:
		defer func() { <-s.restoring }()
	case <-time.After(electionWait):
		return failure(http.StatusConflict, "another group is being restored; try again once it has been")
	}
	restore, err := s.Directory.BeginRestore(cmp.Or(r.param("from"), name), name, replace == "true")
	if deposed(err) {
		return notYet{s.Cluster.NoLeader()}
	} else if err != nil {
		return err
	}
	defer restore.Abandon()
	w := restorer{Restore: restore, request: r, restored: Restored{Group: name}}
	if old, err := s.Directory.Group(name); err == nil {
		w.quota = int64(old.State().Quota.Disk)
	}
	if _, err := datadir.ReadBackupWithin(r.upload, s.writableFormat(), maxPageBytes, w.take); err != nil {
		return failure(statusOf(err), "nothing was restored: %v", err) // which is neither tried again, nor of unknown outcome
	}
	g, err := restore.Finish()
	if err != nil {
		return err
	}
	w.restored.Users, w.restored.Suspended = g.UserCount(), g.State().Suspended
	return reply(r, http.StatusCreated, w.restored)
}

// writableFormat is the latest that every node can read.
func (s *Server) writableFormat() int {
	if s.Cluster != nil && s.Cluster.Store.Layout() != nil {
		return s.Cluster.Store.Layout().Format
	}
	return datadir.Format
}

func (w *restorer) take(page commit.Write) error {
	if page.Group == persistence.System {
		return w.Read(page.Batch)
	}
	if saved, err := w.SavedID(); err != nil || page.Group != saved {
		return err
	}
	for _, entry := range page.Batch {
		if len(entry.Key) == 0 {
			return fmt.Errorf("%w: a record has no key", datadir.ErrBadBackup)
		}
		switch keys.Kind(entry.Key[0]) {
		case keys.Message, keys.Shared, keys.Body, keys.Retained, keys.Scheduled, keys.Prepared:
			w.messageBytes += int64(len(entry.Value))
		}
		w.restored.Records++
		w.restored.Bytes += int64(len(entry.Key) + len(entry.Value))
	}
	if w.quota > 0 && w.messageBytes > w.quota {
		return failure(http.StatusTooManyRequests, "the backup's messages exceed the max_disk of the group %s, which is %s; raise that first",
			w.restored.Group, humanize.IBytes(uint64(w.quota)))
	}
	return w.request.writeRestored(commit.Write{Group: w.ID, Batch: page.Batch})
}

// writeRestored waits out an election, and a node that has yet to hear of the restore.
func (r *request) writeRestored(page commit.Write) error {
	c := r.server.Cluster
	if c == nil {
		return r.server.storeRestored(page)
	}
	for began := time.Now(); ; {
		var err error
		switch leader, _ := c.Store.Leader(page.Group); leader {
		case "":
			err = c.NoLeader()
		case c.Node():
			err = r.server.storeRestored(page)
		default:
			err = r.sendRestored(leader, page)
		}
		if err == nil || statusOf(err) == http.StatusInsufficientStorage {
			return err
		} else if time.Since(began) > electionWait {
			return statusError{err, http.StatusServiceUnavailable}
		}
		select {
		case <-time.After(retryPause):
		case <-r.Context().Done():
			return r.Context().Err()
		}
	}
}

// sendRestored sends a page as a backup of its own.
func (r *request) sendRestored(node string, page commit.Write) error {
	var body bytes.Buffer
	if _, err := r.server.writeBackup(&body, 0, func(add func(commit.Write) error) error { return add(page) }); err != nil {
		return err
	}
	response, err := r.send(r.Context(), call{node: node, method: http.MethodPost, target: restoredPagePath, body: body.Bytes()})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		return refusalIn(response)
	}
	return nil
}

func (s *Server) takeRestoredPage(r *request) error {
	r.unlogged = true
	_, err := datadir.ReadBackup(r.Body, math.MaxInt, s.storeRestored) // the sender has checked the format of the records
	if err != nil && statusOf(err) == http.StatusInternalServerError {
		return failure(http.StatusServiceUnavailable, "%v", err)
	}
	return r.done(err)
}

// storeRestored stops at the critical alarm, since a full disk would hold up the other groups' producers.
func (s *Server) storeRestored(page commit.Write) error {
	var bytes int64
	for _, entry := range page.Batch {
		bytes += int64(len(entry.Key) + len(entry.Value))
	}
	var store persistence.Store = s.Store
	if s.Cluster != nil {
		store = s.Cluster.Store
	}
	var err error
	if stats := s.Store.Stats(); stats.Alarm >= datadir.AlarmCritical {
		err = fmt.Errorf("%w, at %.0f%%: a restore leaves the last tenth to the running groups", persistence.ErrFull, 100*stats.Usage)
	} else if err = store.RoomFor(bytes); err == nil {
		err = s.Directory.WriteRestored(page.Group, page.Batch)
	}
	if errors.Is(err, persistence.ErrFull) {
		return statusError{err, http.StatusInsufficientStorage}
	}
	return err
}
