package admin

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"actormq/internal/server/cluster"
	"actormq/persistence/replicated"

	"go.uber.org/zap"
)

// backupStall is how long a backup waits for a client that has stopped reading.
// Until it ends, the space of what is consumed meanwhile cannot be given back.
const backupStall = time.Minute

func (s *Server) backup(r *request) error {
	if r.param("group") != "" {
		return failure(http.StatusBadRequest, "a backup is of the whole broker, and takes no group")
	}
	if s.Cluster != nil {
		if err := r.catchUp(); err != nil {
			return err
		}
	}
	header := r.w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", `attachment; filename="actormq.backup"`)
	header.Set("ActorMQ-Estimated-Bytes", strconv.FormatInt(s.Store.Stats().LiveBytes, 10))
	if r.Method == http.MethodHead {
		return nil
	}
	summary, err := s.Store.Backup(impatientWriter{r.w})
	if err != nil {
		s.log.Error("a backup failed", zap.String("operator", r.operator.Name), zap.Error(err))
		panic(http.ErrAbortHandler) // the status has left, and only a broken connection still says "not whole"
	}
	s.log.Info("an operator took a backup", zap.String("operator", r.operator.Name), zap.Int64("records", summary.Records), zap.Int64("bytes", summary.Bytes))
	return nil
}

// catchUp waits until this node's store has all that the cluster has confirmed. A node that lacks much leaves the request to another.
func (r *request) catchUp() error {
	c := r.server.Cluster
	if err := r.hasDirectory(); err != nil {
		return err
	} else if !c.HasMajority() {
		return notYet{c.NoLeader()}
	}
	status := c.Status()
	own := slices.IndexFunc(status.Nodes, func(n cluster.NodeStatus) bool { return n.Name == c.Node() })
	whole := slices.IndexFunc(status.Nodes, func(n cluster.NodeStatus) bool { return n.State == cluster.Up })
	if status.Nodes[own].State != cluster.Up && whole >= 0 && !r.passedOn() {
		return elsewhere(status.Nodes[whole].Name)
	}
	outcomes := make(chan error, len(status.Shards))
	for shard := range status.Shards {
		c.Store.CatchUp(replicated.Shard(shard), electionWait, func(err error) { outcomes <- err })
	}
	for range status.Shards {
		select {
		case err := <-outcomes:
			if err != nil {
				return notYet{fmt.Errorf("the node %s cannot tell that it has all that was confirmed: %w", c.Node(), c.NoLeader())}
			}
		case <-r.Context().Done():
			return r.Context().Err()
		}
	}
	return nil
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
