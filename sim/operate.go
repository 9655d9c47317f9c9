package sim

import (
	"context"
	"errors"
	"fmt"

	"actormq/actors"
	"actormq/internal/base/message"
	"actormq/persistence"
	"actormq/sim/fleet"
	"actormq/sim/scenario"
)

const operator = "the operator"

var errDown = errors.New("the broker, or the group, is not running")

// Operate implements fleet.Simulated. It makes the calls that the HTTP API's handlers make, on any node that believes that it leads.
func (s *site) Operate(op fleet.Operation, done func(error)) {
	b := s.anyBoot(func(b *boot) bool {
		if op.Kind == scenario.Suspend {
			return !b.inCluster || b.termOf(persistence.System) != 0
		}
		return !b.inCluster || b.Broker.Group(op.Group) != nil
	})
	if b == nil {
		s.loop.After(0, func() { done(errDown) })
		return
	}
	b.spawn(func() {
		if g := b.Broker.Group(op.Group); op.Kind == scenario.Suspend {
			done(b.suspend(op))
		} else if g == nil {
			done(errDown)
		} else {
			done(operate(context.Background(), g, op))
		}
	}, func() { done(errDown) })
}

// leadsDirectory waits out an election.
func (b *boot) leadsDirectory() bool {
	var leader *string
	b.Member.Locate(persistence.System, "", func(node string, _ error) { leader = &node })
	b.Await(func() bool { return leader != nil })
	return *leader == b.machine.name
}

func operate(ctx context.Context, g *actors.Group, op fleet.Operation) (err error) {
	switch all := (actors.Choice{All: true}); op.Kind {
	case scenario.Purge:
		_, err = g.Purge(ctx, op.Address, operator)
	case scenario.Move:
		_, err = g.Move(ctx, op.Address, operator, all, message.ParseDestination(op.To, message.Queue))
	case scenario.Retry:
		_, err = g.Retry(ctx, op.Address, operator, all)
	case scenario.Cancel:
		_, err = g.CancelScheduled(ctx, operator, actors.ScheduledChoice{To: message.ParseDestination(op.Address, message.Queue)})
	case scenario.Pause:
		err = g.Pause(ctx, op.Address, !op.Undo)
	case scenario.Delete:
		err = g.DeleteBacklog(ctx, op.Address, operator)
	default:
		err = g.Disconnect(op.Name)
	}
	return err
}

// suspend waits its turn, since a routine must not block on the directory's mutex.
func (b *boot) suspend(op fleet.Operation) (err error) {
	if b.inCluster && !b.leadsDirectory() {
		return errDown
	}
	b.Await(func() bool { return !b.changingDirectory })
	b.changingDirectory = true
	defer func() { b.changingDirectory = false }()
	patch := fmt.Appendf(nil, `{"suspended": %t}`, !op.Undo)
	if op.Name == "" {
		_, err = b.Directory.ChangeGroup(op.Group, patch)
	} else {
		_, err = b.Directory.ChangeUser(op.Group, op.Name, patch)
	}
	return err
}
