import static javax.jms.DeliveryMode.PERSISTENT;
import static javax.jms.Session.AUTO_ACKNOWLEDGE;
import static org.apache.activemq.ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE;

import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.ConsumerId;
import org.apache.activemq.command.ConsumerInfo;
import org.apache.activemq.command.SessionId;
import org.apache.activemq.command.SessionInfo;

/** Selectors, composite and virtual destinations, and scheduling. */
final class RoutingChecks extends Kit {
    static void define() {
        check("selector-language", t -> {
            Map<String, String> matches = new LinkedHashMap<>();
            matches.put("region = 'eu' AND amount > 100", "b");
            matches.put("region <> 'eu' OR urgent", "a c");
            matches.put("amount BETWEEN 50 AND 150.5", "a b");
            matches.put("region IN ('us', 'apac')", "c");
            matches.put("region NOT IN ('us')", "a b");
            matches.put("sku LIKE 'A_-%'", "a b");
            matches.put("sku LIKE '%!_%' ESCAPE '!'", "c");
            matches.put("region IS NULL", "d");
            matches.put("NOT (amount < 100)", "b c");
            matches.put("amount * 2 - 1 = 99 or amount / 4 = 250", "a c");
            matches.put("sku = 'it''s'", "d");
            matches.put("JMSPriority > 6 AND JMSDeliveryMode = 'PERSISTENT'", "d");
            matches.put("JMSType = 'type-b' OR JMSCorrelationID = 'id-c'", "b c");
            Session s = t.auto();
            Map<String, MessageConsumer> consumers = new LinkedHashMap<>();
            for (String selector : matches.keySet()) {
                consumers.put(selector, s.createConsumer(t.topic("t"), "last = TRUE OR (" + selector + ")"));
            }
            MessageProducer p = s.createProducer(t.topic("t"));
            for (TextMessage m : List.of(message(s, "a", "region", "eu", "amount", 50, "sku", "A1-x", "urgent", true),
                    message(s, "b", "region", "eu", "amount", 150.5, "sku", "A2-", "urgent", false),
                    message(s, "c", "region", "us", "amount", 1000L, "sku", "a1_y"),
                    message(s, "d", "sku", "it's"), message(s, END, "last", true))) {
                m.setJMSType("type-" + m.getText());
                m.setJMSCorrelationID("id-" + m.getText());
                p.send(m, PERSISTENT, m.getText().equals("d") ? 9 : 4, 0);
            }
            for (String selector : matches.keySet()) {
                same(selector, matches.get(selector), String.join(" ", untilEnd(consumers.get(selector))));
            }
            // On a queue, what a selector passes over stays for other consumers.
            for (int i = 0; i < 6; i++) send(s, t.queue("q"), message(s, "" + i, "n", i));
            expect(s.createConsumer(t.queue("q"), "n >= 4"), "4", "5");
            t.holds(t.queue("q"), numbers(0, 4));
        });

        // createConsumer parses selectors in the client, so the subscription is sent as a bare command.
        check("selector-invalid-refused", t -> {
            ActiveMQConnection c = t.connect();
            SessionId id = new SessionId(c.getConnectionInfo().getConnectionId(), 1000);
            c.syncSendPacket(new SessionInfo(id));
            long n = 0;
            for (String selector : List.of("a = ", "(a = 1", "a = 'open", "a LIKE 5", "a BETWEEN 1")) {
                ConsumerInfo info = new ConsumerInfo(new ConsumerId(id, ++n));
                info.setDestination((ActiveMQQueue) t.queue("q"));
                info.setPrefetchSize(10);
                info.setSelector(selector);
                refused("the selector " + selector, InvalidSelectorException.class, () -> c.syncSendPacket(info));
            }
            send(session(c, AUTO_ACKNOWLEDGE), t.queue("q"), "the connection still works");
            t.holds(t.queue("q"), List.of("the connection still works"));
        });

        check("composite-destinations", t -> {
            Session s = t.auto();
            MessageConsumer audit = s.createConsumer(t.topic("audit"));
            send(s, t.queue("a," + t.name + ".b,topic://" + t.name + ".audit"), "to all three");
            expect(audit, "to all three");
            t.holds(t.queue("a"), List.of("to all three"));
            t.holds(t.queue("b"), List.of("to all three"));
            MessageConsumer both = s.createConsumer(t.queue("c," + t.name + ".d"));
            for (String name : List.of("d", "c")) {
                send(s, t.queue(name), name);
                same("JMSDestination", t.queue(name), expect(both, name).getJMSDestination());
            }
        });

        check("virtual-topics", t -> {
            Topic topic = new ActiveMQTopic("VirtualTopic." + t.name);
            Queue billing = new ActiveMQQueue("Consumer.billing.VirtualTopic." + t.name);
            Queue mail = new ActiveMQQueue("Consumer.mail.VirtualTopic." + t.name);
            List<String> a = listen(t.auto().createConsumer(billing)), b = listen(t.auto().createConsumer(billing));
            Session s = t.auto();
            s.createConsumer(mail).close();
            MessageConsumer plain = s.createConsumer(topic);
            send(s, topic, PERSISTENT, numbers(0, 20));
            expect(plain, numbers(0, 20));
            eventually("billing has 20 messages", () -> a.size() + b.size() >= 20);
            t.holds(mail, numbers(0, 20));
            same("what the billing consumers shared", numbers(0, 20), sorted(a, b));
        });

        check("scheduled-delivery", t -> {
            Session s = t.auto();
            MessageConsumer c = t.auto().createConsumer(t.queue("q"));
            long start = now();
            send(s, t.queue("q"), message(s, "later", "AMQ_SCHEDULED_DELAY", 3000L, "n", 7));
            send(s, t.queue("q"), "now");
            Message m = expect(c, "now", "later");
            that(now() - start >= 2000, "a delay of 3000 ms ended after " + (now() - start) + " ms");
            same("property", 7, m.getObjectProperty("n"));
            nothing("it was scheduled once", c);
        });

        // Each copy needs an id of its own: a failover client hides an id that it has seen.
        check("scheduled-repeat", t -> {
            Session s = session(t.failover(TCP), AUTO_ACKNOWLEDGE);
            MessageConsumer c = s.createConsumer(t.queue("q"));
            send(s, t.queue("q"), message(s, "tick", "AMQ_SCHEDULED_DELAY", 500L, "AMQ_SCHEDULED_PERIOD", 500L, "AMQ_SCHEDULED_REPEAT", 2));
            Set<String> ids = new HashSet<>();
            for (Message m : expect(c, List.of("tick", "tick", "tick"))) ids.add(m.getJMSMessageID());
            same("distinct ids", 3, ids.size());
            same("a fourth copy", null, c.receive(1500));
        });

        check("scheduled-cron", t -> {
            Session s = t.auto();
            MessageConsumer c = s.createConsumer(t.queue("q"));
            long sent = System.currentTimeMillis();
            send(s, t.queue("q"), message(s, "minute", "AMQ_SCHEDULED_CRON", "* * * * *"));
            t.deadline += 60_000;
            same("text", "minute", text(c.receive(60_000 + WAIT_MS)));
            that(System.currentTimeMillis() / 60_000 > sent / 60_000, "it came before the next full minute");
        });

        check("selector-on-headers", t -> {
            Session s = t.auto();
            Message wanted = message(s, "wanted", "JMSXGroupID", "g");
            send(s, t.queue("q"), message(s, "other"), wanted);
            expect(s.createConsumer(t.queue("q"), "JMSMessageID = '" + wanted.getJMSMessageID() + "' AND JMSXGroupID = 'g'"
                + " AND JMSTimestamp = " + wanted.getJMSTimestamp() + " AND JMSXDeliveryCount = 1"), "wanted");
        });

        // The copies share the sender's id, and one consumer may hold both.
        beyondActiveMq("composite-copies-at-one-consumer", t -> {
            Queue both = t.queue("a," + t.name + ".b");
            send(t.auto(), both, "twice");
            Connection c = t.connect();
            Message second = expect(session(c, INDIVIDUAL_ACKNOWLEDGE).createConsumer(both), "twice", "twice");
            second.acknowledge();
            c.close();
            t.holds((Queue) second.getJMSDestination(), List.of());
            t.holds(both, List.of("twice"));
        });
    }
}
