import static java.nio.charset.StandardCharsets.UTF_8;
import static javax.jms.DeliveryMode.NON_PERSISTENT;
import static javax.jms.DeliveryMode.PERSISTENT;
import static javax.jms.Session.AUTO_ACKNOWLEDGE;
import static javax.jms.Session.CLIENT_ACKNOWLEDGE;
import static javax.jms.Session.SESSION_TRANSACTED;

import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import javax.jms.*;
import javax.jms.Queue;
import org.fusesource.mqtt.client.BlockingConnection;
import org.fusesource.mqtt.client.QoS;

/** What survives a SIGKILL. */
final class CrashChecks extends Kit {
    /** The first four are the rows of the JMS reliability table. */
    static void define() {
        check("crash-persistent-queue-and-durable", t -> {
            Queue q = t.queue("q");
            Topic topic = t.topic("t");
            Connection c = t.identified();
            Session out = t.auto();
            MessageConsumer receiver = session(c, CLIENT_ACKNOWLEDGE).createConsumer(q);
            MessageConsumer durable = session(c, CLIENT_ACKNOWLEDGE).createDurableSubscriber(topic, "sub");
            for (Destination d : List.of(q, topic)) {
                send(out, d, PERSISTENT, numbers(0, 20));
                sendEveryBodyType(out, d);
            }
            for (MessageConsumer consumer : List.of(receiver, durable)) {
                expect(consumer, numbers(0, 8)).get(7).acknowledge();
                expect(consumer, numbers(8, 12));
            }
            t.crash();
            Session s = session(t.identified(), AUTO_ACKNOWLEDGE);
            // Sent before the subscriber is back: the subscription itself must have survived.
            send(s, q, END);
            send(s, topic, END);
            for (MessageConsumer consumer : List.of(s.createConsumer(q), s.createDurableSubscriber(topic, "sub"))) {
                expect(consumer, numbers(8, 20));
                expectEveryBodyType(consumer);
                expect(consumer, END);
            }
        });

        check("crash-persistent-plain-subscriber", t -> plainSubscriberMisses(t, PERSISTENT));

        check("crash-non-persistent-queue-and-durable", t -> {
            Queue q = t.queue("q");
            Topic topic = t.topic("t");
            Session s = session(t.identified(), CLIENT_ACKNOWLEDGE), out = t.auto();
            List<MessageConsumer> consumers = List.of(s.createConsumer(q), s.createDurableSubscriber(topic, "sub"));
            for (Destination d : List.of(q, topic)) {
                send(out, d, NON_PERSISTENT, numbers(0, 5));
                send(out, d, "kept");
            }
            for (MessageConsumer consumer : consumers) expectInAnyOrder(consumer, "0", "1", "2", "3", "4", "kept");
            t.crash();
            // At most once: though nothing was acknowledged, only the persistent message comes a second time.
            s = session(t.identified(), AUTO_ACKNOWLEDGE);
            send(s, q, END);
            send(s, topic, END);
            same("queue", List.of("kept"), untilEnd(s.createConsumer(q)));
            same("durable subscriber", List.of("kept"), untilEnd(s.createDurableSubscriber(topic, "sub")));
        });

        check("crash-non-persistent-plain-subscriber", t -> plainSubscriberMisses(t, NON_PERSISTENT));

        check("crash-transactions", t -> {
            Queue in = t.queue("in"), out = t.queue("out");
            send(t.auto(), in, PERSISTENT, numbers(0, 6));
            Session tx = session(t.connect(), SESSION_TRANSACTED);
            MessageConsumer consumer = tx.createConsumer(in);
            expect(consumer, numbers(0, 3));
            send(tx, out, "committed 1", "committed 2");
            tx.commit();
            expect(consumer, numbers(3, 5));
            send(tx, out, "not committed");
            tx.createProducer(out); // A round trip: the broker has now read the send above.
            t.crash();
            t.holds(out, List.of("committed 1", "committed 2"));
            t.holds(in, numbers(3, 6));
        });

        check("crash-mqtt-and-stomp-to-jms", t -> {
            Connection c = t.identified();
            session(c, AUTO_ACKNOWLEDGE).createDurableSubscriber(t.topic("sensors.>"), "backend");
            c.close();
            BlockingConnection sensor = t.mqtt("sensor", true);
            sensor.publish(t.name + "/sensors/temp", noise(1), QoS.AT_LEAST_ONCE, false);
            sensor.publish(t.name + "/sensors/temp", noise(2), QoS.EXACTLY_ONCE, false);
            t.own(new Stomp()).call("SEND", "order".getBytes(UTF_8), "destination:/queue/" + t.name + ".q", "persistent:true");
            t.crash();
            MessageConsumer backend = session(t.identified(), AUTO_ACKNOWLEDGE).createDurableSubscriber(t.topic("sensors.>"), "backend");
            same("QoS 1 reading", noise(1), bytes(next(backend)));
            same("QoS 2 reading", noise(2), bytes(next(backend)));
            nothing("there were two readings", backend);
            t.holds(t.queue("q"), List.of("order"));
        });

        // A change-data-capture feed that keeps sending while the broker is killed. One queue is consumed all
        // along. The other is read at the end over plain TCP, where the client hides no duplicates.
        check("crash-failover-once-and-in-order", t -> {
            List<String> got = listen(session(t.failover(TCP), AUTO_ACKNOWLEDGE).createConsumer(t.queue("live")));
            Session s = session(t.failover(TCP), AUTO_ACKNOWLEDGE);
            MessageProducer live = s.createProducer(t.queue("live")), backlog = s.createProducer(t.queue("backlog"));
            AtomicInteger sent = new AtomicInteger(), total = new AtomicInteger(Integer.MAX_VALUE);
            Future<?> feed = background(() -> {
                for (; sent.get() < total.get(); sent.incrementAndGet()) {
                    live.send(message(s, "" + sent));
                    backlog.send(message(s, "" + sent));
                    if (sent.get() > 1000) Thread.sleep(20);
                }
            });
            eventually("50 messages have arrived", () -> got.size() >= 50);
            t.crash();
            total.set(sent.get() + 50);
            feed.get();
            eventually("the last message has arrived", () -> got.contains("" + (sent.get() - 1)));
            t.holds(t.queue("backlog"), numbers(0, sent.get()));
            same("what the failover consumer received", numbers(0, sent.get()), got);
        });

        check("crash-scheduled", t -> {
            Session s = t.auto();
            send(s, t.queue("q"), message(s, "tick", "AMQ_SCHEDULED_DELAY", 6000L, "AMQ_SCHEDULED_PERIOD", 500L, "AMQ_SCHEDULED_REPEAT", 1));
            t.crash();
            t.holds(t.queue("q"), List.of("tick", "tick"));
        });
    }

    static void plainSubscriberMisses(Check t, int mode) throws Exception {
        Topic topic = t.topic("t");
        Connection c = t.identified();
        CompletableFuture<JMSException> lost = new CompletableFuture<>();
        c.setExceptionListener(lost::complete);
        MessageConsumer before = session(c, CLIENT_ACKNOWLEDGE).createConsumer(topic);
        send(t.auto(), topic, mode, numbers(0, 5));
        expect(before, numbers(0, 5));
        t.crash();
        eventually("the exception listener has been told", lost::isDone);
        Session s = session(t.identified(), AUTO_ACKNOWLEDGE);
        send(t.auto("jms.alwaysSyncSend=true"), topic, mode, List.of("while away"));
        MessageConsumer after = s.createConsumer(topic);
        send(s, topic, mode, List.of(END));
        same("messages kept for a subscriber that is not durable", List.of(), untilEnd(after));
    }
}
