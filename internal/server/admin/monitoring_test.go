package admin_test

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"actormq/actors"
	"actormq/internal/server/admin"
	"actormq/internal/testkit/brokertest"
)

// metrics returns each series' value, by its name and the value of one label.
func (b *broker) metrics(label string) map[[2]string]int64 {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	values := make(map[[2]string]int64)
	for name, family := range must(parser.TextToMetricFamilies(strings.NewReader(b.expect(http.StatusOK, "GET /metrics", "")))) {
		for _, metric := range family.Metric {
			for _, pair := range metric.Label {
				if pair.GetName() == label {
					values[[2]string{name, pair.GetValue()}] = int64(metric.GetGauge().GetValue() + metric.GetCounter().GetValue())
				}
			}
		}
	}
	return values
}

func (b *broker) metered(kind, name string) actors.Figures {
	all := b.metrics(kind)
	of := func(figure string) int64 { return all[[2]string{"actormq_" + kind + "_" + figure, name}] }
	return actors.Figures{Pending: of("pending_messages"), Consumers: of("consumers"), Enqueued: of("enqueued_total"), Dequeued: of("dequeued_total")}
}

// inXML reads a page as Telegraf does.
func (b *broker) inXML(kind, name string) (f actors.Figures) {
	var page struct {
		XMLName xml.Name
		Items   []struct {
			Name     string `xml:"name,attr"`
			ClientID string `xml:"clientId,attr"`
			Active   string `xml:"active,attr"`
			Stats    struct {
				Size       int64 `xml:"size,attr"`
				Consumers  int64 `xml:"consumerCount,attr"`
				Enqueued   int64 `xml:"enqueueCount,attr"`
				Dequeued   int64 `xml:"dequeueCount,attr"`
				Pending    int64 `xml:"pendingQueueSize,attr"`
				EnqueueSub int64 `xml:"enqueueCounter,attr"`
				DequeueSub int64 `xml:"dequeueCounter,attr"`
			} `xml:"stats"`
		} `xml:",any"`
	}
	if err := xml.Unmarshal([]byte(b.expect(http.StatusOK, "GET /admin/xml/"+kind+"s.jsp", "")), &page); err != nil || page.XMLName.Local != kind+"s" {
		b.Fatalf("the page of %ss is %s: %v", kind, page.XMLName.Local, err)
	}
	for _, item := range page.Items {
		if s := item.Stats; item.Name+item.ClientID == name {
			f = actors.Figures{Pending: s.Size + s.Pending, Consumers: s.Consumers, Enqueued: s.Enqueued + s.EnqueueSub, Dequeued: s.Dequeued + s.DequeueSub}
			if item.Active == "yes" {
				f.Consumers = 1
			}
		}
	}
	return f
}

const brokerBean = "org.apache.activemq:type=Broker,brokerName=localhost"

func (b *broker) inJolokia(kind, name string) actors.Figures {
	reply := b.expect(http.StatusOK, "GET /api/jolokia/read/"+brokerBean+",destinationType="+kind+",destinationName="+name, "")
	v := decoded[struct {
		Value struct{ QueueSize, ConsumerCount, EnqueueCount, DequeueCount int64 }
	}](reply).Value
	return actors.Figures{Pending: v.QueueSize, Consumers: v.ConsumerCount, Enqueued: v.EnqueueCount, Dequeued: v.DequeueCount}
}

func TestTheFourFiguresAgreeEverywhere(t *testing.T) {
	b := start(t, "")
	agree := func(what string, want actors.Figures, views ...actors.Figures) {
		t.Helper()
		for i, got := range views {
			same(t, fmt.Sprintf("%s, view %d", what, i), got, want)
		}
	}
	check := func(queue, topic, subscriber actors.Figures) {
		t.Helper()
		agree("the queue", queue, b.backlog("q").Figures, get[admin.List[actors.BacklogInfo]](b, "/queues").Items[0].Figures,
			b.inXML("queue", "q"), b.inJolokia("Queue", "q"), b.metered("queue", "q"))
		agree("the topic", topic, get[admin.List[actors.TopicInfo]](b, "/topics").Items[0].Figures,
			b.inXML("topic", "t"), b.inJolokia("Topic", "t"), b.metered("topic", "t"))
		agree("the subscriber", subscriber, get[admin.List[actors.BacklogInfo]](b, "/subscribers").Items[0].Figures,
			b.inXML("subscriber", "sleeper"), b.metered("subscriber", "session://sleeper"))
		same(t, "in all", get[admin.Overview](b, "/overview").Totals.Pending, queue.Pending+subscriber.Pending)
	}
	b.away("sleeper", "t")
	b.send(to("topic://t"), "1", "2")
	b.send(to("q"), "1", "2", "3", "4", "5")
	b.send(admin.NewMessage{To: "q", Persistent: new(false)}, "fleeting")
	worker := b.stomp("worker")
	worker.say("SUBSCRIBE\nid:1\ndestination:/queue/q\nack:client-individual\nactivemq.prefetchSize:1")
	worker.take("ACK")
	worker.take("ACK")
	b.await("q", 4, 1)
	sleeper := actors.Figures{Pending: 2, Enqueued: 2}
	check(actors.Figures{Pending: 4, Consumers: 1, Enqueued: 6, Dequeued: 2}, actors.Figures{Pending: 2, Consumers: 1, Enqueued: 2, Dequeued: 2}, sleeper)
	b.restart()
	check(actors.Figures{Pending: 3, Enqueued: 6, Dequeued: 3}, actors.Figures{Pending: 2, Consumers: 1}, sleeper)
	same(t, "the messages themselves", b.bodies("q"), "3 4 5")
}

func TestNamesStayTextInXMLAndMetrics(t *testing.T) {
	b := start(t, "")
	const name, shown = "<b a='1'>\"&amp;\"]]>\\\x1b[2J\n\u202e", `<b a='1'>"&amp;"]]>\\x1b[2J\n\u202e`
	b.send(to(name), name)
	b.send(to("topic://"+name), name)
	b.expect(http.StatusCreated, "POST /api/v1/subscribers", string(must(json.Marshal(map[string]string{"client_id": name, "name": name, "topic": name}))))
	b.send(to("topic://"+name), name)
	same(t, "in the API", b.backlog(name).Name+b.bodies(name), name+name)
	for kind, pending := range map[string]actors.Figures{"queue": b.metered("queue", shown), "topic": b.metered("topic", shown)} {
		same(t, kind+" in the metrics", pending.Pending, 1)
	}
	for _, kind := range []string{"queue", "topic", "subscriber"} {
		same(t, kind+" in XML", b.inXML(kind, shown).Pending, 1)
	}
	for _, path := range []string{"/metrics", "/admin/xml/queues.jsp", "/admin/xml/topics.jsp", "/admin/xml/subscribers.jsp", "/debug/actors?format=text"} {
		same(t, "an escape in "+path, strings.ContainsAny(b.expect(http.StatusOK, "GET "+path, ""), "\x1b\u202e"), false)
	}
	b.send(to(shown), "a name that is shown alike")
	same(t, "its twin", b.metered("queue", shown+"'").Pending, 1)
}

func TestSeriesAreBounded(t *testing.T) {
	b := start(t, "")
	var creating sync.WaitGroup
	for i := range 1005 {
		creating.Go(func() {
			if err := b.Broker.Group("default").CreateQueue(t.Context(), fmt.Sprint("idle.", i)); err != nil {
				t.Error(err)
			}
		})
	}
	creating.Wait()
	b.send(to("z.busy"), "x")
	series, all := 0, b.metrics("queue")
	for key := range all {
		if key[0] == "actormq_queue_pending_messages" {
			series++
		}
	}
	same(t, "series", series, 1000)
	same(t, "the one that matters", all[[2]string{"actormq_queue_pending_messages", "z.busy"}], 1)
	same(t, "left out", b.metrics("kind")[[2]string{"actormq_unmetered", "queue"}], 6)
}

func TestJolokiaReads(t *testing.T) {
	b := start(t, "")
	b.send(to("a/b"), "1", "2")
	b.send(to("c:d"), "1")
	const queue = brokerBean + ",destinationType=Queue,destinationName="
	for read, want := range map[string]string{
		queue + "a!/b/QueueSize":                     `"value":2,`,
		queue + "c_d/QueueSize":                      `"value":1,`,
		queue + "c_d/QueueSize,Name":                 `"value":{"Name":"c:d","QueueSize":1}`,
		queue + "a*/QueueSize":                       `"value":{"org.apache.activemq:brokerName=localhost,destinationName=a/b,destinationType=Queue,type=Broker":{"QueueSize":2}}`,
		queue + "none/QueueSize":                     `"status":404`,
		queue + "c_d/Colour":                         `AttributeNotFoundException`,
		brokerBean + "/TotalMessageCount":            `"value":3,`,
		brokerBean + ",service=Health/CurrentStatus": `"value":"Good"`,
	} {
		contains(t, b.expect(http.StatusOK, "GET /api/jolokia/read/"+read, ""), want)
	}
	read := `{"type": "read", "mbean": "` + queue + `a/b", "attribute": "QueueSize"}`
	contains(t, b.expect(http.StatusOK, "POST /api/jolokia", read), `"value":2,`, `"status":200`)
	contains(t, b.expect(http.StatusOK, "POST /api/jolokia/", `[`+read+`, {"type": "exec", "operation": "purge"}]`), `"value":2,`, `"status":403`)

	response := b.open(t.Context(), "GET /admin/queues.jsp", "")
	defer response.Body.Close()
	same(t, "the bookmark", must(response.Location()).String(), b.url()+"#/queues")
}

func TestJolokiaFindsBeans(t *testing.T) {
	b := start(t, "broker_name: prod-a")
	b.send(to("orders.eu"), "1", "2")
	b.send(to("what?"), "1")
	b.expect(http.StatusCreated, "POST /api/v1/subscribers", `{"client_id": "app", "name": "s", "topic": "news"}`)
	b.send(to("topic://news"), "1")
	b.away("sleeper", "news")
	worker := b.stomp("worker")
	worker.say("SUBSCRIBE\nid:1\ndestination:/queue/orders.eu\nack:client-individual\nactivemq.prefetchSize:1")
	worker.take("ACK")
	b.await("orders.eu", 1, 1)
	const (
		domain  = "org.apache.activemq:"
		named   = domain + "type=Broker,brokerName=prod-a"
		orders  = domain + "brokerName=prod-a,destinationName=orders.eu,destinationType=Queue,type=Broker"
		what    = domain + "brokerName=prod-a,destinationName=what\\u0026qe;,destinationType=Queue,type=Broker"
		news    = domain + "brokerName=prod-a,destinationName=news,destinationType=Topic,type=Broker"
		durable = domain + "brokerName=prod-a,clientId=app,consumerId=Durable(app_s),destinationName=news,destinationType=Topic,endpoint=Consumer,type=Broker"
	)
	for path, want := range map[string]string{
		"search/" + domain + "type=Broker,brokerName=*":                          `["` + domain + `brokerName=prod-a,type=Broker"]`,
		"search/*:destinationType=Queue,*":                                       `["` + orders + `","` + what + `"]`,
		"search/org.*:destinationName=*e%3Fs,*":                                  `["` + durable + `","` + news + `"]`,
		"search/" + domain + "destinationType=Queue":                             `[]`,
		"search/" + domain + "brokerName=other*,*":                               `[]`,
		"search/java.lang:*":                                                     `[]`,
		"read/" + named + ",destinationName=o*.*u,*/DispatchCount":               `{"` + orders + `":{"DispatchCount":2}}`,
		"read/" + domain + "*/PendingQueueSize":                                  `{"` + durable + `":{"PendingQueueSize":1}}`,
		"read/" + named + "/Queues":                                              `[{"objectName":"` + orders + `"},{"objectName":"` + what + `"}]`,
		"read/" + named + "/Topics/0/objectName":                                 `"` + news + `"`,
		"read/" + named + "/InactiveDurableTopicSubscribers":                     `[{"objectName":"` + durable + `"}]`,
		"read/" + named + "/DurableTopicSubscribers":                             `[]`,
		"read/" + named + "/BrokerName,Colour?ignoreErrors=true":                 `{"BrokerName":"prod-a"}`,
		"read/" + named + "/StoreLimit":                                          `536870912`,
		"read/" + durable + "/Active":                                            `false`,
		"read/" + named + ",destinationType=Queue,destinationName=what%3F/Name":  `"what?"`,
		"read/" + named + ",destinationType=Queue,destinationName=what&qe;/Name": `"what?"`,
		"list?maxDepth=1":                                                        `{"org.apache.activemq":1}`,
		"list/org.apache.activemq/type=Broker,brokerName=prod-a/attr/Slave":      `{"desc":"Slave","rw":false,"type":"boolean"}`,
		"version": `{"agent":`,
	} {
		contains(t, b.expect(http.StatusOK, "GET /api/jolokia/"+path, ""), `"value":`+want, `"status":200`)
	}
	for path, want := range map[string]string{
		"search/nonsense": "MalformedObjectName", "read/java.lang:type=Memory": "InstanceNotFound", "read/" + named + ",*/Colour": "AttributeNotFound",
		"read/" + named + "/Queues/7": "AttributeNotFound", "write/" + named + "/StoreLimit/1": "SecurityException",
	} {
		contains(t, b.expect(http.StatusOK, "GET /api/jolokia/"+path, ""), want)
	}
	contains(t, b.expect(http.StatusOK, "GET /api/v1/whoami", ""), `"broker_name":"prod-a"`)
}

func TestStorePercentUsageIsOfTheNearestLimit(t *testing.T) {
	b := start(t, "groups: {small: {quota: {max_disk: 100KB}}}")
	b.sendIn("small", "q", strings.Repeat("x", 60<<10))
	read := func(name string) (use struct{ StoreLimit, StorePercentUsage int64 }) {
		reply := b.expect(http.StatusOK, "GET /api/jolokia/read/org.apache.activemq:type=Broker,brokerName="+name, "")
		_ = json.Unmarshal(decoded[struct{ Value json.RawMessage }](reply).Value, &use)
		return use
	}
	same(t, "of the quota", fmt.Sprint(read("small")), "{102400 60}")
	brokertest.Eventually(t, "it is of disk.max", func() bool {
		use := read("localhost")
		return use.StoreLimit == 512<<20 && use.StorePercentUsage == 100*b.Store.Stats().AllocatedBytes/use.StoreLimit
	})
}

const bridgeToNowhere = "bridges: [{name: b, url: 'group://nowhere', out: ['topic://bridged']}]"

func TestDashboardRulesAndManualNameRealMetrics(t *testing.T) {
	b := start(t, bridgeToNowhere)
	b.away("sleeper", "t")
	b.send(to("q"), "x")
	brokertest.Eventually(t, "the bridge has failed", func() bool {
		return strings.Contains(b.expect(http.StatusOK, "GET /api/v1/bridges", ""), `"state":"down"`)
	})
	contains(t, b.expect(http.StatusOK, "GET /api/v1/overview", ""), "Bridge b has been down", `the group \"nowhere\" does not exist`)
	served := b.expect(http.StatusOK, "GET /metrics", "")
	same(t, "the dashboard is JSON", json.Valid(must(os.ReadFile("../../../deploy/grafana/actormq.json"))), true)
	for _, name := range metricsInFiles(t) {
		same(t, name+" is served by a single node", strings.Contains(served, "# TYPE "+name+" "), !strings.HasPrefix(name, "actormq_cluster_"))
	}
}

func metricsInFiles(t *testing.T) (all []string) {
	for _, file := range []string{"deploy/grafana/actormq.json", "deploy/prometheus/alerts.yml", "docs/operations.md"} {
		names := regexp.MustCompile(`actormq_\w+`).FindAllString(string(must(os.ReadFile("../../../"+file))), -1)
		same(t, file+" names metrics", len(names) > 0, true)
		all = append(all, names...)
	}
	return all
}
