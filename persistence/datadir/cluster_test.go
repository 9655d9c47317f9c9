package datadir_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/zap"

	"actormq/internal/base/host"
	"actormq/internal/testkit/brokertest"
	"actormq/persistence"
	"actormq/persistence/commit"
	"actormq/persistence/datadir"
	"actormq/persistence/replicated"
	"actormq/persistence/storetest"
)

var asNode = datadir.Options{Guard: small.Guard, InCluster: true}

// join makes a store the node n0 of a cluster of these nodes, none of which it can reach.
func join(local *datadir.Store, nodes ...string) (*replicated.Store, error) {
	peers := map[string]string{}
	for _, name := range nodes {
		peers[name] = name + ":7000"
	}
	return replicated.Open(replicated.Options{
		Host: host.Real{}, Log: zap.NewNop(), Random: rand.New(rand.NewPCG(1, 2)), Local: local, Node: "n0", Peers: peers, Shards: 2,
		Send: func(string, bool, []byte) bool { return false }, Changed: func() {},
		Applied: func(commit.Write) {}, Replaced: func(replicated.Shard) {}, Fatal: func(err error) { panic(err) },
	})
}

// nodeFolder returns that of a cluster of one, with the given batch in group 1. It is not marked yet.
func nodeFolder(t *testing.T, batch persistence.Batch) string {
	dir := t.TempDir()
	local := open(t, dir, asNode)
	cluster, err := join(local, "n0")
	must(t, err)
	brokertest.Eventually(t, "it leads", func() bool {
		_, term := cluster.Leader(1)
		return term != 0
	})
	storetest.Commit(t, storetest.Open(t, cluster, 1), batch)
	must(t, errors.Join(cluster.Close(), local.Close()))
	return dir
}

func mark(t *testing.T, dir string) string {
	must(t, os.WriteFile(filepath.Join(dir, "CLUSTER"), nil, 0o600))
	return dir
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}

// groupsWithRecords opens a folder as a single node's.
func groupsWithRecords(t *testing.T, dir string) map[persistence.GroupID]int {
	store, records := open(t, dir, small), map[persistence.GroupID]int{}
	groups, err := store.Groups()
	must(t, err)
	for _, group := range groups {
		if n := len(storetest.Read(t, storetest.Open(t, store, group))); n > 0 {
			records[group] = n
		}
	}
	must(t, store.Close())
	return records
}

func wantOnlyGroupOne(t *testing.T, dir string, records int) {
	t.Helper()
	if got := groupsWithRecords(t, dir); len(got) != 1 || got[1] != records {
		t.Fatalf("the groups have %v records, want %d in group 1 alone", got, records)
	}
}

func TestANodesFolderIsRefusedAloneUntilItIsDetached(t *testing.T) {
	t.Parallel()
	dir := mark(t, nodeFolder(t, messages(1, 0, 5, 200)))
	refused(t, dir, "run `broker cluster detach --data "+dir)
	_, err := datadir.Repair(dir, leaveAsItIs, nil)
	wantError(t, err, "start the node with an empty folder")
	_, err = datadir.Restore(bytes.NewReader(smallBackup(t)), dir)
	wantError(t, err, "belongs to a cluster: restore into a new folder")

	local := open(t, dir, asNode)
	wantError(t, datadir.Detach(dir), "in use by another broker")
	must(t, local.Close())

	must(t, datadir.Detach(dir))
	wantOnlyGroupOne(t, dir, 5)
	wantError(t, datadir.Detach(dir), "belongs to no cluster")
	wantError(t, datadir.Detach(filepath.Join(dir, "mistyped")), "holds no store")
}

func TestAnOfflineCommandWritesAMessageThatOutgrowsTheJournal(t *testing.T) {
	t.Parallel()
	dir := mark(t, nodeFolder(t, storetest.Batch("k=v")))
	_, err := datadir.Salvage(dir, func(store persistence.Store, _ []persistence.GroupID) error {
		return persistence.Commit(host.Real{}, storetest.Open(t, store, 1), persistence.Batch{{Key: []byte("large"), Value: storetest.Noise(1, 9<<20)}})
	}, nil)
	must(t, err)
}

func TestDetachLeavesAnEarlierFormatAsItIs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, open(t, dir, small).Close())
	must(t, os.WriteFile(filepath.Join(dir, "FORMAT"), formatLine(1), 0o600))
	wantError(t, datadir.Detach(dir), "belongs to no cluster")
	if format, _ := os.ReadFile(filepath.Join(dir, "FORMAT")); !bytes.Equal(format, formatLine(1)) {
		t.Errorf("it now says %q", format)
	}
}

// Even without its mark, which a node writes just after it has joined.
func TestADamagedNodeIsSalvagedButNeverRepaired(t *testing.T) {
	t.Parallel()
	const text = "the message that is lost"
	batch := messages(1, 0, 5, 200)
	batch[2].Value = bytes.Repeat([]byte(text), 8)
	dir := t.TempDir()
	local := open(t, dir, asNode)
	storetest.Commit(t, storetest.Open(t, local, 1), batch)
	cluster, err := join(local, "n0")
	must(t, err)
	brokertest.Eventually(t, "it has formed", func() bool { return cluster.Cluster() != 0 })
	must(t, errors.Join(cluster.Close(), local.Close()))
	path, spoiled := spoil(t, filepath.Join(dir, "store", "state", "*.vlog"), []byte(text), flip)

	_, err = datadir.Repair(dir, leaveAsItIs, nil)
	wantError(t, err, "broker cluster detach --salvage")
	if now, _ := os.ReadFile(path); !bytes.Equal(now, spoiled) {
		t.Fatal("the store has changed")
	}
	refused(t, dir, "belongs to a cluster")
	if report, err := datadir.Verify(dir, nil); err != nil || !report.InCluster || len(report.Findings) == 0 {
		t.Fatalf("verify: %+v, %v", report, err)
	}
	_, err = datadir.Salvage(dir, wantMended(t, 1), nil)
	must(t, err)
	wantOnlyGroupOne(t, dir, 4)
}

func wantMended(t *testing.T, want ...persistence.GroupID) datadir.Mend {
	return func(_ persistence.Store, groups []persistence.GroupID) error {
		if !slices.Equal(groups, want) {
			t.Errorf("the groups to mend are %v, want %v", groups, want)
		}
		return nil
	}
}

func TestANodeThatNeverMetItsPeersIsRepairedAsASingleOne(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	local := open(t, dir, asNode)
	storetest.Commit(t, storetest.Open(t, local, 1), messages(1, 0, 5, 200))
	cluster, err := join(local, "n0", "n1", "n2")
	must(t, err)
	must(t, errors.Join(cluster.Close(), local.Close(), os.Remove(filepath.Join(dir, "FORMAT"))))
	report, err := datadir.Repair(dir, wantMended(t, 1), nil)
	if must(t, err); report.KeptIn == "" {
		t.Fatal("nothing was repaired")
	}
}

func TestAnIncompleteNodeIsLeftAsItIsByDetach(t *testing.T) {
	t.Parallel()
	dir := mark(t, nodeFolder(t, messages(1, 0, 5, 200)))
	local := open(t, dir, asNode)
	const lastLog = math.MaxUint32 - 3
	storetest.Commit(t, storetest.Open(t, local, lastLog), storetest.Batch("r=?"))
	must(t, local.Close())
	before, err := datadir.Verify(dir, nil)
	must(t, err)
	wantError(t, datadir.Detach(dir), "add --salvage")
	if after, _ := datadir.Verify(dir, nil); after.Summary != before.Summary {
		t.Fatalf("the store went from %+v to %+v", before.Summary, after.Summary)
	}
	report, err := datadir.Salvage(dir, wantMended(t, 1), nil)
	if must(t, err); !slices.Equal(report.Incomplete, []replicated.Shard{2}) {
		t.Errorf("the incomplete shards are %v", report.Incomplete)
	}
	wantOnlyGroupOne(t, dir, 5)
}

func TestAStoreThatWasGivenUpIsNotDetachedAsEmpty(t *testing.T) {
	t.Parallel()
	dir := mark(t, nodeFolder(t, messages(1, 0, 5, 200)))
	must(t, os.Remove(filepath.Join(dir, "FORMAT")))
	must(t, open(t, dir, asNode).Close())
	store, replaced := filepath.Join(dir, "store"), filepath.Join(dir, "damaged", "replaced")
	wantError(t, datadir.Detach(dir), "move "+replaced+" to "+store)
	must(t, errors.Join(os.RemoveAll(store), os.Rename(replaced, store)))
	_, err := datadir.Salvage(dir, wantMended(t, 1), nil)
	must(t, err)
	wantOnlyGroupOne(t, dir, 5)
}

func TestANodeKnowsOfATornWriteUntilItHasStoredThat(t *testing.T) {
	t.Parallel()
	live, dir := t.TempDir(), mark(t, t.TempDir())
	const text = "the last write"
	group := storetest.Open(t, open(t, live, datadir.Options{Guard: small.Guard, Host: timeless{}}), 1)
	storetest.Commit(t, group, storetest.Batch("k=whole"))
	storetest.Commit(t, group, storetest.Batch("k="+text))
	must(t, os.CopyFS(filepath.Join(dir, "store"), os.DirFS(filepath.Join(live, "store"))))
	must(t, os.WriteFile(filepath.Join(dir, "FORMAT"), formatLine(datadir.Format), 0o600))
	spoil(t, filepath.Join(dir, "store", "journal", "*"), []byte(text), flip)

	must(t, open(t, dir, asNode).Close()) // as a start under the wrong name does
	local := open(t, dir, asNode)
	if local.TornBytes != 0 || !local.Torn() {
		t.Fatalf("the second start cut off %d bytes, and Torn is %t", local.TornBytes, local.Torn())
	}
	if must(t, local.ForgetTorn()); local.Torn() {
		t.Fatal("it is still torn")
	}
}
