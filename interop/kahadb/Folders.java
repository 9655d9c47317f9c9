import java.io.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import javax.jms.*;
import javax.jms.Message;
import javax.transaction.xa.*;
import org.apache.activemq.*;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.region.DestinationInterceptor;
import org.apache.activemq.broker.region.policy.*;
import org.apache.activemq.broker.region.virtual.*;
import org.apache.activemq.command.*;
import org.apache.activemq.store.kahadb.*;
import org.fusesource.mqtt.client.*;

/**
 * Has a real ActiveMQ write data folders, and lists what a broker delivers from them.
 *
 *   make DIR SCENARIO...       writes DIR/SCENARIO/data, and in delivered.txt what ActiveMQ itself delivers after a restart
 *   drain FILE OPENWIRE MQTT   writes the same list for the broker at these two addresses; more such triples may follow
 *
 * Every scenario has the backlog of fill(). They differ in how it is stored:
 *   plain       KahaDB, stopped in good order, with all its journal files
 *   collected   files collected, acknowledgements compacted, and then a crash
 *   multi       mKahaDB with a store for each destination, and MQTT on virtual topics
 *   legacy      OpenWire 6 and no checksums, as ActiveMQ wrote up to 5.11
 */
public class Folders {
    static final long YEAR = TimeUnit.DAYS.toMillis(365);
    static final String[] QUEUES = {"orders", "ranked", "kinds", "retried", "ActiveMQ.DLQ", "Consumer.A.VirtualTopic.events", "xa.in", "xa.out", "audit", "Team.A.alerts", "repeating", "again", "deleted", "pinned"};
    /** Name, topic, selector. */
    static final String[][] SUBSCRIPTIONS = {{"all", "prices", null}, {"even", "prices", "n % 2 = 0"}, {"late", "prices", null}, {"wide", "news.>", null}, {"xa", "xa.topic", null}, {"virtual", "VirtualTopic.events", null}, {"alerts", "alerts", null}};

    static String openwire, mqtt;
    static Session session;
    /** With virtual topics, ActiveMQ does not restore the session of a client whose id has a dot. */
    static boolean subscribesAgain;

    public static void main(String[] args) throws Exception {
        try {
            for (int i = 1; args[0].equals("drain") && i < args.length; i += 3) {
                openwire = "tcp://" + args[i + 1];
                mqtt = "tcp://" + args[i + 2];
                drain(Path.of(args[i]));
            }
            for (int i = 2; args[0].equals("make") && i < args.length; i++) make(Path.of(args[1], args[i]), args[i]);
        } catch (Throwable e) {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        Runtime.getRuntime().halt(0);
    }

    static void make(Path dir, String scenario) throws Exception {
        Path live = Files.createDirectories(dir).resolve("live");
        BrokerService broker = start(live, scenario);
        if (scenario.equals("collected")) collect(broker);
        fill(broker);
        if (scenario.equals("collected")) copy(live, dir.resolve("data")); // as SIGKILL would leave it
        stop(broker);
        if (!scenario.equals("collected")) copy(live, dir.resolve("data"));

        // After a crash ActiveMQ replays some records twice, and so loses one message and misdirects two. The list is of a clean stop.
        broker = start(live, scenario);
        subscribesAgain = scenario.equals("multi");
        drain(dir.resolve("delivered.txt"));
        stop(broker);
    }

    static void copy(Path from, Path to) throws IOException {
        try (Stream<Path> paths = Files.walk(from)) {
            for (Path path : paths.toList()) Files.copy(path, to.resolve(from.relativize(path).toString()));
        }
    }

    static KahaDBPersistenceAdapter kahaDB(String scenario) {
        KahaDBPersistenceAdapter store = new KahaDBPersistenceAdapter();
        store.setJournalMaxFileLength(32 << 10);
        store.setCleanupOnStop(false);
        store.setCleanupInterval(YEAR);
        store.setCheckpointInterval(YEAR);
        store.setConcurrentStoreAndDispatchQueues(false);
        store.setCompactAcksAfterNoGC(1);
        store.setCompactAcksIgnoresStoreGrowth(true);
        store.setChecksumJournalFiles(!scenario.equals("legacy"));
        return store;
    }

    static BrokerService start(Path data, String scenario) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setDataDirectoryFile(data.toFile());
        broker.setUseJmx(false);
        broker.setUseShutdownHook(false);
        broker.setSchedulerSupport(true);
        broker.setPopulateJMSXUserID(true);
        if (scenario.equals("multi")) {
            FilteredKahaDBPersistenceAdapter each = new FilteredKahaDBPersistenceAdapter();
            each.setPerDestination(true);
            each.setPersistenceAdapter(kahaDB(scenario));
            MultiKahaDBPersistenceAdapter multi = new MultiKahaDBPersistenceAdapter();
            multi.setDirectory(data.resolve("kahadb").toFile());
            multi.setJournalMaxFileLength(32 << 10);
            multi.setFilteredPersistenceAdapters(List.of(each));
            broker.setPersistenceAdapter(multi);
            broker.setAdvisorySupport(false);
        } else {
            KahaDBPersistenceAdapter store = kahaDB(scenario);
            store.setDirectory(data.resolve("kahadb").toFile());
            broker.setPersistenceAdapter(store);
        }
        if (scenario.equals("legacy")) broker.setStoreOpenWireVersion(6);
        ((AbstractKahaDBStore) broker.getJobSchedulerStore()).setJournalMaxFileLength(32 << 10);

        PolicyEntry ranked = new PolicyEntry(), retried = new PolicyEntry();
        ranked.setQueue("ranked");
        ranked.setPrioritizedMessages(true);
        retried.setQueue("retried");
        retried.setPersistJMSRedelivered(true);
        PolicyMap policies = new PolicyMap();
        policies.setPolicyEntries(List.of(ranked, retried));
        broker.setDestinationPolicy(policies);

        VirtualTopic usual = new VirtualTopic(), named = new VirtualTopic();
        usual.setName("VirtualTopic.>");
        named.setName("alerts");
        named.setPrefix("Team.*.");
        CompositeQueue audited = new CompositeQueue();
        audited.setName("xa.out");
        audited.setForwardOnly(false);
        audited.setForwardTo(List.of(queue("audit")));
        VirtualDestinationInterceptor routes = new VirtualDestinationInterceptor();
        routes.setVirtualDestinations(new VirtualDestination[] {usual, named, audited});
        broker.setDestinationInterceptors(new DestinationInterceptor[] {routes});

        var tcp = broker.addConnector("tcp://127.0.0.1:0");
        var devices = broker.addConnector("mqtt://127.0.0.1:0" + (scenario.equals("multi") ? "?transport.subscriptionStrategy=mqtt-virtual-topic-subscriptions" : ""));
        broker.start();
        openwire = "tcp://127.0.0.1:" + tcp.getConnectUri().getPort();
        mqtt = "tcp://127.0.0.1:" + devices.getConnectUri().getPort();
        return broker;
    }

    static void stop(BrokerService broker) throws Exception {
        broker.stop();
        broker.waitUntilStopped();
    }

    static ActiveMQConnection connect(String options) throws JMSException {
        ActiveMQConnection connection = (ActiveMQConnection) new ActiveMQConnectionFactory(openwire + "?jms.sendAcksAsync=false&jms.watchTopicAdvisories=false" + options).createConnection("ann", "secret");
        connection.start();
        return connection;
    }

    static Destination queue(String name) { return new ActiveMQQueue(name); }

    static javax.jms.Topic topic(String name) { return new ActiveMQTopic(name); }

    static Message text(String body, int n) throws JMSException {
        Message m = session.createTextMessage(body);
        m.setIntProperty("n", n);
        return m;
    }

    static void send(Session in, Destination to, Message m, int priority, long ttl) throws JMSException {
        MessageProducer producer = in.createProducer(to);
        producer.send(m, DeliveryMode.PERSISTENT, priority, ttl);
        producer.close();
    }

    static void send(Session in, Destination to, String name, int count) throws JMSException {
        for (int n = 1; n <= count; n++) send(in, to, text(name + "-" + n, n), 4, 0);
    }

    static Message take(MessageConsumer consumer) throws JMSException {
        return Objects.requireNonNull(consumer.receive(20_000), "no message came");
    }

    static void consume(MessageConsumer consumer, int count) throws JMSException {
        for (int i = 0; i < count; i++) take(consumer).acknowledge();
        consumer.close();
    }

    /** Moves the journal on by a few files that hold nothing lasting. */
    static void churn() throws JMSException {
        for (int i = 0; i < 8; i++) send(session, queue("churn"), text("x".repeat(12_000), i), 4, 0);
        consume(session.createConsumer(queue("churn")), 8);
    }

    /** Leaves a first file that is kept for one message, while the records that end its other contents are collected or compacted. */
    static void collect(BrokerService broker) throws Exception {
        Connection connection = connect("&jms.clientID=app");
        try (AutoCloseable closing = connection::close) {
            session = connection.createSession(false, ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE);
            send(session, queue("pinned"), "pinned", 4);
            send(session, queue("deleted"), "deleted", 2);
            session.createDurableSubscriber(topic("former"), "former").close();
            send(session, topic("former"), "former", 2);
            send(session, queue("again"), "again", 1);
            churn();
            broker.removeDestination(new ActiveMQQueue("deleted"));
            session.unsubscribe("former");
            churn();
            consume(session.createConsumer(queue("pinned")), 2);
            var again = (org.apache.activemq.broker.region.Queue) broker.getDestination(new ActiveMQQueue("again"));
            again.moveMatchingMessagesTo(broker.getAdminConnectionContext(), "", new ActiveMQQueue("aside"));
            churn();
            // The message comes back under its id, before its first acknowledgement is written anew at the journal's end.
            var aside = (org.apache.activemq.broker.region.Queue) broker.getDestination(new ActiveMQQueue("aside"));
            aside.moveMatchingMessagesTo(broker.getAdminConnectionContext(), "", new ActiveMQQueue("again"));
            churn();
            for (int round = 0; round < 6; round++) {
                broker.getPersistenceAdapter().checkpoint(true);
                Thread.sleep(100); // compaction has a thread of its own, and gives no sign
            }
        }
    }

    static Xid xid(String name) {
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(7);
        xid.setGlobalTransactionId(name.getBytes());
        xid.setBranchQualifier(new byte[] {0, (byte) 0xff});
        return xid;
    }

    static void fill(BrokerService broker) throws Exception {
        Connection connection = connect("&jms.clientID=app&jms.redeliveryPolicy.maximumRedeliveries=0"), compressing = connect("&jms.useCompression=true");
        try (AutoCloseable closing = connection::close; AutoCloseable also = compressing::close) {
            session = connection.createSession(false, ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE);
            for (String name : List.of("empty", "Consumer.A.VirtualTopic.events", "Team.A.alerts")) session.createConsumer(queue(name)).close();
            for (String[] s : SUBSCRIPTIONS) if (!s[0].equals("late")) session.createDurableSubscriber(topic(s[1]), s[0], s[2], false).close();
            session.createDurableSubscriber(topic("prices"), "gone").close();
            session.createDurableSubscriber(topic("quiet"), "others", null, true).close();

            send(session, queue("orders"), "order", 20);
            MessageConsumer orders = session.createConsumer(queue("orders"));
            for (int n = 1; n <= 10; n++) {
                Message m = take(orders);
                if (n != 4) m.acknowledge();
            }
            orders.close();
            Session first = connection.createSession(true, 0), second = connection.createSession(true, 0);
            send(first, queue("orders"), "committed-last", 2);
            send(first, queue("kinds"), "committed-elsewhere", 1);
            send(second, queue("orders"), "rolled-back", 2);
            second.rollback();
            send(second, queue("orders"), "committed-first", 2);
            second.commit();
            first.commit();
            send(first, queue("orders"), "uncommitted", 2);

            for (int priority : new int[] {1, 9, 4, 9, 0, 7}) send(session, queue("ranked"), text("ranked-" + priority, priority), priority, 0);
            for (int priority : new int[] {1, 9}) send(session, queue("orders"), text("unranked-" + priority, priority), priority, 0);
            sendKinds(compressing.createSession(false, Session.AUTO_ACKNOWLEDGE));

            send(session, queue("retried"), "retried", 2);
            Connection single = connect("&jms.prefetchPolicy.all=0");
            take(single.createSession(false, Session.CLIENT_ACKNOWLEDGE).createConsumer(queue("retried")));
            single.close();
            send(session, queue("failing"), "failed", 1);
            MessageConsumer failing = second.createConsumer(queue("failing"));
            take(failing);
            second.rollback();
            failing.close();

            send(session, topic("prices"), "early-price", 6);
            session.createDurableSubscriber(topic("prices"), "late").close();
            send(session, topic("prices"), "price", 4);
            consume(session.createDurableSubscriber(topic("prices"), "all"), 3);
            session.unsubscribe("gone");
            send(session, topic("news.sport"), "sport", 2);
            send(session, topic("VirtualTopic.events"), "event", 2);

            schedule("later", "AMQ_SCHEDULED_DELAY", 50 * YEAR);
            schedule("yearly", "AMQ_SCHEDULED_CRON", "0 3 1 1 *");
            schedule("repeating", "AMQ_SCHEDULED_DELAY", 1L, "AMQ_SCHEDULED_PERIOD", 40 * YEAR, "AMQ_SCHEDULED_REPEAT", 3);
            schedule("fired", "AMQ_SCHEDULED_DELAY", 1L);
            consume(session.createConsumer(queue("fired")), 1);
            schedule("cancelled", "AMQ_SCHEDULED_DELAY", 90 * YEAR);
            broker.getJobSchedulerStore().getJobScheduler("JMS").removeAllJobs(System.currentTimeMillis() + 80 * YEAR, Long.MAX_VALUE);

            prepare();
            if (broker.getPersistenceAdapter() instanceof KahaDBPersistenceAdapter store) store.checkpoint(false);
            devices();
            send(session, queue("orders"), "last", 1);
            consume(session.createConsumer(queue("orders"), "n = 11"), 1);
        }
    }

    static void sendKinds(Session compressing) throws JMSException {
        Message full = text("naïve \u20ac \ud83d\ude00", 0);
        full.setJMSCorrelationID("request-7");
        full.setJMSReplyTo(queue("replies"));
        full.setJMSType("invoice");
        full.setStringProperty("JMSXGroupID", "group-1");
        full.setIntProperty("JMSXGroupSeq", 3);
        full.setBooleanProperty("flag", true);
        full.setDoubleProperty("ratio", 0.5);
        full.setLongProperty("big", 1L << 40);
        send(session, queue("kinds"), full, 6, 60 * YEAR);
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(new byte[] {0, 1, (byte) 0xff});
        MapMessage map = session.createMapMessage();
        map.setInt("count", 3);
        StreamMessage stream = session.createStreamMessage();
        stream.writeString("item");
        for (Message m : List.of(bytes, map, stream, session.createObjectMessage("object"), session.createMessage(), text("large ".repeat(50_000), 0))) send(session, queue("kinds"), m, 4, 0);
        send(compressing, queue("kinds"), compressing.createTextMessage("compressed"), 4, 0);
    }

    static void schedule(String name, Object... properties) throws JMSException {
        Message m = text(name, 0);
        for (int i = 0; i < properties.length; i += 2) m.setObjectProperty((String) properties[i], properties[i + 1]);
        send(session, queue(name), m, 4, 0);
    }

    /** Leaves the branches "commit" and "rollback" prepared, and ends two others. Each moves a message on. */
    static void prepare() throws Exception {
        send(session, queue("xa.in"), "in", 5);
        send(session, topic("xa.topic"), "topic-in", 5);
        XAConnection connection = new ActiveMQXAConnectionFactory(openwire + "?jms.clientID=xa&jms.watchTopicAdvisories=false").createXAConnection();
        connection.start();
        XASession xa = connection.createXASession();
        XAResource resource = xa.getXAResource();
        MessageConsumer in = xa.createConsumer(queue("xa.in")), own = xa.createDurableSubscriber(topic("xa.own"), "own");
        send(session, topic("xa.own"), "own", 5);
        for (String name : List.of("committed", "commit", "rollback", "rolled-back")) {
            resource.start(xid(name), XAResource.TMNOFLAGS);
            if (!name.equals("rolled-back")) {
                take(in);
                take(own);
            }
            for (Destination to : List.of(queue("xa.out"), topic("xa.topic"), topic("VirtualTopic.events"), topic("alerts"))) send(xa, to, name, 1);
            resource.end(xid(name), XAResource.TMSUCCESS);
            resource.prepare(xid(name));
            if (name.equals("committed")) resource.commit(xid(name), false);
            if (name.equals("rolled-back")) resource.rollback(xid(name));
        }
        connection.close();
    }

    static BlockingConnection device(String id, boolean clean) throws Exception {
        MQTT client = new MQTT();
        client.setHost(mqtt);
        client.setVersion("3.1.1");
        client.setClientId(id);
        client.setCleanSession(clean);
        BlockingConnection connection = client.blockingConnection();
        connection.connect();
        return connection;
    }

    static void subscribeMeter(BlockingConnection meter) throws Exception {
        meter.subscribe(new org.fusesource.mqtt.client.Topic[] {new org.fusesource.mqtt.client.Topic("cmd/+/set", QoS.AT_LEAST_ONCE), new org.fusesource.mqtt.client.Topic("firmware/v1.2", QoS.EXACTLY_ONCE)});
    }

    static void devices() throws Exception {
        BlockingConnection meter = device("meter.7", false), idle = device("idle", false), sender = device("sender", true);
        subscribeMeter(meter);
        idle.subscribe(new org.fusesource.mqtt.client.Topic[] {new org.fusesource.mqtt.client.Topic("idle/#", QoS.AT_LEAST_ONCE)});
        meter.disconnect();
        idle.disconnect();
        Thread.sleep(200); // MQTT does not answer a DISCONNECT
        sender.publish("cmd/valve/set", "open".getBytes(), QoS.AT_LEAST_ONCE, false);
        sender.publish("cmd/valve/set", "close".getBytes(), QoS.EXACTLY_ONCE, false);
        sender.publish("firmware/v1.2", "image".getBytes(), QoS.EXACTLY_ONCE, false);
        for (String state : List.of("old", "new")) sender.publish("idle/state", state.getBytes(), QoS.AT_LEAST_ONCE, true);
        for (String state : List.of("set", "")) sender.publish("idle/cleared", state.getBytes(), QoS.AT_LEAST_ONCE, true);
        sender.disconnect();
    }

    static void drain(Path file) throws Exception {
        Connection app = connect("&jms.clientID=app"), xa = connect("&jms.clientID=xa");
        try (PrintStream out = new PrintStream(file.toFile(), "UTF-8"); AutoCloseable closing = app::close; AutoCloseable also = xa::close) {
            session = app.createSession(false, Session.AUTO_ACKNOWLEDGE);
            Session own = xa.createSession(false, Session.AUTO_ACKNOWLEDGE);
            drainJMS(out, own);

            BlockingConnection meter = device("meter.7", false);
            if (subscribesAgain) subscribeMeter(meter);
            List<String> lines = new ArrayList<>();
            for (org.fusesource.mqtt.client.Message m; (m = meter.receive(lines.size() < 3 ? 20_000 : 300, TimeUnit.MILLISECONDS)) != null; m.ack()) {
                lines.add("session://meter.7\t" + m.getTopic() + "\t" + new String(m.getPayload()));
            }
            lines.sort(Comparator.comparing(line -> line.split("\t")[1])); // only each topic has an order
            lines.forEach(out::println);
            meter.disconnect();

            XAConnection connection = new ActiveMQXAConnectionFactory(openwire).createXAConnection();
            XAResource resource = connection.createXASession().getXAResource();
            Stream.of(resource.recover(XAResource.TMSTARTRSCAN)).map(xid -> new String(xid.getGlobalTransactionId())).sorted().forEach(name -> out.println("prepared\t" + name));
            resource.commit(xid("commit"), false);
            resource.rollback(xid("rollback"));
            connection.close();
            drainJMS(out, own);
        }
    }

    static void drainJMS(PrintStream out, Session own) throws Exception {
        for (String name : QUEUES) list(out, "queue://" + name, session.createConsumer(queue(name)), queue(name));
        for (String[] s : SUBSCRIPTIONS) list(out, "subscription://app:" + s[0], session.createDurableSubscriber(topic(s[1]), s[0], s[2], false), topic(s[1].replace(">", "sport")));
        list(out, "subscription://xa:own", own.createDurableSubscriber(topic("xa.own"), "own"), topic("xa.own"));
    }

    /** Prints what a consumer gets before a last message that is sent now. */
    static void list(PrintStream out, String address, MessageConsumer consumer, Destination to) throws Exception {
        Message end = text("end", 0);
        end.setBooleanProperty("last", true);
        send(session, to, end, 0, 0);
        for (Message m; !(m = take(consumer)).getJMSMessageID().equals(end.getJMSMessageID()); ) {
            if (m.propertyExists("last")) continue;
            Map<String, Object> properties = new TreeMap<>(((ActiveMQMessage) m).getProperties());
            properties.replaceAll((name, value) -> value.toString().lines().findFirst().orElse(""));
            out.println(String.join("\t", address, m.getJMSMessageID(), "" + m.getJMSTimestamp(), "" + m.getJMSPriority(), "" + m.getJMSExpiration(),
                "" + m.getIntProperty("JMSXDeliveryCount"), body(m), "" + m.getJMSDestination(), m.getJMSCorrelationID(), "" + m.getJMSReplyTo(), m.getJMSType(),
                m.getStringProperty("JMSXGroupID"), "" + m.getIntProperty("JMSXGroupSeq"), m.getStringProperty("JMSXUserID"), "" + properties));
        }
        consumer.close();
    }

    static String body(Message m) throws JMSException {
        if (m instanceof TextMessage text) return text.getText().length() > 100 ? "text of " + text.getText().length() : text.getText();
        if (m instanceof MapMessage map) return "map " + map.getInt("count");
        if (m instanceof StreamMessage stream) return "stream " + stream.readString();
        if (m instanceof ObjectMessage object) return "object " + object.getObject();
        if (m instanceof BytesMessage bytes) return "bytes " + bytes.getBodyLength() + " " + bytes.readUnsignedShort();
        return "none";
    }
}
