package link

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"actormq/internal/testkit/brokertest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var sharedSecret = sync.OnceValue(func() *Credentials { return must(FromSecret(brokertest.Secret)) })

// testNode is a mesh, and all that it has been told.
type testNode struct {
	*Mesh
	t    *testing.T
	logs *observer.ObservedLogs

	mu      sync.Mutex
	peers   map[string][]string
	cluster string
	links   map[Lane]Link
	made    int
	frames  map[Lane][][]byte
	causes  []string
}

// listen opens a node's port. The name and credentials are taken from the options.
func listen(t *testing.T, options Options, peers ...string) *testNode {
	core, logs := observer.New(zap.WarnLevel)
	options.Listen, options.Log, options.Credentials = "127.0.0.1:0", zap.New(core), cmp.Or(options.Credentials, sharedSecret())
	n := &testNode{Mesh: must(Listen(options)), t: t, logs: logs, peers: map[string][]string{}, links: map[Lane]Link{}, frames: map[Lane][][]byte{}}
	for _, name := range peers {
		if name != options.Node {
			n.peers[name] = []string{nowhere}
		}
	}
	n.handler = n
	t.Cleanup(n.Close)
	return n
}

const nowhere = "127.0.0.1:0"

// finds tells the node where a peer may be. With no address, that is a peer no longer.
func (n *testNode) finds(name string, addresses ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.peers[name] = addresses; addresses == nil {
		delete(n.peers, name)
	}
}

func (n *testNode) start(name string, other *testNode) *testNode {
	n.finds(name, other.Address().String())
	n.Start(n)
	return n
}

func (n *testNode) Peers() map[string][]string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.peers)
}

func (n *testNode) Introduction() []byte { return must(json.Marshal(n.cluster)) }

func (n *testNode) Meet(node string, introduction []byte) error {
	if !bytes.Equal(introduction, n.Introduction()) || n.Peers()[node] == nil {
		return fmt.Errorf("%s of %s is not welcome at %s", node, introduction, n.options.Node)
	}
	return nil
}

// pair starts the nodes a, which dials, and b.
func pair(t *testing.T, ofA, ofB Options) (a, b *testNode) {
	ofA.Node, ofB.Node = "a", "b"
	a, b = listen(t, ofA, "a", "b"), listen(t, ofB, "a", "b")
	return a.start("b", b), b.start("a", a)
}

func (n *testNode) Linked(_ string, lane Lane, l Link) Reader {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.links[lane] != nil {
		n.t.Errorf("a second link on lane %d, before the first one's reader was closed", lane)
	}
	n.links[lane] = l
	n.made++
	return testReader{n, lane}
}

func (n *testNode) Unreachable(_ string, cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.causes = append(n.causes, cause.Error())
}

type testReader struct {
	*testNode
	lane Lane
}

func (r testReader) Received(frame []byte) error {
	if string(frame) == "bad" {
		return errors.New("the frame is bad")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.frames[r.lane] = append(r.frames[r.lane], bytes.Clone(frame))
	return nil
}

func (r testReader) Closed(cause error) {
	r.Unreachable("", cause)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.links, r.lane)
}

func (n *testNode) await(what string, condition func() bool) {
	n.t.Helper()
	brokertest.Eventually(n.t, n.options.Node+" "+what, func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		return condition()
	})
}

func (n *testNode) link(lane Lane) (l Link) {
	n.t.Helper()
	n.await("has its links", func() bool { l = n.links[lane]; return len(n.links) == int(Lanes) })
	return l
}

// awaitCause waits until the handler has been given this reason.
func (n *testNode) awaitCause(words string) {
	n.t.Helper()
	n.await("is told: "+words, func() bool {
		return slices.ContainsFunc(n.causes, func(cause string) bool { return strings.Contains(cause, words) })
	})
}

func (n *testNode) awaitLog(words string) {
	n.t.Helper()
	n.await("logs: "+words, func() bool {
		return n.logs.Filter(func(e observer.LoggedEntry) bool { return strings.Contains(fmt.Sprint(e.ContextMap()["error"]), words) }).Len() > 0
	})
}

func (n *testNode) hasMade(links int) {
	n.t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.made != links {
		n.t.Errorf("%s has had %d links, and should have had %d", n.options.Node, n.made, links)
	}
}

func TestFramesArriveWholeAndInOrderOnEachLane(t *testing.T) {
	t.Parallel()
	a, b := pair(t, Options{}, Options{})
	noise := rand.NewChaCha8([32]byte{})
	for from, to := range map[*testNode]*testNode{a: b, b: a} {
		for lane := range Lanes {
			var sent [][]byte
			for _, size := range []int{1, 16<<10 - 4, 16 << 10, MaxFrameBytes, 2, 300 << 10} {
				frame := make([]byte, size)
				must(noise.Read(frame))
				if sent = append(sent, frame); !from.link(lane).Send(frame[:size/2], frame[size/2:]) {
					t.Fatalf("%d bytes were refused", size)
				}
			}
			to.await("has the frames", func() bool { return slices.EqualFunc(to.frames[lane], sent, bytes.Equal) })
		}
	}
	if a.link(Bulk).Send(make([]byte, MaxFrameBytes), []byte{0}) {
		t.Error("a frame over the limit was taken")
	}
}

func TestALinkThatEndsIsMadeAgain(t *testing.T) {
	t.Parallel()
	a, b := pair(t, Options{}, Options{})
	first := a.link(Control)
	first.Send([]byte("bad"))
	b.awaitCause("the frame is bad")
	a.await("has a new link", func() bool { return a.links[Control] != nil && a.links[Control] != first })
	if first.Send([]byte("late")) {
		t.Error("an ended link took a frame")
	}
	a.link(Control).Send([]byte("good"))
	b.await("has the frame", func() bool { return len(b.frames[Control]) == 1 })
	a.hasMade(int(Lanes) + 1)
}

func TestANodeThatNeitherReadsNorWritesIsBoundedAndDropped(t *testing.T) {
	t.Parallel()
	a, b := listen(t, Options{Node: "a"}, "a", "b"), listen(t, Options{Node: "b"}, "a", "b")
	b.start("a", a)
	a.finds("b", b.Address().String())
	defer must(a.dial(t.Context(), "b", Bulk)).Close()
	var l Link
	b.await("has the link", func() bool { l = b.links[Bulk]; return l != nil })
	for frame, taken := make([]byte, 1<<20), 0; l.Send(frame); {
		if taken += len(frame); taken > 2*MaxQueuedBytes {
			t.Fatalf("the link has taken %d bytes", taken)
		}
	}
	b.awaitCause(errSilent.Error())
}

func TestAFrameOverTheLimitEndsItsLink(t *testing.T) {
	t.Parallel()
	a, b := listen(t, Options{Node: "a"}, "a", "b"), listen(t, Options{Node: "b"}, "a", "b")
	b.start("a", a)
	a.finds("b", b.Address().String())
	conn := must(a.dial(t.Context(), "b", Bulk))
	defer conn.Close()
	must(conn.Write([]byte{0, 0x40, 0, 1}))
	b.awaitCause("a frame is over the limit: it has 4194305 bytes, and may have 4194304")
	_, _ = io.Copy(io.Discard, conn) // it returns once b has hung up
}

func TestRequestsSayWhichNodeSentThem(t *testing.T) {
	t.Parallel()
	a, b := pair(t, Options{}, Options{})
	sender := must(b.DialRequests(t.Context(), "a"))
	must(sender.Write([]byte("GET")))
	sender.Close()
	request := must(a.Requests().Accept()).(*Request)
	defer request.Close()
	if text := must(io.ReadAll(request)); request.Node != "b" || string(text) != "GET" {
		t.Errorf("got %q from %q", text, request.Node)
	}
	a.Close()
	if _, err := a.Requests().Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
	if _, err := b.DialRequests(t.Context(), "a"); err == nil || !strings.HasPrefix(err.Error(), "cannot reach the node a: ") {
		t.Errorf("after Close: %v", err)
	}
}

func TestLinksFollowThePeersAndTryEachAddress(t *testing.T) {
	t.Parallel()
	a, b := listen(t, Options{Node: "a"}), listen(t, Options{Node: "b"})
	a.Start(a)
	b.start("a", a).awaitCause("it refuses this node: b of \"\" is not welcome at a")
	a.finds("b", nowhere, b.Address().String())
	a.link(Control)
	b.link(Control)
	a.finds("b")
	b.await("has lost its links", func() bool { return len(b.links) == 0 })
	a.hasMade(int(Lanes))
}
