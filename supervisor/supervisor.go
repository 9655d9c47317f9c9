// Package supervisor runs the actor tree on protoactor: it spawns actors when they
// have mail, replaces those that fail, stops those that are idle, and shows them all.
package supervisor

import (
	"log/slog"
	"strconv"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	cmap "github.com/orcaman/concurrent-map"
	"go.uber.org/zap"
	"go.uber.org/zap/exp/zapslog"

	"actormq/actors/mail"
	"actormq/internal/base/host"
)

const (
	firstBackoff = 10 * time.Millisecond
	maxBackoff   = 2 * time.Second
	// An actor that may be passivated is stopped after one to two sweeps without a letter.
	sweepEvery = 30 * time.Second
	// A supervisor also sweeps after this many spawns, which bounds the idle actors that it keeps.
	sweepAfterSpawns = 4096
)

// CrashedOnRequest is the cause of a failure that Tree.Crash brought about.
const CrashedOnRequest = mail.CrashedOnRequest

// Tree is the running actor system.
type Tree struct {
	// These are the supervisors under the root. That of the bridges starts with the first of them.
	Groups, Connections, Bridges *mail.Ref

	root *mail.Ref
	host host.Host
	log  *zap.Logger
}

// System is protoactor's. It takes some milliseconds to make, so the simulator starts many trees in one.
type System struct{ actors *actor.ActorSystem }

// protoactor's registry is 1,024 of these maps. With 32 shards in each, it would be most of what a collection has to mark.
func init() { cmap.SHARD_COUNT = 1 }

// NewSystem returns one with no actors.
func NewSystem(log *zap.Logger) *System {
	return &System{actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
			// We report failures ourselves, with the stack.
			return slog.New(zapslog.NewHandler(log.WithOptions(zap.IncreaseLevel(max(zap.WarnLevel, log.Level()))).Core()))
		}))}
}

// Start spawns the root and its two supervisors.
func Start(h host.Host, log *zap.Logger) *Tree { return NewSystem(log).Start(h, log) }

// Start runs one more tree.
func (s *System) Start(h host.Host, log *zap.Logger) *Tree {
	root := mail.NewRoot("connection")
	t := &Tree{
		root: root, host: h, log: log,
		Groups:      root.Child("supervisor", "", "groups", nil),
		Connections: root.Child("supervisor", "", "connections", nil),
		Bridges:     root.Child("supervisor", "", "bridges", nil),
	}
	s.actors.Root.Spawn(t.props(root, root.Incarnate(h)))
	t.Groups.Activate()
	t.Connections.Activate()
	return t
}

// Stop ends every actor, without waiting.
func (t *Tree) Stop() { t.root.Retire() }

func (t *Tree) props(ref *mail.Ref, mailbox *mail.Mailbox) *actor.Props {
	return actor.PropsFromProducer(
		func() actor.Actor { return &shell{tree: t, ref: ref, behavior: mailbox.Behavior} },
		actor.WithMailbox(func() actor.Mailbox { return mailbox }))
}

// shell is the protoactor actor around a behavior. Any shell can supervise.
type shell struct {
	tree     *Tree
	ref      *mail.Ref
	behavior mail.Behavior
	family   *family // nil until it has had a child
	stopping bool
}

type family struct {
	processes  map[string]*mail.Ref // the children that are not light, by PID
	spawns     int
	sweepAt    int // in adoptions
	sweepTimer host.Timer
}

// respawn ends a backoff.
type respawn struct {
	mail.Stamp
	by    *shell
	child *mail.Ref
}

type sweep struct {
	mail.Stamp
	by *shell
}

// Receive implements actor.Actor.
func (s *shell) Receive(ctx actor.Context) {
	switch m := ctx.Message().(type) {
	case mail.Flush:
		if s.behavior != nil {
			s.behavior.Flush()
		}
	case *actor.Started:
		for _, child := range s.ref.Children() { // those that went down with a predecessor
			if !child.Incarnated() { // a light one may have started by itself, or be about to exit
				s.spawn(ctx, child)
			}
			s.planSweep()
		}
		if s.behavior != nil {
			s.behavior.Start()
		}
	case *actor.Stopping:
		s.stop()
	case *actor.Terminated:
		child := s.family.processes[m.Who.Id]
		delete(s.family.processes, m.Who.Id)
		s.childStopped(ctx, child, true)
	case *mail.Exited:
		if m.Failure != nil {
			s.report(m.Child, m.Failure)
		}
		s.childStopped(ctx, m.Child, m.Failure != nil)
	case *mail.Grown:
		s.grown()
	case *mail.Activate:
		s.ref.Adopt(m.Child)
		s.spawn(ctx, m.Child)
		s.grown()
	case *respawn:
		if m.by == s {
			s.spawn(ctx, m.child)
		}
	case *sweep:
		if m.by == s {
			s.family.sweepTimer = nil
			s.sweep()
		}
	case mail.Letter:
		s.behavior.Receive(m)
	}
}

// HandleFailure implements actor.SupervisorStrategy. It only ever stops the child: protoactor's
// restart keeps the PID, tells nobody, and can revive an actor that was being stopped.
func (s *shell) HandleFailure(_ *actor.ActorSystem, parent actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	if failure, ok := reason.(*mail.Failure); ok && s.family.processes[child.Id] != nil {
		s.report(s.family.processes[child.Id], failure)
	}
	parent.StopChildren(child)
}

func (s *shell) report(child *mail.Ref, failure *mail.Failure) {
	s.tree.log.Error("actor failed", zap.String("path", child.Path()), zap.String("cause", failure.Reason), zap.String("stack", failure.Stack))
}

// stop takes the light children down with their supervisor, as protoactor does the others.
func (s *shell) stop() {
	s.stopping = true
	if s.family != nil && s.family.sweepTimer != nil {
		s.family.sweepTimer.Stop()
	}
	for _, child := range s.ref.Children() {
		if child.Light() {
			child.Halt()
		}
	}
}

func (s *shell) beginFamily() *family {
	if s.family == nil {
		_, adoptions := s.ref.Census()
		s.family = &family{processes: make(map[string]*mail.Ref), sweepAt: adoptions + sweepAfterSpawns}
	}
	return s.family
}

func (s *shell) spawn(ctx actor.Context, child *mail.Ref) {
	mailbox := child.Incarnate(s.tree.host)
	switch {
	case mailbox == nil:
		s.ref.Disown(child) // it retired while it was not running
		return
	case child.Light():
		mailbox.Start()
		return
	}
	f := s.beginFamily()
	f.spawns++
	// No PID is used twice, so a stale one reaches nobody. Users' names stay out of it.
	name := child.Kind() + strconv.Itoa(f.spawns) + "#" + strconv.Itoa(child.Status().Incarnation)
	pid, err := ctx.SpawnNamed(s.tree.props(child, mailbox), name)
	if err != nil {
		panic(err)
	}
	f.processes[pid.Id] = child
}

// childStopped decides what follows an incarnation. One that our predecessor halted needs no backoff.
func (s *shell) childStopped(ctx actor.Context, child *mail.Ref, mayHaveFailed bool) {
	switch ending := child.Ended(); {
	case ending == mail.Passive:
		s.ref.Disown(child)
	case s.stopping: // our successor spawns it
	case ending == mail.Needed || !mayHaveFailed:
		s.spawn(ctx, child)
	default:
		s.tree.host.AfterFunc(backoff(child.Status().Failure), func() { s.ref.Send(&respawn{by: s, child: child}) })
	}
}

func backoff(failure *mail.Failure) time.Duration {
	if failure == nil {
		return firstBackoff
	}
	return min(firstBackoff<<min(failure.Streak-1, 16), maxBackoff)
}

// grown sweeps if enough children have started since the last time.
func (s *shell) grown() {
	if _, adoptions := s.ref.Census(); adoptions >= s.beginFamily().sweepAt {
		s.sweep()
	}
	s.planSweep()
}

func (s *shell) sweep() {
	for _, child := range s.ref.Children() {
		child.PassivateIfUnused()
	}
	children, adoptions := s.ref.Census()
	s.family.sweepAt = adoptions + max(sweepAfterSpawns, children/4)
	s.planSweep()
}

func (s *shell) planSweep() {
	if f := s.beginFamily(); f.sweepTimer == nil {
		if children, _ := s.ref.Census(); children > 0 {
			f.sweepTimer = s.tree.host.AfterFunc(sweepEvery, func() { s.ref.Send(&sweep{by: s}) })
		}
	}
}
