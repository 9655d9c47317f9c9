package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"

	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/datadir"
	"actormq/persistence/journal"
	"actormq/persistence/replicated"
	"actormq/persistence/replicated/layout"
)

// The node that is asked for a cluster's backup reads the groups and the layout, and has one holder of each shard take a
// snapshot. Then it reads both again. If no group has been moved or deleted in between, the snapshots have them all.

const (
	portionPath = "/portion"
	// maxOrderBytes has room for a million groups.
	maxOrderBytes = 64 << 20
	// catchUpWait leaves time within electionWait to ask another node.
	catchUpWait = electionWait / 3
)

// order asks a node for its portion of a backup.
type order struct {
	For    string             `json:"for"` // the node that reads it
	Shards []replicated.Shard `json:"shards"`
	Groups []storedGroup      `json:"groups"`
}

// openInCluster has written nothing, so it can be tried again.
func (b *backup) openInCluster(r *request) error {
	system, before, err := r.captureDirectory()
	if err != nil {
		return err
	}
	if err := b.list(system); err != nil {
		return err
	}
	orders, err := b.divide(r, before)
	if err != nil {
		return err
	}
	for _, node := range slices.Sorted(maps.Keys(orders)) {
		if err := b.place(r, node, orders[node]); err != nil {
			err = fmt.Errorf("the node %s cannot give its part of the backup: %w", node, err)
			r.leaveOut(node, err)
			return notYet{err}
		}
	}
	return b.checkUnmoved(r, before)
}

func (s *Server) capture(ctx context.Context, shards ...replicated.Shard) (*journal.Snapshot, error) {
	return replicated.Capture(ctx, s.Cluster.Store, shards, catchUpWait, s.Store.Snapshot)
}

// captureDirectory returns the groups, users and layout as they are now. A node that lacks them leaves the request to another.
func (r *request) captureDirectory() (*journal.Snapshot, *layout.Layout, error) {
	c := r.server.Cluster
	if err := r.hasDirectory(); err != nil {
		return nil, nil, err
	} else if !c.HasMajorityFor(persistence.System) {
		return nil, nil, notYet{c.NoLeader()}
	}
	system, err := r.server.capture(r.Context(), 0)
	if err != nil {
		if leader := c.Server(persistence.System, ""); leader != "" && leader != c.Node() {
			return nil, nil, elsewhere(leader)
		}
		return nil, nil, notYet{fmt.Errorf("the node %s cannot tell that it has all groups and users: %w", c.Node(), err)}
	}
	l, err := c.Store.LayoutAt(system)
	if err != nil {
		system.Release()
		return nil, nil, err
	}
	return system, l, nil
}

// divide gives each group to a node that holds it.
func (b *backup) divide(r *request, l *layout.Layout) (map[string]order, error) {
	c := r.server.Cluster
	orders, shards := map[string]order{}, c.Store.Status().Shards
	for _, g := range b.groups {
		shard := l.ShardOf(g.ID)
		node := r.bestHolder(&shards[shard])
		if majority := c.HasMajorityFor(g.ID); node == "" || !majority {
			err := fmt.Errorf("the group %s, in shard %d, cannot be backed up: %w", g.Name, shard, c.NoLeader())
			if !majority { // no election can end
				return nil, statusError{err, http.StatusServiceUnavailable}
			}
			return nil, notYet{err}
		}
		o := orders[node]
		if o.For, o.Groups = c.Node(), append(o.Groups, storedGroup{g.ID, l.StoredAs(g.ID)}); !slices.Contains(o.Shards, shard) {
			o.Shards = append(o.Shards, shard)
		}
		orders[node] = o
	}
	return orders, nil
}

// bestHolder prefers a node that has not failed this request, then this one, and then the leader. It returns "" if none has the shard whole.
func (r *request) bestHolder(shard *replicated.ShardStatus) (node string) {
	best := -1
	for _, replica := range shard.Replicas {
		merit := 0
		switch {
		case replica.Node == r.server.Cluster.Node():
			merit = 2
		case replica.Role == replicated.Leader:
			merit = 1
		}
		if r.leftOut[replica.Node] == nil {
			merit += 3
		}
		if replica.Role.Whole() && merit > best {
			node, best = replica.Node, merit
		}
	}
	return node
}

// place returns once the node has taken its snapshot.
func (b *backup) place(r *request, node string, o order) error {
	if node == o.For {
		snapshot, err := r.server.capture(r.Context(), o.Shards...)
		if err == nil {
			b.portions, b.releases = append(b.portions, portionOf(snapshot, o.Groups)), append(b.releases, snapshot.Release)
		}
		return err
	}
	body, _ := json.Marshal(o) // numbers and strings always encode
	ctx, cancel := context.WithCancel(r.Context())
	b.releases = append(b.releases, cancel)
	defer time.AfterFunc(fetchTime, cancel).Stop()
	response, err := r.send(ctx, call{node: node, method: http.MethodPost, target: portionPath, body: body}) //nolint:bodyclose // one of the releases closes it
	if err != nil {
		return err
	}
	b.releases = append(b.releases, func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		return refusalIn(response)
	}
	b.portions = append(b.portions, func(add func(commit.Write) error) error {
		if _, err := datadir.ReadBackup(impatientReader{response.Body, cancel}, datadir.Format, add); err != nil {
			return fmt.Errorf("the part from the node %s: %w", node, err)
		}
		return nil
	})
	return nil
}

// impatientReader gives up on a read that takes longer than backupStall, as from a node whose disk hangs.
type impatientReader struct {
	io.Reader
	giveUp func()
}

func (r impatientReader) Read(p []byte) (int, error) {
	defer time.AfterFunc(backupStall, r.giveUp).Stop()
	return r.Reader.Read(p)
}

var errChanged = errors.New("groups kept being moved or deleted as the backup began; try again")

// checkUnmoved rests on this: records are cleared only once shard 0 has committed that their group is elsewhere, or deleted.
func (b *backup) checkUnmoved(r *request, before *layout.Layout) error {
	system, after, err := r.captureDirectory()
	if err != nil {
		return err
	}
	defer system.Release()
	for _, g := range b.groups {
		exists, err := g.ListedIn(system.Get)
		if err != nil {
			return err
		}
		// A group that has left and come back is under the same id, but its shard has received it since.
		if shard := before.ShardOf(g.ID); !exists || after.StoredAs(g.ID) != before.StoredAs(g.ID) || after.Shards[shard].Received != before.Shards[shard].Received {
			return notYet{errChanged}
		}
	}
	return nil
}

// sendPortion answers an order with a backup that has no groups and users.
func (s *Server) sendPortion(r *request) error {
	o, err := decode[order](r, maxOrderBytes)
	if r.unlogged = true; err != nil {
		return err
	}
	snapshot, err := s.capture(r.Context(), o.Shards...)
	if err != nil {
		return statusError{err, http.StatusServiceUnavailable}
	}
	defer snapshot.Release()
	// The reader may come to this portion only after long others, so it is given as long as it is up.
	control := http.NewResponseController(r.w)
	reading, cancel := s.whileUp(r.Context(), o.For)
	defer cancel()
	defer context.AfterFunc(reading, func() { _ = control.SetWriteDeadline(time.Now()) })()
	if err = control.Flush(); err == nil {
		_, err = s.writeBackup(r.w, 0, portionOf(snapshot, o.Groups))
	}
	if err != nil {
		if reading.Err() == nil {
			s.log.Warn("this node's part of a backup broke off", zap.Error(err))
		}
		panic(http.ErrAbortHandler) // the status has left
	}
	return nil
}
