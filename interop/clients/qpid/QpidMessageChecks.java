import static jakarta.jms.DeliveryMode.NON_PERSISTENT;
import static jakarta.jms.DeliveryMode.PERSISTENT;
import static jakarta.jms.Session.SESSION_TRANSACTED;

import jakarta.jms.*;
import java.util.*;
import java.util.concurrent.*;

/** What a message carries: between two Qpid clients, and to and from ActiveMQ's. */
final class QpidMessageChecks extends Qpid {
    interface Client { Session session(Check t) throws JMSException; }

    static void define() {
        between("qpid-to-qpid", Qpid::auto, Qpid::auto);
        between("qpid-to-openwire", Qpid::auto, Check::auto);
        between("openwire-to-qpid", Check::auto, Qpid::auto);

        check("qpid-typed-object", t -> {
            Session s = auto(t);
            ObjectMessage m = s.createObjectMessage();
            m.setBooleanProperty("JMS_AMQP_TYPED_ENCODING", true);
            m.setObject(new HashMap<>(Map.of("size", 7)));
            send(s, t.queue("q"), m);
            same("object", Map.of("size", 7), as(ObjectMessage.class, next(s.createConsumer(t.queue("q")))).getObject());
        });

        check("qpid-completion-listener", t -> {
            Session s = auto(t);
            MessageProducer p = s.createProducer(t.queue("q"));
            BlockingQueue<Object> outcomes = new LinkedBlockingQueue<>();
            CompletionListener listener = new CompletionListener() {
                @Override public void onCompletion(Message m) {
                    outcomes.add(m);
                }

                @Override public void onException(Message m, Exception e) {
                    outcomes.add(e);
                }
            };
            List<String> texts = numbers(0, 2500); // more than a link's credit
            for (String text : texts) p.send(s.createTextMessage(text), listener);
            for (String text : texts) same("completed", text, text((Message) outcomes.poll(WAIT_MS, TimeUnit.MILLISECONDS)));
            expect(s.createConsumer(t.queue("q")), texts);

            MessageProducer full = s.createProducer(s.createQueue("policy-full-queue.q"));
            for (String text : numbers(0, 3)) full.send(s.createTextMessage(text), listener);
            for (Class<?> type : List.of(Message.class, Message.class, ResourceAllocationException.class)) {
                Object outcome = outcomes.poll(WAIT_MS, TimeUnit.MILLISECONDS);
                that(type.isInstance(outcome), "want a " + type.getSimpleName() + ", got " + outcome);
            }
        });

        check("qpid-delivery-delay", t -> {
            Session s = auto(t), tx = connect(t).createSession(SESSION_TRANSACTED);
            for (Destination to : List.of(t.queue("q"), t.topic("t"), s.createTemporaryQueue())) {
                MessageConsumer in = s.createConsumer(to);
                MessageProducer p = tx.createProducer(to);
                Message later = tx.createTextMessage("later");
                p.setDeliveryDelay(1000);
                p.send(tx.createTextMessage("undone"));
                tx.rollback();
                p.send(later);
                tx.commit();
                Message m = expect(in, "later");
                that(System.currentTimeMillis() >= later.getJMSDeliveryTime(), "it came early to " + to);
                same("JMSDeliveryTime", later.getJMSDeliveryTime(), m.getJMSDeliveryTime());
                same("JMSMessageID", later.getJMSMessageID(), m.getJMSMessageID());
            }
        });

        // The delay counts from the send, and not from the commit.
        check("qpid-delivery-delay-passes-before-the-commit", t -> {
            Session tx = connect(t).createSession(SESSION_TRANSACTED);
            MessageConsumer in = auto(t).createConsumer(t.queue("q"));
            MessageProducer p = tx.createProducer(t.queue("q"));
            Message due = tx.createTextMessage("due");
            p.setDeliveryDelay(3000);
            p.send(due);
            eventually("it is due", () -> System.currentTimeMillis() > due.getJMSDeliveryTime());
            tx.commit();
            p.setDeliveryDelay(1500);
            p.send(tx.createTextMessage("later"));
            tx.commit();
            expect(in, "due", "later");
        });

        check("qpid-delayed-message-forwarded-over-openwire", t -> {
            Session s = auto(t), forwarder = t.auto();
            MessageProducer p = s.createProducer(t.queue("in"));
            p.setDeliveryDelay(500);
            p.send(s.createTextMessage("delayed once"));
            send(forwarder, t.queue("out"), next(forwarder.createConsumer(t.queue("in"))), forwarder.createTextMessage("next"));
            expect(s.createConsumer(t.queue("out")), "delayed once", "next");
        });

        check("qpid-expiry", t -> {
            Session s = auto(t);
            MessageProducer p = s.createProducer(t.queue("q"));
            Message stale = s.createTextMessage("stale");
            p.send(stale, PERSISTENT, 4, 50);
            p.send(s.createTextMessage("fresh"));
            eventually("it has expired", () -> System.currentTimeMillis() > stale.getJMSExpiration());
            expect(s.createConsumer(t.queue("q")), "fresh");
            expect(s.createConsumer(s.createQueue("ActiveMQ.DLQ"), "JMSMessageID = '" + stale.getJMSMessageID() + "'"), "stale");
        });
    }

    static void between(String name, Client sender, Client receiver) {
        check(name + "-body-types", t -> {
            sendEveryBodyType(sender.session(t), t.queue("q"));
            expectEveryBodyType(receiver.session(t).createConsumer(t.queue("q")));
        });

        check(name + "-empty-and-large-bodies", t -> {
            Session s = sender.session(t);
            BytesMessage large = s.createBytesMessage();
            large.writeBytes(noise(3 << 20));
            send(s, t.queue("q"), s.createBytesMessage(), s.createMapMessage(), s.createStreamMessage(), s.createObjectMessage(), large);
            MessageConsumer in = receiver.session(t).createConsumer(t.queue("q"));
            same("bytes", new byte[0], bytes(next(in)));
            that(!as(MapMessage.class, next(in)).getMapNames().hasMoreElements(), "the map should be empty");
            refused("reading an empty stream", MessageEOFException.class, as(StreamMessage.class, next(in))::readObject);
            same("object", null, as(ObjectMessage.class, next(in)).getObject());
            same("large", noise(3 << 20), bytes(next(in)));
        });

        check(name + "-headers-and-properties", t -> {
            Session s = sender.session(t);
            Map<String, Object> properties = Map.of("flag", true, "b", (byte) -1, "s", (short) -2, "i", -3, "l", 1L << 40,
                "f", 1.5f, "d", 2.5, "text", WORDS, "JMSXGroupID", "g", "JMSXGroupSeq", 3);
            Message sent = s.createTextMessage("wanted");
            for (var property : properties.entrySet()) sent.setObjectProperty(property.getKey(), property.getValue());
            sent.setJMSCorrelationID("order-1");
            sent.setJMSType("order");
            sent.setJMSReplyTo(t.topic("replies"));
            send(s, t.queue("q"), "other");
            s.createProducer(t.queue("q")).send(sent, NON_PERSISTENT, 7, 600_000);
            Message got = expect(receiver.session(t).createConsumer(t.queue("q"), "JMSMessageID = '" + sent.getJMSMessageID()
                + "' AND JMSCorrelationID = 'order-1' AND JMSType = 'order' AND JMSPriority = 7 AND JMSDeliveryMode = 'NON_PERSISTENT'"
                + " AND JMSTimestamp = " + sent.getJMSTimestamp() + " AND JMSXGroupID = 'g' AND flag AND l > 5 AND f = 1.5"), "wanted");
            same("headers", headers(sent), headers(got));
            for (var property : properties.entrySet()) same(property.getKey(), property.getValue(), got.getObjectProperty(property.getKey()));
        });

        check(name + "-request-reply", t -> {
            Session asker = sender.session(t), server = receiver.session(t);
            MessageConsumer requests = server.createConsumer(t.queue("q"));
            MessageProducer anywhere = server.createProducer(null);
            for (Destination replies : List.of(asker.createTemporaryQueue(), asker.createTemporaryTopic())) {
                MessageConsumer in = asker.createConsumer(replies);
                Message ping = asker.createTextMessage("ping"), pong = server.createTextMessage("pong");
                ping.setJMSReplyTo(replies);
                send(asker, t.queue("q"), ping);
                Message request = expect(requests, "ping");
                pong.setJMSCorrelationID(request.getJMSMessageID());
                anywhere.send(request.getJMSReplyTo(), pong);
                Message reply = expect(in, "pong");
                same("JMSCorrelationID", ping.getJMSMessageID(), reply.getJMSCorrelationID());
                same("JMSDestination", replies, reply.getJMSDestination());
            }
        });
    }

    static List<Object> headers(Message m) throws JMSException {
        return List.of(m.getJMSMessageID(), m.getJMSCorrelationID(), m.getJMSType(), m.getJMSPriority(), m.getJMSDeliveryMode(),
            m.getJMSTimestamp(), m.getJMSExpiration(), ((Topic) m.getJMSReplyTo()).getTopicName(), ((jakarta.jms.Queue) m.getJMSDestination()).getQueueName());
    }
}
