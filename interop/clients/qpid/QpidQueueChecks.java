import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.apache.qpid.jms.message.JmsMessageSupport.*;

import jakarta.jms.*;
import java.util.*;
import org.apache.qpid.jms.JmsTemporaryQueue;

/** Queues, acknowledgements and transactions. */
final class QpidQueueChecks extends Qpid {
    static final String PULL = "jms.prefetchPolicy.all=0";
    static final int INDIVIDUAL_ACKNOWLEDGE = 101;

    /** Of its own objects the client knows that they are deleted, without asking the broker. */
    static TemporaryQueue asOthersSeeIt(TemporaryQueue queue) throws JMSException {
        return new JmsTemporaryQueue(queue.getQueueName());
    }

    static void define() {
        check("qpid-competing-consumers", t -> {
            List<String> a = listen(auto(t, "jms.prefetchPolicy.all=10").createConsumer(t.queue("q")));
            List<String> b = listen(connect(t).createSession(DUPS_OK_ACKNOWLEDGE).createConsumer(t.queue("q")));
            send(auto(t, "jms.forceAsyncSend=true"), t.queue("q"), DeliveryMode.PERSISTENT, numbers(0, 500));
            eventually("all have come", () -> a.size() + b.size() >= 500);
            same("messages", numbers(0, 500), sorted(a, b));
            that(!a.isEmpty() && !b.isEmpty(), "one consumer got all");
        });

        check("qpid-pull", t -> {
            Session s = auto(t, PULL);
            MessageConsumer a = s.createConsumer(t.queue("q")), b = s.createConsumer(t.queue("q"));
            same("of an empty queue", null, a.receiveNoWait());
            nothing("the queue is empty", b);
            for (String text : numbers(0, 20)) {
                send(s, t.queue("q"), text);
                same("without waiting", text, text((text.hashCode() % 2 == 0 ? a : b).receiveNoWait()));
            }
        });

        check("qpid-browser", t -> {
            Session s = auto(t, "jms.prefetchPolicy.all=7");
            same("an empty queue", List.of(), browse(s.createBrowser(t.queue("q"))));
            for (int i = 0; i < 50; i++) send(s, t.queue("q"), message(s, "" + i, "n", i));
            same("all", numbers(0, 50), browse(s.createBrowser(t.queue("q"))));
            same("selected", numbers(45, 50), browse(s.createBrowser(t.queue("q"), "n >= 45")));
            same("without prefetch", numbers(0, 50), browse(auto(t, PULL).createBrowser(t.queue("q"))));
            same("in a transaction", numbers(0, 50), browse(connect(t).createSession(SESSION_TRANSACTED).createBrowser(t.queue("q"))));
            delivery(1, expect(s.createConsumer(t.queue("q")), numbers(0, 50)).get(0));
        });

        check("qpid-bad-selector", t -> refused("a selector that only the broker checks", JMSException.class,
            () -> auto(t, "jms.validateSelector=false").createConsumer(t.queue("q"), "n >")));

        // Only what the application has had counts as delivered, however the consumer ends.
        for (int mode : List.of(CLIENT_ACKNOWLEDGE, SESSION_TRANSACTED)) {
            check("qpid-close-unacknowledged-" + (mode == CLIENT_ACKNOWLEDGE ? "client" : "transacted"), t -> {
                send(auto(t), t.queue("q"), "had", "prefetched");
                for (int round = 1; round <= 2; round++) {
                    Connection c = connect(t);
                    Session s = c.createSession(mode);
                    delivery(round, expect(s.createConsumer(t.queue("q")), "had"));
                    (round == 1 ? s : c).close();
                }
                MessageConsumer in = auto(t).createConsumer(t.queue("q"));
                delivery(3, expect(in, "had"));
                delivery(1, expect(in, "prefetched"));
            });

            check("qpid-consumer-closed-first-" + (mode == CLIENT_ACKNOWLEDGE ? "client" : "transacted"), t -> {
                send(auto(t), t.queue("q"), "a", "b");
                Connection c = connect(t);
                Session s = c.createSession(mode);
                MessageConsumer in = s.createConsumer(t.queue("q"));
                Message a = expect(in, "a");
                in.close();
                if (mode == CLIENT_ACKNOWLEDGE) a.acknowledge();
                else s.commit();
                c.close();
                t.holds(t.queue("q"), List.of("b"));
            });
        }

        check("qpid-rollback-keeps-the-order", t -> {
            send(auto(t), t.queue("q"), DeliveryMode.PERSISTENT, numbers(0, 30));
            Session s = connect(t, "jms.prefetchPolicy.all=10").createSession(SESSION_TRANSACTED);
            MessageConsumer in = s.createConsumer(t.queue("q"));
            for (int round = 1; round <= 3; round++) {
                for (Message m : expect(in, numbers(0, 5))) delivery(round, m);
                s.rollback();
            }
            delivery(1, expect(in, numbers(0, 30)).get(5));
            s.commit();
            s.close();
            t.holds(t.queue("q"), List.of());
        });

        check("qpid-redelivery-then-dead-letter", t -> {
            Session s = connect(t, "jms.redeliveryPolicy.maxRedeliveries=2").createSession(SESSION_TRANSACTED);
            Message poison = s.createTextMessage("poison");
            send(s, t.queue("q"), poison, s.createTextMessage("good"));
            s.commit();
            MessageConsumer in = s.createConsumer(t.queue("q"));
            for (int round = 1; round <= 3; round++) {
                delivery(round, expect(in, "poison"));
                s.rollback();
            }
            expect(in, "good");
            s.commit();
            expect(auto(t).createConsumer(s.createQueue("ActiveMQ.DLQ"), "JMSMessageID = '" + poison.getJMSMessageID() + "'"), "poison");
        });

        check("qpid-refused-send-fails-the-commit", t -> {
            Connection owner = connect(t);
            TemporaryQueue gone = asOthersSeeIt(owner.createSession().createTemporaryQueue());
            Session other = connect(t).createSession(SESSION_TRANSACTED);
            owner.close();
            send(other, t.queue("q"), "undone");
            send(other, gone, "refused");
            refused("the commit", TransactionRolledBackException.class, other::commit);
            send(other, t.queue("q"), "done");
            other.commit();
            t.holds(t.queue("q"), List.of("done"));
        });

        check("qpid-temporary-queue-ends", t -> {
            Connection owner = connect(t);
            Session s = owner.createSession(), other = auto(t);
            TemporaryQueue outlasting = s.createTemporaryQueue(), named = asOthersSeeIt(outlasting);
            s.close();
            send(other, outlasting, "a");
            expect(owner.createSession().createConsumer(outlasting), "a");
            refused("another connection's consumer", InvalidDestinationException.class, () -> other.createConsumer(outlasting));
            owner.close();
            refused("a send", InvalidDestinationException.class, () -> send(other, named, "b"));
            refused("an anonymous send", InvalidDestinationException.class, () -> other.createProducer(null).send(named, other.createMessage()));
        });

        check("qpid-individual-outcomes", t -> {
            Session s = connect(t).createSession(INDIVIDUAL_ACKNOWLEDGE);
            send(s, t.queue("q"), "accepted", "rejected", "released", "failed");
            MessageConsumer in = s.createConsumer(t.queue("q"));
            List<Message> got = expect(in, List.of("accepted", "rejected", "released", "failed"));
            List<Integer> outcomes = List.of(ACCEPTED, REJECTED, RELEASED, MODIFIED_FAILED);
            for (int i = 0; i < got.size(); i++) {
                got.get(i).setIntProperty(JMS_AMQP_ACK_TYPE, outcomes.get(i));
                got.get(i).acknowledge();
            }
            delivery(1, expect(in, "released"));
            delivery(2, expect(in, "failed"));
            expect(s.createConsumer(s.createQueue("ActiveMQ.DLQ"), "JMSMessageID = '" + got.get(1).getJMSMessageID() + "'"), "rejected");
        });

        check("qpid-broker-limits-deliveries", t -> {
            Session s = connect(t).createSession(SESSION_TRANSACTED);
            jakarta.jms.Queue q = s.createQueue("policy-dying-consumer.qpid");
            send(auto(t), q, "poison", "good");
            MessageConsumer in = s.createConsumer(q);
            for (int round = 1; round <= 3; round++) {
                delivery(round, expect(in, "poison"));
                s.rollback();
            }
            delivery(1, expect(in, "good"));
            expect(s.createConsumer(s.createQueue("DLQ." + q.getQueueName())), "poison");
        });

        check("qpid-websocket", t -> {
            Session s = open(t, "amqpws://" + HOST + ":" + (BASE + 4)).createSession();
            sendEveryBodyType(s, t.queue("q"));
            expectEveryBodyType(s.createConsumer(t.queue("q")));
        });

        check("qpid-presettled", t -> {
            Connection c = connect(t, "jms.presettlePolicy.presettleAll=true");
            Session s = c.createSession();
            send(s, t.queue("q"), DeliveryMode.PERSISTENT, numbers(0, 1500));
            expect(s.createConsumer(t.queue("q")), numbers(0, 1500));
            c.close();
            t.holds(t.queue("q"), List.of());
        });
    }
}
