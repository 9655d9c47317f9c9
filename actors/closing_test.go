package actors

import (
	"io"
	"testing"
	"time"

	"actormq/actors/internal/client"
)

// heldCommit has an exclusive consumer hang up while its commit, which forwards
// the first of two messages, waits for room. It returns the next consumer in line.
func heldCommit(t *testing.T) (w *world, next *reader) {
	w = newWorld(t, 1, Settings{Policies: []Policy{{Queue: "out", MaxCount: 1}}})
	producer, worker := w.anonymous(), w.anonymous()
	producer.send("out", "in the way")
	producer.send("in", "1", "2")
	first := worker.open(Subscription{Filters: from("in"), Exclusive: true}).expect("1", "2")
	next = w.anonymous().open(Subscription{Filters: from("in"), Exclusive: true})

	tx, err := worker.Begin()
	if err != nil {
		t.Fatal(err)
	}
	tx.Ack(first.Consumer, One(1))
	same(t, "the forward", tx.Publish(worker.Client, Send{Msg: text("out", "1")}), nil)
	tx.Commit(worker.Client, func(error) {})
	worker.Close(io.EOF)
	return w, next.expect()
}

func TestASuccessorWaitsForTheCommitOfAConsumerThatHasGone(t *testing.T) {
	w, next := heldCommit(t)
	out := w.anonymous().read("out").expect("in the way")
	out.ackAll()
	out.expect("1")
	next.expect("2+")
}

func TestAGoneConsumersFailedCommitReturnsItsMessagesInOrder(t *testing.T) {
	w, next := heldCommit(t)
	w.host.Run(client.Lingering + time.Second)
	next.expect("1+", "2+")
}
