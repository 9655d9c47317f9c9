import static javax.jms.DeliveryMode.NON_PERSISTENT;
import static javax.jms.DeliveryMode.PERSISTENT;
import static javax.jms.JMSContext.AUTO_ACKNOWLEDGE;
import static javax.jms.JMSContext.CLIENT_ACKNOWLEDGE;
import static javax.jms.JMSContext.SESSION_TRANSACTED;

import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.jms.Queue;

/** JMS 2's simplified API, as far as every client implements it. */
final class ContextChecks extends Kit {
    static ConnectionFactory factory;

    static JMSContext context(Check t, int mode) {
        return t.own(factory.createContext(null, null, mode));
    }

    static Message next(JMSConsumer c) {
        Message m = c.receive(WAIT_MS);
        that(m != null, "no message arrived" + caller());
        return m;
    }

    static Message expect(JMSConsumer c, String text) throws JMSException {
        Message m = next(c);
        same("text" + caller(), text, m.getBody(String.class));
        return m;
    }

    static void define(ConnectionFactory connections) {
        factory = connections;

        check("context-bodies", t -> {
            JMSContext c = context(t, AUTO_ACKNOWLEDGE);
            Queue q = t.queue("q");
            Map<String, Object> map = Map.of("table", WORDS, "scn", 1L << 40);
            c.createProducer().send(q, WORDS + EMOJI).send(q, noise(3000)).send(q, map).send(q, new ArrayList<>(List.of("a", 1)));
            JMSConsumer in = c.createConsumer(q);
            expect(in, WORDS + EMOJI);
            same("bytes", noise(3000), next(in).getBody(byte[].class));
            Message m = next(in);
            that(!m.isBodyAssignableTo(String.class), "a map should not pass for a text");
            same("map", map.keySet(), m.getBody(Map.class).keySet());
            same("map's values", List.of(WORDS, 1L << 40), List.of(as(MapMessage.class, m).getString("table"), as(MapMessage.class, m).getObject("scn")));
            same("object", List.of("a", 1), next(in).getBody(ArrayList.class));
        });

        check("context-producer-options", t -> {
            JMSContext c = context(t, AUTO_ACKNOWLEDGE);
            long before = System.currentTimeMillis();
            c.createProducer().setProperty("size", 6).send(t.queue("q"), "small");
            c.createProducer().setProperty("size", 7).setDeliveryMode(NON_PERSISTENT).setPriority(8).setTimeToLive(600_000)
                .setJMSCorrelationID("order-1").setJMSType("order").setJMSReplyTo(t.topic("replies")).send(t.queue("q"), "large");
            Message m = expect(c.createConsumer(t.queue("q"), "size > 6"), "large");
            same("headers", List.of(NON_PERSISTENT, 8, "order-1", "order", t.topic("replies").getTopicName()), List.of(
                m.getJMSDeliveryMode(), m.getJMSPriority(), m.getJMSCorrelationID(), m.getJMSType(), ((Topic) m.getJMSReplyTo()).getTopicName()));
            that(m.getJMSExpiration() >= before + 600_000, "it expires early, at " + m.getJMSExpiration());
        });

        check("context-without-ids-and-timestamps", t -> {
            JMSContext c = context(t, AUTO_ACKNOWLEDGE);
            MessageProducer p = t.own(factory.createConnection()).createSession().createProducer(t.queue("q"));
            p.setDisableMessageID(true);
            p.setDisableMessageTimestamp(true);
            for (String text : numbers(0, 3)) p.send(c.createTextMessage(text));
            JMSConsumer in = c.createConsumer(t.queue("q"));
            for (String text : numbers(0, 3)) expect(in, text);
        });

        check("context-acknowledge-and-recover", t -> {
            send(t.auto(), t.queue("q"), "a", "b");
            JMSContext c = context(t, CLIENT_ACKNOWLEDGE);
            JMSConsumer in = c.createConsumer(t.queue("q"));
            delivery(1, expect(in, "a"));
            c.recover();
            delivery(2, expect(in, "a"));
            c.acknowledge();
            c.close();
            t.holds(t.queue("q"), List.of("b"));
        });

        check("context-transaction", t -> {
            send(t.auto(), t.queue("in"), "a");
            JMSContext c = context(t, SESSION_TRANSACTED);
            JMSConsumer in = c.createConsumer(t.queue("in"));
            delivery(1, expect(in, "a"));
            c.createProducer().send(t.queue("out"), "undone");
            c.rollback();
            delivery(2, expect(in, "a"));
            c.createProducer().send(t.queue("out"), "done");
            c.commit();
            c.close();
            t.holds(t.queue("in"), List.of());
            t.holds(t.queue("out"), List.of("done"));
        });

        check("context-listener-waits-for-start", t -> {
            send(t.auto(), t.queue("q"), "a", "b");
            JMSContext c = context(t, AUTO_ACKNOWLEDGE);
            c.setAutoStart(false);
            JMSConsumer in = c.createConsumer(t.queue("q"));
            same("before the start", null, in.receive(QUIET_MS));
            List<Message> got = new CopyOnWriteArrayList<>();
            in.setMessageListener(got::add);
            c.start();
            eventually("both have come", () -> got.size() == 2);
            same("texts", List.of("a", "b"), List.of(text(got.get(0)), text(got.get(1))));
        });

        // This is how an application server feeds its message-driven beans.
        check("context-connection-consumer", t -> {
            Connection c = t.own(factory.createConnection());
            Session s = c.createSession(AUTO_ACKNOWLEDGE);
            BlockingQueue<Message> got = new LinkedBlockingQueue<>();
            s.setMessageListener(got::add);
            ExecutorService worker = Executors.newSingleThreadExecutor();
            t.own(worker::shutdown);
            ServerSession only = new ServerSession() {
                @Override public Session getSession() {
                    return s;
                }

                @Override public void start() {
                    worker.execute(s);
                }
            };
            c.createConnectionConsumer(t.queue("q"), null, () -> only, 5);
            c.start();
            send(t.auto(), t.queue("q"), PERSISTENT, numbers(0, 20));
            for (String text : numbers(0, 20)) same("text", text, text(got.poll(WAIT_MS, TimeUnit.MILLISECONDS)));
            worker.submit(() -> { }).get(); // the last acknowledgement has left
            c.close();
            t.holds(t.queue("q"), List.of());
        });

        check("context-durable-consumer", t -> {
            JMSContext first = context(t, AUTO_ACKNOWLEDGE);
            first.setClientID(t.name);
            first.createDurableConsumer(t.topic("t"), "audit", "kept", false);
            first.close();
            context(t, AUTO_ACKNOWLEDGE).createProducer().send(t.topic("t"), "passed over").setProperty("kept", true).send(t.topic("t"), "kept");
            JMSContext second = context(t, AUTO_ACKNOWLEDGE);
            second.setClientID(t.name);
            try (JMSConsumer in = second.createDurableConsumer(t.topic("t"), "audit", "kept", false)) {
                expect(in, "kept");
            }
            second.unsubscribe("audit");
            refused("a second unsubscribe", InvalidDestinationRuntimeException.class, () -> second.unsubscribe("audit"));
        });

        check("context-request-reply-and-browser", t -> {
            JMSContext asker = context(t, AUTO_ACKNOWLEDGE), server = context(t, AUTO_ACKNOWLEDGE);
            TemporaryQueue replies = asker.createTemporaryQueue();
            asker.createProducer().setJMSReplyTo(replies).send(t.queue("q"), "ping");
            same("browsed", List.of("ping"), browse(server.createBrowser(t.queue("q"))));
            Message request = expect(server.createConsumer(t.queue("q")), "ping");
            server.createProducer().setJMSCorrelationID(request.getJMSMessageID()).send(request.getJMSReplyTo(), "pong");
            expect(asker.createConsumer(replies, "JMSCorrelationID = '" + request.getJMSMessageID() + "'"), "pong");
        });

        beyondActiveMq("context-refusals", t -> {
            refused("a wrong password", JMSSecurityRuntimeException.class, () -> t.own(factory.createContext("plant:ann", "wrong")).start());
            JMSContext ann = t.own(factory.createContext("plant:ann", "correct horse"));
            refused("a send without the right", JMSSecurityRuntimeException.class, () -> ann.createProducer().send(t.queue("q"), "a"));
            context(t, AUTO_ACKNOWLEDGE).setClientID(t.name);
            refused("a client id in use", InvalidClientIDRuntimeException.class, () -> context(t, AUTO_ACKNOWLEDGE).setClientID(t.name));
        });
    }

    /** ActiveMQ 5 lacks this. */
    static void defineReceiveBody() {
        check("context-receive-body", t -> {
            JMSContext c = context(t, AUTO_ACKNOWLEDGE);
            c.createProducer().send(t.queue("q"), "text").send(t.queue("q"), noise(10)).send(t.queue("q"), "left");
            JMSConsumer in = c.createConsumer(t.queue("q"));
            refused("a text as bytes", MessageFormatRuntimeException.class, () -> in.receiveBody(byte[].class, WAIT_MS));
            same("text", "text", in.receiveBody(String.class, WAIT_MS));
            same("bytes", noise(10), in.receiveBody(byte[].class, WAIT_MS));
            c.close();
            t.holds(t.queue("q"), List.of("left"));
        });
    }
}
