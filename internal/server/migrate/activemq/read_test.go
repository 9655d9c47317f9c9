package activemq

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
)

const configurer = `<bean class="org.springframework.beans.factory.config.PropertyPlaceholderConfigurer">
<property name="locations"><list><value>file:${activemq.conf}/a.properties</value><value>classpath:b.properties</value></list></property></bean>`

func TestEveryElementAndAttributeIsReportedByItsLine(t *testing.T) {
	convertXML(t, broker(`brokerName="a"
		persistent="false" deleteAllMessagesOnStartup="false"
		colour="blue"`, `
		<networkConnectors>
			<networkConnector uri="static:(tcp://user:hush@peer:1)" password="hush" userName="${peer.user}"/>
		</networkConnectors>
		<novelty/>
		<managementContext><managementContext/></managementContext>`)+`
		<camelContext/>`+broker(`brokerName="b"`, "")).
		says(`xml:1: carried: broker brokerName: as broker_name`, `xml:2: not carried: broker persistent: …always stored`,
			`xml:2: not needed: broker deleteAllMessagesOnStartup`, `xml:3: not carried: broker colour: it is not known`,
			`xml:4: not carried: networkConnectors (to line 6, with networkConnector): there are no networks`, `xml:5: …${peer.user} has no value`,
			`xml:7: not carried: novelty`, `xml:8: not needed: managementContext`, `xml:9: not carried: camelContext`, `xml:9: not carried: broker: only the first`).
		never("hush").has("broker_name: a")
}

func TestTheReportOffersBridges(t *testing.T) {
	convertXML(t, broker("", `<networkConnectors><networkConnector uri="static:(tcp://peer:1)"/></networkConnectors>
		<jmsBridgeConnectors><jmsQueueConnector/></jmsBridgeConnectors>
		<persistenceAdapter><jdbcPersistenceAdapter/></persistenceAdapter>`)).
		says("not carried: networkConnectors…Write bridges", "not carried: jmsBridgeConnectors…Write bridges", "not carried: jdbcPersistenceAdapter…a bridge fetch")
}

func TestWherePropertiesComeFrom(t *testing.T) {
	for value, want := range map[string]string{
		"${first}": "a", "${both}": "b", "${flag}": "flag", "${VARIABLE}": "variable", "${shadowed}": "file", "${none:usual}": "usual",
		"${none:${first}}": "a", "${${key}}": "a", "${indirect}-${long}": "b-onetwo", "#{systemProperties['flag']}": "flag",
		"${none}": "", "${circle}": "", "${bomb}": "", "#{1+1}": "",
	} {
		r := files{
			"activemq.xml": beans(configurer + broker(`brokerName="`+value+`"`, "")),
			"a.properties": "first=a\r\nboth : a\r\nflag=file\r\nshadowed file\r\n! comment \\\r\nkey=first\r\nlong=one\\\r\n   two\r\nbare",
			"b.properties": "both=b\nindirect=${both}\ncircle=${circle}\nbomb=" + strings.Repeat("${bomb}", 50),
		}.convert(t, "-Dflag=flag", "VARIABLE=variable", "shadowed=variable")
		if string(r.loaded.BrokerName) != want {
			t.Errorf("%s is %q, want %q", value, r.loaded.BrokerName, want)
		} else if want == "" {
			r.says("not carried: broker brokerName")
		}
	}
}

func TestTheDataGoesBesideActiveMQs(t *testing.T) {
	stock := broker(`dataDirectory="${activemq.data}"`, `<persistenceAdapter><kahaDB directory="${activemq.data}/kahadb"/></persistenceAdapter>`)
	r := convertXML(t, stock)
	here, _ := os.Getwd()
	r.has("data: " + here + "/data-actormq").says("broker migrate data " + here + "/data --config")
	convertXML(t, stock, "ACTIVEMQ_DATA=/srv/mq").has("data: /srv/mq-actormq")
	convertXML(t, stock, "-Dactivemq.base=/opt/mq").has("data: /opt/mq/data-actormq")
	if r := convertXML(t, broker(`dataDirectory="${data}"`, "")).says("${data} has no value; give it as -Ddata=VALUE"); r.loaded.Data != "./data" {
		t.Errorf("the data is in %s", r.loaded.Data)
	}
}

func TestTheReportNamesEveryFolderOfTheStore(t *testing.T) {
	store := func(adapter string) string {
		return broker(`dataDirectory="/d" schedulerDirectory="/jobs"`, "<persistenceAdapter>"+adapter+"</persistenceAdapter>")
	}
	convertXML(t, store(`<kahaDB directory="/nfs/k" indexDirectory="/fast">
		<locker><shared-file-locker/></locker></kahaDB>`)).has("data: /d-actormq").
		says("broker migrate data /nfs/k --index /fast --scheduler /jobs --config", "xml:2: not carried: locker")
	convertXML(t, store(`<mKahaDB directory="/d/m"><filteredPersistenceAdapters>
		<filteredKahaDB queue="a"><persistenceAdapter><kahaDB directory="/other"/></persistenceAdapter></filteredKahaDB>
		<filteredKahaDB><persistenceAdapter><kahaDB/></persistenceAdapter></filteredKahaDB></filteredPersistenceAdapters></mKahaDB>`)).
		says("broker migrate data /d /other --scheduler")
	convertXML(t, store(`<jdbcPersistenceAdapter dataSource="#db"/>`)).says("not carried: jdbcPersistenceAdapter…reads only KahaDB")
}

func TestAnyEncoding(t *testing.T) {
	for _, c := range []struct {
		label, name string
		encoding    encoding.Encoding
	}{
		{"UTF-8", "주문", unicode.UTF8BOM}, {"UTF-16", "주문", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)}, {"UTF-16", "주문", unicode.UTF8},
		{"ISO-8859-1", "café", charmap.ISO8859_1}, {"Shift_JIS", "注文", japanese.ShiftJIS},
	} {
		text, _ := c.encoding.NewEncoder().String(`<?xml version="1.0" encoding="` + c.label + `"?>` + "\r\n" +
			beans(broker("", "\r<destinations><queue physicalName='"+c.name+"'/></destinations>")))
		files{"activemq.xml": text}.convert(t).has("queue://" + c.name).says("xml:3: carried: queue")
	}
	convertXML(t, "<!-- caf\xe9 -->"+broker("", "<destinations><queue physicalName='caf\xe9'/></destinations>")).says("not carried: queue…not text in the file's encoding")
}

func TestImportsReferencesAndPlainBeans(t *testing.T) {
	files{
		"activemq.xml": beans(`<import resource="parts/more.xml"/><import resource="https://127.0.0.1:1/x.xml"/><import resource="gone.xml"/>
			<bean class="org.apache.activemq.xbean.XBeanBrokerService"><property name="brokerName" value="plain"/>
			<property name="plugins" ref="all"/><property name="destinationPolicy"><ref bean="policies"/></property>
			<property name="transportConnectorURIs"><list><value>stomp://localhost:1</value></list></property></bean>`),
		"parts/more.xml": beans(`<import resource="../activemq.xml"/>
			<list id="all"><ref bean="all"/><bean class="org.apache.activemq.plugin.StatisticsBrokerPlugin"/></list>
			<beans profile="test"><policyMap id="policies"/></beans>
			<beans profile="!test"><policyMap id="policies" defaultEntry="#usual"/></beans>
			<policyEntry id="usual"><queuePrefetch>5</queuePrefetch></policyEntry>`),
	}.convert(t).has("broker_name: plain", "statistics: true", "{queue: '>', prefetch: 5}").listensFor("stomp on 127.0.0.1:1").
		says("not carried: import…none is fetched", "not carried: import…gone.xml: no such file", "more.xml:3: not carried: beans…profile is not active")
}

func TestABlueprintIsReadAsSpringsBeansAre(t *testing.T) {
	files{"activemq.xml": `<blueprint>` + withPlugins(simpleLogins) + `</blueprint>`}.convert(t).admits("ann", "hush").listensFor("openwire on 0.0.0.0:61616")
}

func TestNoExternalEntityIsFollowed(t *testing.T) {
	const doctype = `<!DOCTYPE beans [<!ENTITY name "inner"> <!ENTITY outer SYSTEM "outer.txt"> <!ENTITY twice "&name;&name;">]>`
	convert := func(inside string) result {
		return files{"activemq.xml": doctype + beans(inside), "outer.txt": "hush"}.convert(t).never("hush")
	}
	convert(broker(`brokerName="&name;"`, "")).has("broker_name: inner")
	convert(broker(`brokerName="&twice;"`, "")).says("the entity &twice; is not expanded")
	convert(withPlugins("\n&outer;")).isClosed().says("xml:2: not carried: &outer;")
	convert(broker("", "&outer;")).isClosed()
	convert(broker("", `<xi:include href="outer.txt"/>`)).isClosed()
}

func TestFilesThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "is empty",
		"brokerName=a":                           "is not an XML document",
		"<beans>\n<broker>\n</beans>":            "activemq.xml:3: this is not valid XML",
		`<beans><user password="a&hush"/>`:       "activemq.xml:1: this is not valid XML",
		"<beans/>":                               "has no <broker>",
		"<beans><import resource='x'/></beans>":  "unless it is in the import on line 1",
		"<configuration><core/></configuration>": "Artemis",
		`<?xml version="1.0" encoding="x"?><a/>`: `the encoding "x" is not known`,
		strings.Repeat("<a>", 200):               "nested more than",
		"<\x00a\x00/\x00>\x00":                   "save it as UTF-8",
	} {
		_, err := Convert(files{"activemq.xml": text}.write(t), Options{Getenv: os.Getenv})
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%.40q: got %s, want %s", text, got, want)
		}
	}
}

// FuzzWhatIsConvertedLoads also demands that no line of the report holds what a terminal would act on.
func FuzzWhatIsConvertedLoads(f *testing.F) {
	for _, seed := range []string{withPlugins(simpleLogins + rights), routed, retried} {
		f.Add(beans(seed))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if conversion, err := Convert(files{"activemq.xml": text}.write(t), Options{Getenv: func(string) string { return "" }}); err == nil {
			if _, err := conversion.YAML(); err != nil {
				t.Fatal(err)
			} else if report := conversion.Report.String(); strings.ContainsAny(report, "\x1b\r") {
				t.Fatalf("%q", report)
			}
		}
	})
}
