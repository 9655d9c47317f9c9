//go:build interop && helm

package deploy_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"actormq/internal/testkit/brokertest"
)

// manifest is what this test reads of a Secret or a StatefulSet.
type manifest struct {
	Kind       string
	StringData map[string]string `yaml:"stringData"`
	Spec       struct {
		Template struct {
			Spec struct{ Containers []container }
		}
	}
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		From        struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
			Secret struct{ Key string } `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Readiness struct {
		Get struct{ Path string } `yaml:"httpGet"`
	} `yaml:"readinessProbe"`
}

func helm(t *testing.T, args ...string) string {
	output, err := exec.Command("helm", append(args, "../../deploy/helm/actormq")...).CombinedOutput()
	if err != nil {
		t.Fatalf("helm %q: %v\n%s", args, err, output)
	}
	return string(output)
}

func render(t *testing.T, nodes int) (config string, broker container) {
	for document := range strings.SplitSeq(helm(t, "template", "actormq", "--set", fmt.Sprint("nodes=", nodes), "--set", "config.groups.acme.quota.max_connections=2000000"), "\n---\n") {
		var m manifest
		if err := yaml.Unmarshal([]byte(document), &m); err != nil {
			t.Fatal(err)
		}
		if config += m.StringData["broker.yaml"]; m.Kind == "StatefulSet" {
			broker = m.Spec.Template.Spec.Containers[0]
		}
	}
	return config, broker
}

func TestInteropTheChartsPodsFormAClusterAndGrow(t *testing.T) {
	helm(t, "lint", "--strict")
	helm(t, "lint", "--strict", "--set", "antiAffinity=preferred,existingSecret=mine,storage.className=fast,service.extraPorts[0].name=mqtts,service.extraPorts[0].port=8883")
	three, broker := render(t, 3)
	four, afterScaling := render(t, 4)
	if !reflect.DeepEqual(broker, afterScaling) {
		t.Error("another number of nodes restarts the pods")
	}
	ip := func(pod int) string { return fmt.Sprint(subnet(), 20+pod) }
	start := func(pod int, config string) {
		config = regexp.MustCompile(`actormq-(\d)\.actormq-nodes\.default\.svc\.cluster\.local`).ReplaceAllString(config, subnet()+"2$1")
		config = strings.NewReplacer(": :", ": "+ip(pod)+":", "/data", t.TempDir()).Replace(config)
		cmd := exec.Command(brokertest.Binary(t))
		for _, arg := range broker.Args {
			cmd.Args = append(cmd.Args, strings.Replace(arg, "/etc/actormq/broker.yaml", writeFile(t, "broker.yaml", config), 1))
		}
		given := map[string]string{"metadata.name": fmt.Sprint("actormq-", pod), "cluster-secret": brokertest.Secret, "admin-password": password}
		for _, v := range broker.Env {
			cmd.Env = append(cmd.Env, v.Name+"="+v.Value+given[v.From.Field.Path+v.From.Secret.Key])
		}
		background(t, cmd)
	}
	await := func(pod int, method, path, body string, want int) {
		brokertest.Eventually(t, fmt.Sprint("pod ", pod, " answers ", path, " with ", want), func() bool {
			status, _ := call(method, "http://"+ip(pod)+":8161"+path, body)
			return status == want
		})
	}
	for pod := range 3 {
		start(pod, three)
	}
	for pod := range 3 {
		await(pod, http.MethodGet, broker.Readiness.Get.Path, "", http.StatusOK)
	}
	await(1, http.MethodGet, "/api/v1/groups/acme", "", http.StatusOK)

	start(3, four)
	await(3, http.MethodGet, "/healthz", "", http.StatusOK)
	await(3, http.MethodGet, broker.Readiness.Get.Path, "", http.StatusServiceUnavailable)
	await(0, http.MethodPost, "/api/v1/cluster/nodes", fmt.Sprintf(`{"name": "actormq-3", "address": "%s:7000"}`, ip(3)), http.StatusAccepted)
	await(3, http.MethodGet, broker.Readiness.Get.Path, "", http.StatusOK)
}
