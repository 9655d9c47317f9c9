// The nodes here are processes of their own, in which the race detector sees nothing.

//go:build !race

package main_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"actormq/internal/server/cluster"
	"actormq/internal/testkit/brokertest"
)

func TestAClustersStatusBackupAndWayOut(t *testing.T) {
	t.Parallel()
	nodes := brokertest.StartCluster(t)
	leader, followers := nodes.Settle()
	name := func(b *brokertest.Broker) string { return b.View().Node }
	s, lost, lostName := shellFor(t, followers[0]), followers[1], name(followers[1])
	s.expect("This node "+name(followers[0])+", ready\n", "cluster", "status")
	s.expect("\n1 "+name(leader)+" ", "cluster", "status")
	var status cluster.Status
	if err := json.Unmarshal([]byte(s.run("cluster", "status", "--json")), &status); err != nil || len(status.Nodes) != 3 || len(status.Shards) != 17 {
		t.Fatalf("got %+v, %v", status, err)
	}

	dialQueues(t, lost).send("orders", 0, 50)
	lost.Kill()
	s.await(lostName+" down", "cluster", "status")
	s.await("Node "+lostName+" is down", "status")
	dialQueues(t, leader).send("orders", 50, 100)
	backup, restored := filepath.Join(t.TempDir(), "backup"), t.TempDir()
	s.run("backup", backup)
	s.run("restore", backup, "--data", restored)
	alone := brokertest.StartIn(t, restored)
	dialQueues(t, alone).take("orders", 200, 0, 100)
	shellFor(t, alone).expect("part of no cluster", "cluster", "status")

	followers[0].Kill()
	shellFor(t, leader).await("not ready: there is no majority", "cluster", "status")
	s.fails("in use by another broker", "cluster", "detach", "--data", leader.Data)
	leader.Kill()
	// A command on the folder needs neither the node's name nor the secret that its file leaves to flags and variables.
	file := brokertest.Config(t, fmt.Sprintf("{data: %q, cluster: {peers: %q}}", leader.Data, brokertest.Peers(t, 3)))
	s.fails("run `broker cluster detach --data "+leader.Data, "serve", "--data", leader.Data, "--mqtt=127.0.0.1:0", "--stomp=off", "--openwire=off", "--amqp=off", "--ws=off", "--http=off")
	s.fails("start the node with an empty folder", "store", "repair", file)
	s.fails("restore into a new folder", "restore", backup, file)
	s.expect("no damage", "store", "verify", file)
	s.expect("is now a single node's data folder", "cluster", "detach", file)
	s.fails("belongs to no cluster", "cluster", "detach", file)
	dialQueues(t, brokertest.StartIn(t, leader.Data)).take("orders", 200, 0, 100)
}

func TestTheLastNodeIsSalvaged(t *testing.T) {
	t.Parallel()
	b := brokertest.Start(t)
	dialQueues(t, b).send("orders", 0, 100)
	b.Stop()
	b = brokertest.StartNode(t, b.Data, "n0", brokertest.Peers(t, 1))
	brokertest.Eventually(t, "the folder is marked", func() bool { return exists(filepath.Join(b.Data, "CLUSTER")) })
	dialQueues(t, b).send("orders", 100, 110)
	b.Kill()
	spoilValue(t, b.Data, "<body 41>")
	s := shell{T: t}
	s.fails("start this node with an empty folder", "store", "verify", "--data", b.Data)
	s.expect("queue://orders (box 1) lost 1 of its 110 messages", "cluster", "detach", "--salvage", "--data", b.Data)
	b = brokertest.StartIn(t, b.Data)
	dialQueues(t, b).take("orders", 200, 0, 110, 41)
	if groups := shellFor(t, b).run("group", "list"); strings.Contains(groups, "recovered") {
		t.Errorf("the cluster's own records became a group:\n%s", groups)
	}
}

func TestConfigCheckKeepsTheClustersSecret(t *testing.T) {
	t.Parallel()
	s := shell{T: t}
	output := s.run("config", "check", brokertest.Config(t, "cluster: {node: b, peers: 'a=h:1,b=h:2,c=h:3', secret: '${sesame-sesame-sesame}'}"))
	if !strings.Contains(output, "the cluster on h:2, as the node b of 3") || !strings.Contains(output, "looks like a variable") || strings.Contains(output, "sesame") {
		t.Errorf("it said:\n%s", output)
	}
	s.fails("cannot use the certificate", "config", "check", brokertest.Config(t, "cluster: {node: a, peers: 'a=h:1', tls: {cert: c, key: k, ca: ca}}"))
}

func TestTheDemoDoesWhatItSays(t *testing.T) {
	t.Parallel()
	temporary, notTheDemos := t.TempDir(), filepath.Join(t.TempDir(), "data")
	s := shell{T: t, env: []string{"TMPDIR=" + temporary, "ACTORMQ_DATA=" + notTheDemos}}
	demo := s.command("cluster", "demo")
	demo.Stderr = os.Stderr
	output, err := demo.StdoutPipe()
	if err := errors.Join(err, demo.Start()); err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(3*brokertest.Patience, func() { _ = demo.Process.Kill() }).Stop()
	lines := bufio.NewScanner(output)
	next := func(pattern string) string {
		t.Helper()
		for wanted := regexp.MustCompile(pattern); lines.Scan(); {
			if match := wanted.FindStringSubmatch(lines.Text()); match != nil {
				return match[1]
			}
		}
		t.Fatalf("the demo never said %s", pattern)
		return ""
	}
	signal := func(pid string, signal syscall.Signal) error {
		number, err := strconv.Atoi(pid)
		if err != nil {
			t.Fatal(err)
		}
		return syscall.Kill(number, signal)
	}

	pids := []string{next(`^n0 +(\d+)`), next(`^n1 +(\d+)`), next(`^n2 +(\d+)`)}
	s.run(strings.Fields(next(`broker (send .*)`))...)
	if err := signal(next(`kill -9 (`+pids[0]+`)$`), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	s.expect("hello\n", strings.Fields(next(`broker (receive .*)`))...)
	status := strings.Fields(next(`broker (cluster status .*)`))
	s.await("n0 down", status...)
	if err := signal(next(`^n0 has ended \(signal: killed\).* kill -USR1 (`+fmt.Sprint(demo.Process.Pid)+`)$`), syscall.SIGUSR1); err != nil {
		t.Fatal(err)
	}
	pids[0] = next(`^n0 is starting again, as process (\d+)`)
	up := regexp.MustCompile(`(?m)^n\d +\S+ +up `)
	brokertest.Eventually(t, "all three are up", func() bool { return len(up.FindAllString(s.run(status...), -1)) == 3 })

	if err := errors.Join(demo.Process.Signal(os.Interrupt), demo.Wait()); err != nil {
		t.Fatal(err)
	}
	for _, pid := range pids {
		if err := signal(pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("the process %s is still there: %v", pid, err)
		}
	}
	if left, _ := os.ReadDir(temporary); len(left) > 0 || exists(notTheDemos) {
		t.Errorf("the demo left %v, or used the folder of another broker", left)
	}
}
