package admin

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"go.uber.org/zap"

	"actormq/internal/server/directory"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/datadir"
	"actormq/persistence/journal"
)

// backupStall is how long a backup waits for a client that has stopped reading.
// Until it ends, the space of what is consumed meanwhile cannot be given back.
const backupStall = time.Minute

func (s *Server) backup(r *request) error {
	if r.param("group") != "" {
		return failure(http.StatusBadRequest, "a backup is of the whole broker, and takes no group; one group's is at /api/v1/groups/NAME/backup")
	}
	return s.sendBackup(r, "")
}

func (s *Server) backUpGroup(r *request) error { return s.sendBackup(r, r.PathValue("group")) }

// sendBackup answers with one group, or with all for "".
func (s *Server) sendBackup(r *request, group string) error {
	b := &backup{only: group}
	defer b.release()
	var err error
	if s.Cluster == nil {
		err = b.openAlone(s.Store)
	} else {
		err = b.openInCluster(r)
	}
	if err != nil {
		return err
	}
	header := r.w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", `attachment; filename="actormq.backup"`)
	header.Set("ActorMQ-Estimated-Bytes", strconv.FormatInt(s.estimateBackup(group), 10))
	if r.Method == http.MethodHead {
		return nil
	}
	log := s.log.With(zap.String("operator", r.operator.Name))
	if group != "" {
		log = log.With(zap.String("group", group))
	}
	summary, err := b.writeTo(s, impatientWriter{r.w})
	if err != nil {
		log.Error("a backup failed", zap.Error(err))
		panic(http.ErrAbortHandler) // the status has left, and only a broken connection still says "not whole"
	}
	log.Info("an operator took a backup", zap.Int64("records", summary.Records), zap.Int64("bytes", summary.Bytes))
	return nil
}

// estimateBackup returns 0 for "not known".
func (s *Server) estimateBackup(group string) (bytes int64) {
	if group != "" {
		return 0
	}
	if bytes = s.Store.Stats().LiveBytes; s.Cluster != nil {
		l := s.Cluster.Store.Layout()
		return bytes * int64(len(l.Nodes)) / int64(min(l.Replicas, len(l.Nodes)))
	}
	return bytes
}

// backup is a set of snapshots, all of which are taken before the first byte is written.
type backup struct {
	only string // the group, or "" for all

	system   *journal.Snapshot // has the groups and users
	groups   []directory.Listed
	portions []portion
	releases []func()
}

// portion gives add the records of some groups, a page at a time and under the groups' own ids.
type portion func(add func(commit.Write) error) error

// storedGroup says under which id a group's records are.
type storedGroup struct {
	ID       persistence.GroupID `json:"id"`
	StoredAs persistence.GroupID `json:"stored_as"`
}

func portionOf(snapshot *journal.Snapshot, groups []storedGroup) portion {
	return func(add func(commit.Write) error) error {
		for _, g := range groups {
			if err := snapshot.Each(g.StoredAs, func(page persistence.Batch) error { return add(commit.Write{Group: g.ID, Batch: page}) }); err != nil {
				return err
			}
		}
		return nil
	}
}

func (b *backup) openAlone(store *datadir.Store) error {
	if err := b.list(store.Snapshot()); err != nil {
		return err
	}
	var groups []storedGroup
	for _, g := range b.groups {
		groups = append(groups, storedGroup{g.ID, g.ID})
	}
	b.portions = []portion{portionOf(b.system, groups)}
	return nil
}

// list takes over a snapshot, and finds the groups to back up in it. One that is deleted, or half restored, is not among them.
func (b *backup) list(system *journal.Snapshot) error {
	b.system, b.releases = system, append(b.releases, system.Release)
	err := system.Each(persistence.System, func(page persistence.Batch) error {
		listed, err := directory.List(page)
		for _, g := range listed {
			if b.only == "" || g.Name == b.only {
				b.groups = append(b.groups, g)
			}
		}
		return err
	})
	if err == nil && b.only != "" && b.groups == nil {
		return fmt.Errorf("the group %.80q %w", b.only, directory.ErrNotFound)
	}
	return err
}

// writeTo puts the groups and users first, so that whoever reads the backup knows each group's name before its records.
func (b *backup) writeTo(s *Server, to io.Writer) (datadir.Summary, error) {
	system := func(add func(commit.Write) error) error {
		return b.system.Each(persistence.System, func(page persistence.Batch) error {
			if b.only != "" {
				page = directory.RecordsOf(b.groups[0].ID, page)
			}
			if len(page) == 0 {
				return nil
			}
			return add(commit.Write{Group: persistence.System, Batch: page})
		})
	}
	return s.writeBackup(to, b.system.Applied, append([]portion{system}, b.portions...)...)
}

func (s *Server) writeBackup(to io.Writer, applied persistence.Index, portions ...portion) (datadir.Summary, error) {
	w, err := datadir.NewBackupWriter(to, s.writableFormat())
	for i := 0; i < len(portions) && err == nil; i++ {
		err = portions[i](w.Add)
	}
	if err != nil {
		return datadir.Summary{}, err
	}
	return w.Finish(applied)
}

func (b *backup) release() {
	for _, release := range b.releases {
		release()
	}
}

// impatientWriter fails when a megabyte of a reply takes longer than backupStall.
type impatientWriter struct{ w http.ResponseWriter }

func (w impatientWriter) Write(b []byte) (written int, err error) {
	control := http.NewResponseController(w.w)
	for written < len(b) && err == nil {
		if err = control.SetWriteDeadline(time.Now().Add(backupStall)); err == nil {
			var n int
			n, err = w.w.Write(b[written:min(len(b), written+1<<20)])
			written += n
		}
	}
	return written, err
}
