package config

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func TestAMistakenBridgeIsRefusedWithoutShowingItsSecrets(t *testing.T) {
	const to = `"url": "mqtt://h", `
	for keys, want := range map[string]string{
		`"url": "mqtt://u:hush@h:x", "out": ["mqtt://a"]`:                  "bridges.1.url: expected mqtt://HOST:PORT",
		`"url": "failover:(tcp://h)", "out": ["queue://a"]`:                "expected mqtt://HOST:PORT",
		`"url": "tcp://h?password=hush", "out": ["queue://a"]`:             "nothing may follow",
		`"url": "https://h", "in": ["mqtt://a"]`:                           "in: a bridge to https:// has no use for it",
		`"url": "https://h", "out": ["mqtt://a"], "secret": "whsec_hush!"`: "not base64",
		`"url": "tcp://h", "out": ["queue://a.>"], "in": ["queue://a.b"]`:  "back and forth",
		`"url": "tcp://h", "in": ["topic://a.>", "topic://a.b"]`:           "in.2: it overlaps",
		to + `"out": ["a/#"]`:                               "must begin with queue://",
		to + `"out": ["topic://a/#"]`:                       "MQTT's spelling",
		to + `"out": ["mqtt://a/#/b"]`:                      "last",
		to + `"out": [{"pattern": "mqtt://a", "qos": 2}]`:   "QoS 0 or 1",
		to + `"out": ["mqtt://a"], "remote_prefix": "site"`: "whole levels",
		to + `"out": ["mqtt://a"], "tls": {"ca": "x"}`:      "tls: a bridge to mqtt://",
		to + `"out": ["mqtt://a"], "password": "********"`:  "there is none",
		to + `"out": ["queue://a.>", "queue://a.b"]`:        "out.2: it overlaps",
		to + `"in": ["queue://a"]`:                          "has no queues",
		to + `"in": ["mqtt://$SYS/#"]`:                      "give a local_prefix",
		to + `"user": "u"`:                                  "needs out, in or both",
	} {
		err := Patch(new(Group), []byte(`{"bridges": [{"name": "b", `+keys+`}]}`))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}

func TestSettingsThatWereShownCanBeSentBack(t *testing.T) {
	var g Group
	if err := Patch(&g, []byte(`{"bridges": [
		{"name": "a", "url": "mqtt://u:hush@h", "out": ["mqtt://a", {"pattern": "mqtt://#", "local_prefix": "x/", "qos": 0}]},
		{"name": "b", "url": "https://h/in?key=hush", "out": ["queue://q"], "secret": ["hush", "hush2"], "headers": {"K": "hush"}}]}`)); err != nil {
		t.Fatal(err)
	}
	stored, _ := json.Marshal(g)
	shown, _ := json.Marshal(g.Redacted())
	var read Group
	if err := json.Unmarshal(stored, &read); err != nil || !reflect.DeepEqual(read, g) {
		t.Fatalf("%s reads back as %+v, %v", stored, read, err)
	}
	if err := Patch(&read, shown); err != nil || !reflect.DeepEqual(read, g) || strings.Contains(string(shown), "hush") {
		t.Fatalf("%s gives %+v, %v", shown, read, err)
	}
}

// fillSecrets gives a value to every Confidential within another, and to all that leads to one.
func fillSecrets(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillSecrets(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fillSecrets(v.Index(0))
	case reflect.Map:
		entry := reflect.New(v.Type().Elem()).Elem()
		fillSecrets(entry)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), entry)
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				fillSecrets(field)
			}
		}
	default:
		if v.Type() == reflect.TypeFor[Confidential]() {
			v.SetString("hush")
		}
	}
}

func TestEveryConfidentialKeyIsRedacted(t *testing.T) {
	var g Group
	fillSecrets(reflect.ValueOf(&g).Elem())
	shown, err := json.Marshal(g.Redacted())
	if whole, _ := json.Marshal(g); err != nil || strings.Contains(string(shown), "hush") || !strings.Contains(string(whole), "hush") {
		t.Errorf("got %s, %v", shown, err)
	}
}
