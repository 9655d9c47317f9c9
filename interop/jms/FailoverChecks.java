import static javax.jms.DeliveryMode.PERSISTENT;
import static javax.jms.Session.AUTO_ACKNOWLEDGE;
import static javax.jms.Session.SESSION_TRANSACTED;

import java.io.*;
import java.net.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.function.BooleanSupplier;
import javax.jms.*;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** What the failover: transport does when the line breaks. */
final class FailoverChecks extends Kit {
    /** A relay to the broker that can swallow what either side says, and drop the line. */
    static final class Line implements AutoCloseable {
        final ServerSocket listener = new ServerSocket(0, 8, InetAddress.getByName(HOST));
        final String url = "tcp://" + HOST + ":" + listener.getLocalPort();
        final List<Socket> clients = new CopyOnWriteArrayList<>(), brokers = new CopyOnWriteArrayList<>();
        final AtomicInteger swallowed = new AtomicInteger();
        volatile boolean deaf, mute, down;

        Line() throws IOException {
            background(() -> {
                while (true) {
                    Socket client = listener.accept();
                    try {
                        if (down) throw new IOException("down");
                        Socket broker = new Socket(HOST, BASE + 2);
                        clients.add(client);
                        brokers.add(broker);
                        background(() -> relay(client.getInputStream(), broker.getOutputStream(), () -> mute));
                        background(() -> relay(broker.getInputStream(), client.getOutputStream(), () -> deaf));
                    } catch (IOException e) {
                        client.close();
                    }
                }
            });
        }

        void relay(InputStream from, OutputStream to, BooleanSupplier swallows) throws IOException {
            byte[] buffer = new byte[8192];
            for (int n; (n = from.read(buffer)) > 0; ) {
                if (swallows.getAsBoolean()) swallowed.addAndGet(n);
                else to.write(buffer, 0, n);
            }
        }

        /** Runs a step whose answer is lost. It ends once the client has reconnected and asked again. */
        Future<?> loseAnswerTo(Step step) throws Exception {
            deaf = true;
            Future<?> result = background(step);
            eventually("the broker has answered", () -> swallowed.get() > 0);
            return result;
        }

        /** Drops the client's side only: to the broker the old connection still looks alive. */
        void drop() throws IOException {
            List<Socket> old = List.copyOf(clients);
            for (Socket s : old) s.shutdownOutput();
            deaf = mute = false;
            for (Socket s : old) s.close();
            clients.removeAll(old);
        }

        @Override public void close() throws IOException {
            listener.close();
            drop();
            for (Socket s : brokers) s.close();
        }
    }

    /** Advisories are off so that the only answer on the line is the one that a check is waiting for. */
    static Session through(Check t, Line line, int mode) throws JMSException {
        return session(t.failover(line.url, "jms.watchTopicAdvisories=false", "jms.clientID=" + t.name, NO_DELAY), mode);
    }

    static MessageConsumer deadLetters(Session s, Message of) throws JMSException {
        return s.createConsumer(new ActiveMQQueue("ActiveMQ.DLQ"), "JMSMessageID = '" + of.getJMSMessageID() + "'");
    }

    static void define() {
        check("failover-resend-stored-once", t -> {
            Line line = t.own(new Line());
            Session s = through(t, line, AUTO_ACKNOWLEDGE);
            MessageProducer p = s.createProducer(t.queue("q"));
            Future<?> sent = line.loseAnswerTo(() -> p.send(message(s, "once")));
            // Consumed before it is sent again, so the broker cannot find the repeat by looking in the queue.
            t.holds(t.queue("q"), List.of("once"));
            line.drop();
            sent.get();
            p.send(message(s, "next"));
            t.holds(t.queue("q"), List.of("next"));
        });

        beyondActiveMq("crash-failover-resend-stored-once", t -> {
            Line line = t.own(new Line());
            Session s = through(t, line, AUTO_ACKNOWLEDGE);
            MessageProducer p = s.createProducer(t.queue("q"));
            Future<?> sent = line.loseAnswerTo(() -> p.send(message(s, "once")));
            line.down = true;
            line.drop();
            t.crash();
            line.down = false;
            sent.get();
            p.send(message(s, "next"));
            t.holds(t.queue("q"), List.of("once", "next"));
        });

        check("failover-open-transaction-replayed", t -> {
            Line line = t.own(new Line());
            Session tx = through(t, line, SESSION_TRANSACTED);
            MessageProducer p = tx.createProducer(t.queue("q"));
            p.send(message(tx, "before"));
            tx.createProducer(null); // A round trip: the broker has now read the send above.
            line.drop();
            p.send(message(tx, "after"));
            tx.createProducer(null); // And another: a commit on the broken line would be in doubt.
            tx.commit();
            t.holds(t.queue("q"), List.of("before", "after"));
        });

        for (int prefetch : new int[] {0, 10}) beyondActiveMq("failover-lost-ack-settles-" + prefetch, t -> {
            Line line = t.own(new Line());
            Session out = t.auto();
            send(out, t.queue("q"), "done");
            Connection c = t.failover(line.url, "jms.watchTopicAdvisories=false", "jms.prefetchPolicy.all=" + prefetch);
            Session s = session(c, Session.CLIENT_ACKNOWLEDGE);
            MessageConsumer consumer = s.createConsumer(t.queue("q"));
            Message done = expect(consumer, "done");
            s.createProducer(null); // A round trip: the client has now said all that it will of the delivery.
            line.mute = true;
            done.acknowledge();
            eventually("the acknowledgement is lost", () -> line.swallowed.get() > 0);
            line.drop();
            send(out, t.queue("q"), "next");
            Message[] next = {null}; // While it is disconnected, the client itself answers a pull with nothing.
            eventually("a message comes", () -> (next[0] = consumer.receive(WAIT_MS)) != null);
            same("text", "next", text(next[0]));
            next[0].acknowledge();
            c.close();
            t.holds(t.queue("q"), List.of());
            nothing("a processed message is no dead letter", deadLetters(out, done));
        });

        beyondActiveMq("failover-keeps-unacknowledged-individual", t -> {
            Line line = t.own(new Line());
            Session s = through(t, line, ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE), out = t.auto();
            send(out, t.queue("q"), "at work");
            MessageConsumer consumer = s.createConsumer(t.queue("q"));
            expect(consumer, "at work");
            line.drop();
            s.createProducer(null); // A round trip: the client has now replayed its state.
            send(out, t.queue("q"), "next");
            expect(consumer, "next").acknowledge();
            s.close();
            t.holds(t.queue("q"), List.of("at work"));
        });

        beyondActiveMq("failover-gets-every-copy", t -> {
            Session s = session(t.failover(TCP, "jms.clientID=" + t.name, "jms.redeliveryPolicy.maximumRedeliveries=0"), SESSION_TRANSACTED);
            Session out = t.auto();
            List<MessageConsumer> durable = List.of(s.createDurableSubscriber(t.topic("a"), "1"), s.createDurableSubscriber(t.topic("a"), "2"));
            MessageConsumer both = s.createConsumer(t.topic("*.>.>"));
            Message m = message(out, "m");
            send(out, new ActiveMQTopic(t.name + ".a," + t.name + ".b"), m);
            for (Message copy : expect(both, List.of("m", "m"))) same("a composite's copy", m.getJMSMessageID(), copy.getJMSMessageID());
            s.commit();
            for (MessageConsumer subscriber : durable) expect(subscriber, "m");
            s.rollback();
            expect(deadLetters(s, m), "m", "m");
            s.commit();
        });

        beyondActiveMq("failover-oversized-send-fails-alone", t -> {
            Line line = t.own(new Line());
            Session s = through(t, line, AUTO_ACKNOWLEDGE);
            BytesMessage large = s.createBytesMessage();
            large.writeBytes(new byte[102 << 20]);
            refused("102 MiB", ResourceAllocationException.class, () -> send(s, t.queue("q"), large));
            send(s, t.queue("q"), "next");
            t.holds(t.queue("q"), List.of("next"));
            same("connections", 1, line.brokers.size());
        });

        check("failover-consumers-resume", t -> {
            Line line = t.own(new Line());
            Session s = through(t, line, AUTO_ACKNOWLEDGE), out = t.auto();
            TemporaryQueue inbox = s.createTemporaryQueue();
            List<Destination> places = List.of(t.queue("q"), t.topic("t"), inbox);
            List<MessageConsumer> consumers = List.of(s.createConsumer(t.queue("q")),
                s.createDurableSubscriber(t.topic("t"), "sub"), s.createConsumer(inbox));
            line.drop();
            s.createProducer(null); // A round trip: the client has now replayed its state.
            for (int i = 0; i < places.size(); i++) {
                send(places.get(i) == inbox ? s : out, places.get(i), PERSISTENT, numbers(0, 5));
                expect(consumers.get(i), numbers(0, 5));
            }
        });
    }
}
