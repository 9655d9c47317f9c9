import static javax.jms.DeliveryMode.NON_PERSISTENT;
import static javax.jms.DeliveryMode.PERSISTENT;
import static javax.jms.Session.AUTO_ACKNOWLEDGE;
import static javax.jms.Session.CLIENT_ACKNOWLEDGE;
import static javax.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static javax.jms.Session.SESSION_TRANSACTED;
import static org.apache.activemq.ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE;

import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.command.ActiveMQQueue;

/** Acknowledgement modes, local transactions and redelivery. */
final class AckChecks extends Kit {
    static void define() {
        check("ack-range-in-priority-order-is-refused", t -> {
            Session out = t.auto();
            MessageProducer p = out.createProducer(t.queue("q"));
            for (int priority : new int[] {9, 0, 9}) p.send(message(out, "" + priority), DeliveryMode.PERSISTENT, priority, 0);
            Connection c = t.connect("jms.messagePrioritySupported=true", "jms.sendAcksAsync=false");
            MessageConsumer consumer = session(c, Session.CLIENT_ACKNOWLEDGE).createConsumer(t.queue("q"));
            eventually("all are prefetched", () -> ((org.apache.activemq.ActiveMQMessageConsumer) consumer).getMessageSize() == 3);
            refused("a range around an unseen message", JMSException.class, expect(consumer, "9", "9")::acknowledge);
            c.close();
            t.holds(t.queue("q"), List.of("9", "0", "9"));
        });

        check("ack-auto", t -> {
            send(t.auto(), t.queue("q"), PERSISTENT, numbers(0, 10));
            Connection c = t.connect();
            expect(session(c, AUTO_ACKNOWLEDGE).createConsumer(t.queue("q")), numbers(0, 4));
            c.close();
            // A listener that throws has not consumed the message.
            c = t.connect(NO_DELAY);
            List<String> got = new CopyOnWriteArrayList<>();
            session(c, AUTO_ACKNOWLEDGE).createConsumer(t.queue("q")).setMessageListener(m -> {
                try {
                    got.add(text(m));
                } catch (JMSException e) {
                    got.add(e.toString());
                }
                if (got.size() == 6) throw new RuntimeException("first try");
            });
            eventually("the listener has been called 7 times", () -> got.size() >= 7);
            c.close();
            same("listener calls", List.of("4", "5", "6", "7", "8", "9", "9"), got);
            t.holds(t.queue("q"), List.of());
        });

        // Both modes acknowledge in ranges; the prefetch is small so that delivery depends on those ranges.
        check("ack-dups-ok-and-optimized", t -> {
            Session out = t.auto();
            for (boolean optimized : new boolean[] {false, true}) {
                Connection c = t.connect("jms.prefetchPolicy.all=10", "jms.optimizeAcknowledge=" + optimized);
                Session s = session(c, optimized ? AUTO_ACKNOWLEDGE : DUPS_OK_ACKNOWLEDGE);
                Queue q = t.queue("q" + optimized);
                MessageConsumer fromQueue = s.createConsumer(q), fromTopic = s.createConsumer(t.topic("t"));
                send(out, q, PERSISTENT, numbers(0, 53));
                send(out, t.topic("t"), NON_PERSISTENT, numbers(0, 53));
                expect(fromQueue, numbers(0, 53));
                expect(fromTopic, numbers(0, 53));
                c.close();
                t.holds(q, List.of());
            }
        });

        check("ack-client", t -> {
            Queue q = t.queue("q");
            send(t.auto(), q, PERSISTENT, numbers(0, 30));
            // More is received without an acknowledgement than the prefetch allows for.
            Connection c = t.connect("jms.prefetchPolicy.all=4");
            MessageConsumer consumer = session(c, CLIENT_ACKNOWLEDGE).createConsumer(q);
            expect(consumer, numbers(0, 20)).get(3).acknowledge();
            expect(consumer, numbers(20, 23));
            c.close();
            consumer = t.auto().createConsumer(q);
            for (Message m : expect(consumer, numbers(20, 23))) delivery(2, m);
            for (Message m : expect(consumer, numbers(23, 30))) delivery(1, m);
        });

        check("ack-individual", t -> {
            send(t.auto(), t.queue("q"), PERSISTENT, numbers(0, 6));
            Connection c = t.connect();
            List<Message> got = expect(session(c, INDIVIDUAL_ACKNOWLEDGE).createConsumer(t.queue("q")), numbers(0, 6));
            for (int i : new int[] {4, 1, 2}) got.get(i).acknowledge();
            c.close();
            t.holds(t.queue("q"), List.of("0", "3", "5"));
        });

        check("ack-recover", t -> {
            send(t.auto(), t.queue("q"), PERSISTENT, numbers(0, 4));
            Connection c = t.connect(NO_DELAY);
            Session s = session(c, CLIENT_ACKNOWLEDGE);
            MessageConsumer consumer = s.createConsumer(t.queue("q"));
            expect(consumer, "0").acknowledge();
            Message last = expect(consumer, "1", "2");
            for (int count = 2; count <= 3; count++) {
                s.recover();
                delivery(count, last = expect(consumer, "1", "2"));
            }
            last.acknowledge();
            c.close();
            t.holds(t.queue("q"), List.of("3"));
        });

        check("transaction-commit-and-rollback", t -> {
            Session tx = session(t.connect(), SESSION_TRANSACTED), s = t.auto();
            MessageConsumer fromQueue = s.createConsumer(t.queue("q")), fromTopic = s.createConsumer(t.topic("t"));
            send(tx, t.queue("q"), "discarded");
            send(tx, t.topic("t"), "discarded");
            tx.rollback();
            send(tx, t.queue("q"), PERSISTENT, numbers(0, 5));
            send(tx, t.topic("t"), NON_PERSISTENT, numbers(0, 5));
            nothing("nothing is committed yet", fromQueue);
            nothing("nothing is committed yet", fromTopic);
            tx.commit();
            expect(fromQueue, numbers(0, 5));
            expect(fromTopic, numbers(0, 5));
        });

        check("transaction-consume-and-produce", t -> {
            Queue in = t.queue("in"), out = t.queue("out");
            send(t.auto(), in, PERSISTENT, numbers(0, 5));
            Connection c = t.connect(NO_DELAY);
            Session tx = session(c, SESSION_TRANSACTED);
            MessageConsumer consumer = tx.createConsumer(in);
            expect(consumer, "0", "1");
            send(tx, out, "first try");
            tx.rollback();
            delivery(2, expect(consumer, "0", "1"));
            send(tx, out, "second try");
            tx.commit();
            expect(consumer, "2");
            send(tx, out, "abandoned");
            c.close();
            t.holds(out, List.of("second try"));
            t.holds(in, numbers(2, 5));
        });

        check("redelivery-then-dead-letter", t -> {
            Session s = t.auto();
            Message poison = message(s, "poison", "check", t.name);
            send(s, t.queue("q"), poison, message(s, "good"));
            Connection c = t.connect(NO_DELAY, "jms.redeliveryPolicy.maximumRedeliveries=2");
            Session tx = session(c, SESSION_TRANSACTED);
            MessageConsumer consumer = tx.createConsumer(t.queue("q"));
            for (int count = 1; count <= 3; count++) {
                delivery(count, expect(consumer, "poison"));
                tx.rollback();
            }
            expect(consumer, "good");
            tx.commit();
            c.close();
            Message dead = expect(s.createConsumer(new ActiveMQQueue("ActiveMQ.DLQ"), "check = '" + t.name + "'"), "poison");
            same("JMSMessageID", poison.getJMSMessageID(), dead.getJMSMessageID());
            same("original destination", t.queue("q"), ((org.apache.activemq.command.Message) dead).getOriginalDestination());
            String cause = dead.getStringProperty("dlqDeliveryFailureCause");
            that(cause != null && cause.startsWith("java.lang.Throwable: ") && cause.contains("redelivery policy"), "dlqDeliveryFailureCause should give the client's reason: " + cause);
            t.holds(t.queue("q"), List.of());
        });

        check("transaction-non-blocking-redelivery", t -> {
            send(t.auto(), t.queue("q"), PERSISTENT, numbers(0, 8));
            Connection c = t.connect("jms.nonBlockingRedelivery=true", "jms.prefetchPolicy.all=2");
            Session tx = session(c, SESSION_TRANSACTED);
            MessageConsumer consumer = tx.createConsumer(t.queue("q"));
            expect(consumer, "0");
            tx.rollback();
            expectInAnyOrder(consumer, numbers(0, 8).toArray(String[]::new));
            tx.commit();
            c.close();
            t.holds(t.queue("q"), List.of());
        });

        beyondActiveMq("transaction-rollback-then-close", t -> {
            send(t.auto(), t.queue("q"), "seen", "unseen");
            Session tx = session(t.connect(NO_DELAY), SESSION_TRANSACTED);
            MessageConsumer consumer = tx.createConsumer(t.queue("q"));
            for (int count = 1; count <= 3; count++) {
                delivery(count, expect(consumer, "seen"));
                tx.rollback();
            }
            tx.close();
            consumer = t.auto().createConsumer(t.queue("q"));
            delivery(4, expect(consumer, "seen"));
            delivery(1, expect(consumer, "unseen"));
        });

        // A listener container opens a consumer for each attempt, so only the broker can count them.
        check("redelivery-across-consumers", t -> {
            Session s = t.auto(), tx = session(t.connect(NO_DELAY, "jms.redeliveryPolicy.maximumRedeliveries=2"), SESSION_TRANSACTED);
            send(s, t.queue("q"), message(s, "poison", "check", t.name));
            for (int count = 1; count <= 3; count++) {
                MessageConsumer consumer = tx.createConsumer(t.queue("q"));
                delivery(count, expect(consumer, "poison"));
                consumer.close();
                tx.rollback();
            }
            expect(s.createConsumer(new ActiveMQQueue("ActiveMQ.DLQ"), "check = '" + t.name + "'"), "poison");
        });
    }
}
