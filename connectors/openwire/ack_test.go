package openwire

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"actormq/actors"
	"actormq/connectors/openwire/codec"
	"actormq/internal/base/host"
	"actormq/internal/base/message"
	"actormq/persistence/memstore"
)

func wantRedeliveries(t *testing.T, got []*codec.MessageDispatch, want ...int32) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(d *codec.MessageDispatch, n int32) bool { return d.Redeliveries == n }) {
		t.Errorf("got %+v, want the counts %v", got, want)
	}
}

func TestAcknowledgementsAndWhatAClosedConsumerGivesBack(t *testing.T) {
	p := connect(t, start(t), "a")
	p.send("q", "0", "1", "2", "3", "4", "5")
	consumer := p.consume("q", 3)
	got := p.expect("0", "1", "2")
	p.post(ackOf(codec.AckDelivered, got...))
	got = append(got, p.expect("3", "4", "5")...)
	p.post(ackOf(codec.AckIndividual, got[1]))
	p.post(poisonOf(got[2], "six tries"))
	p.call(&codec.RemoveInfo{Object: consumer, LastDelivered: got[3].Message.ID.BrokerSequence})
	p.holds("ActiveMQ.DLQ", "2")
	p.consume("q", 10)
	wantRedeliveries(t, p.expect("0", "3", "4", "5"), 1, 1, 0, 0)
}

// A client that sorts by priority has had the first and the third.
func TestARangeThatDoesNotFitItsCountIsRefused(t *testing.T) {
	p := connect(t, start(t), "a")
	p.send("q", "9", "0", "9", "expired", "last")
	consumer := p.consume("q", 10)
	got := p.expect("9", "0", "9", "expired", "last")
	p.refused("that range holds 3", ackOf(codec.AckStandard, got[0], got[2]))
	p.refused("that range holds 3", ackOf(codec.AckPoison, got[0], got[2]))
	p.refused("that range holds 2", ackOf(codec.AckStandard, got[1], got[0], got[2]))
	p.post(ackOf(codec.AckStandard, got[2], got[1]))
	if e := next[*codec.ConnectionError](p).Exception; !strings.Contains(e.Text, "Unmatched acknowledge") {
		t.Errorf("a reversed range got %+v", e)
	}
	tx := p.localTransaction()
	p.within(tx, ackOf(codec.AckStandard, got[0], got[2]))
	p.refused("TransactionRolledBackException", step(tx, codec.CommitOnePhase))
	p.post(ackOf(codec.AckExpired, got[3]))
	p.call(ackOf(codec.AckStandard, got[2], got[4]))
	p.call(&codec.RemoveInfo{Object: consumer})
	p.holds("q", "9", "0")
}

func TestADeadLetterNamesTheThrowable(t *testing.T) {
	p := connect(t, start(t), "a")
	p.send("q", "m")
	p.consume("q", 1)
	p.post(poisonOf(p.expect("m")[0], "six tries"))
	p.consume("ActiveMQ.DLQ", 1)
	if cause, _ := must(readProperties(p.expect("m")[0].Message.Properties)).Get(message.FailureCause); cause.Text != "java.lang.Throwable: six tries" {
		t.Errorf("got %q", cause.Text)
	}
}

func TestARetryIsMarkedSoThatTheClientDeliversIt(t *testing.T) {
	p := connect(t, start(t, actors.Policy{Queue: "q", RetryOnReject: true, MaxRetries: 2, RetryDelay: 2 * time.Millisecond}), "a")
	p.send("q", "m")
	p.consume("q", 1)
	for i, want := range []int64{0, 2, 4} {
		d := p.expect("m")[0]
		if delay, _ := must(readProperties(d.Message.Properties)).Get(retryProperty); delay.Int != want {
			t.Errorf("delivery %d has a delay of %d ms, want %d", i+1, delay.Int, want)
		}
		p.post(poisonOf(d, "no"))
	}
	p.consume("ActiveMQ.DLQ", 1)
	p.expect("m")
}

func poisonOf(d *codec.MessageDispatch, cause string) *codec.MessageAck {
	ack := ackOf(codec.AckPoison, d)
	ack.Cause = codec.Exception{Class: "java.lang.Throwable", Text: cause}
	return ack
}

func TestASuppressedDuplicateIsSettledOnlyIfItIsDoneWith(t *testing.T) {
	for name, c := range map[string]struct {
		kind codec.AckKind
		left []string
	}{"automatic": {codec.AckStandard, nil}, "individual": {codec.AckIndividual, []string{"again"}}} {
		t.Run(name, func(t *testing.T) {
			address := start(t, actors.Policy{Queue: "q", RetryOnReject: true})
			old := connect(t, address, "a")
			old.send("q", "again")
			old.consume("q", 1)
			old.expect("again")
			p := connect(t, address, "a")
			p.serial = old.serial
			p.send("q", "never seen", "next")
			consumer := p.consume("q", 1)
			p.post(poisonOf(p.expect("again")[0], duplicateCause))
			p.post(poisonOf(p.expect("never seen")[0], duplicateCause))
			p.post(ackOf(c.kind, p.expect("next")...))
			p.call(&codec.RemoveInfo{Object: consumer})
			p.holds("q", c.left...)
			p.holds("ActiveMQ.DLQ", "never seen")
		})
	}
}

func TestAnExhaustedMessageIsDeadLetteredWithNoConsumerLeft(t *testing.T) {
	p := connect(t, start(t, actors.Policy{Queue: "q", MaxDeliveries: 1}), "a")
	p.send("q", "fatal", "innocent")
	consumer := p.consume("q", 2)
	p.call(&codec.RemoveInfo{Object: consumer, LastDelivered: p.expect("fatal", "innocent")[0].Message.ID.BrokerSequence})
	p.consume("ActiveMQ.DLQ", 2)
	p.expect("fatal")
	p.holds("q", "innocent")
}

func TestEveryPullIsAnswered(t *testing.T) {
	p := connect(t, start(t), "a")
	consumer := p.consume("q", 0)
	for _, timeout := range []int64{-1, 5} {
		p.post(&codec.MessagePull{Consumer: consumer, TimeoutMillis: timeout})
		p.expect("")
	}
	for _, timeout := range []int64{0, math.MaxInt64} {
		p.call(&codec.MessagePull{Consumer: consumer, TimeoutMillis: timeout})
		p.send("q", "late")
		p.expect("late")
	}
	p.send("q", "one", "two")
	p.post(&codec.MessagePull{Consumer: consumer, TimeoutMillis: -1})
	p.expect("one")
	p.post(&codec.ConsumerControl{Consumer: consumer, Prefetch: 10})
	p.expect("two")
}

// After a failover the client acknowledges what its earlier connection was given, while the new one may hold other messages.
func TestAcknowledgementsFromBeforeAFailover(t *testing.T) {
	address := start(t)
	producer, old, other := connect(t, address, "producer"), connect(t, address, "a"), connect(t, address, "other")
	old.consume("q", 10)
	other.consume("q", 10)
	producer.send("q", "0", "1", "2")
	stale := old.expect("0", "2")
	other.expect("1")
	old.leave()
	other.expect("0", "2")
	other.leave()

	p := connect(t, address, "a")
	p.consume("q", 1)
	p.expect("0")
	p.call(ackOf(codec.AckStandard, stale[1])) // not here yet
	p.call(&codec.ConsumerControl{Consumer: stale[0].Consumer, Prefetch: 10})
	p.expect("1", "2")
	tx := p.localTransaction()
	p.within(tx, ackOf(codec.AckStandard, stale...), p.text("out", "result")) // 1 now lies between them
	p.refused("TransactionRolledBackException", step(tx, codec.CommitOnePhase))
	p.call(ackOf(codec.AckStandard, stale[0]))
	p.leave()
	producer.holds("out")
	producer.consume("q", 10)
	producer.expect("1", "2")
}

func TestAResendIsStoredOnceAcrossARestart(t *testing.T) {
	store := memstore.New(host.Real{})
	address := serve(t, store)
	p := connect(t, address, "a")
	m := p.text("q,r", "once")
	p.call(m)
	connect(t, address, "a").call(m) // and takes the client id over
	if got := p.read(); got != nil {
		t.Errorf("the old connection got %+v", got)
	}
	p = connect(t, serve(t, store.Crash()), "a")
	p.call(m)
	p.holds("q", "once")
	p.holds("r", "once")
}

func TestAFailedSendDoomsItsTransaction(t *testing.T) {
	p := connect(t, start(t), "a")
	tx, malformed := p.localTransaction(), p.text("q", "")
	malformed.Properties = []byte{0, 0, 0, 1}
	p.within(tx, p.text("q", "half"), malformed)
	next[*codec.ConnectionError](p)
	p.refused("TransactionRolledBackException", step(tx, codec.CommitOnePhase))
	p.refused("TransactionRolledBackException", step(tx, codec.CommitOnePhase))
	p.holds("q")
}

func TestPreparedWorkSurvivesACrash(t *testing.T) {
	store := memstore.New(host.Real{})
	p := connect(t, serve(t, store), "a")
	p.send("in", "commit", "rollback")
	p.consume("in", 2)
	var branches []codec.TransactionID
	for _, d := range p.expect("commit", "rollback") {
		xid := codec.TransactionID{Kind: codec.TypeXATransactionID, Format: -7, Global: "\xff\x00", Branch: textOf(d)}
		p.post(step(xid, codec.Begin))
		p.within(xid, ackOf(codec.AckStandard, d), p.text("out", textOf(d)))
		p.call(step(xid, codec.End))
		p.refused("xaErrorCode:-6", step(xid, codec.CommitTwoPhase))
		p.call(step(xid, codec.Prepare))
		branches = append(branches, xid)
	}

	p = connect(t, serve(t, store.Crash()), "b")
	p.holds("out")
	if got := p.call(&codec.TransactionInfo{Step: codec.Recover}).Recovered; !slices.Equal(got, branches) {
		t.Fatalf("recovered %+v", got)
	}
	p.call(step(branches[0], codec.CommitTwoPhase))
	p.call(step(branches[1], codec.Rollback))
	p.refused("xaErrorCode:-4", step(branches[0], codec.CommitTwoPhase))
	p.holds("out", "commit")
	p.consume("in", 2)
	p.expect("rollback")
}

func TestConnectionAdvisoriesCarryTheirCommand(t *testing.T) {
	address := start(t)
	watcher := connect(t, address, "watcher")
	info := watcher.consumerInfo("", 10)
	info.From = message.TopicNamed(actors.ConnectionAdvisory)
	watcher.call(info)
	if own, _ := next[*codec.MessageDispatch](watcher).Message.Data.(*codec.ConnectionInfo); own == nil || own.ClientID != "watcher" {
		t.Fatalf("the advisories begin with %+v, not with the connection that exists", own)
	}
	connect(t, address, "a").leave()
	opened, _ := next[*codec.MessageDispatch](watcher).Message.Data.(*codec.ConnectionInfo)
	closed, _ := next[*codec.MessageDispatch](watcher).Message.Data.(*codec.RemoveInfo)
	if opened == nil || closed == nil || opened.ClientID != "a" || closed.Object != opened.Connection {
		t.Fatalf("got %+v and %+v", opened, closed)
	}
}
