import static javax.jms.DeliveryMode.NON_PERSISTENT;
import static javax.jms.DeliveryMode.PERSISTENT;
import static javax.jms.Session.AUTO_ACKNOWLEDGE;

import java.net.*;
import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.AsyncCallback;
import org.apache.activemq.BlobMessage;
import org.apache.activemq.command.ActiveMQQueue;

/** Bodies, properties, headers and ways of sending. */
final class MessageChecks extends Kit {
    static void define() {
        check("message-body-types", t -> {
            sendEveryBodyType(t.auto(), t.queue("q"));
            expectEveryBodyType(t.auto().createConsumer(t.queue("q")));
        });

        check("message-compression", t -> {
            sendEveryBodyType(t.auto("jms.useCompression=true"), t.queue("q"));
            expectEveryBodyType(t.auto().createConsumer(t.queue("q")));
        });

        check("message-property-types", t -> {
            Object[] properties = {"bool", true, "byte", (byte) -3, "short", (short) -300, "int", Integer.MIN_VALUE,
                "long", Long.MAX_VALUE, "float", 1.5f, "double", -1e300, "string", WORDS, "empty", "", "null", null,
                "big", "x".repeat(70_000), "list", List.of(1, 2L), "map", Map.of("k", 1.5)};
            Session s = t.auto();
            send(s, t.queue("q"), message(s, "p", properties));
            Message m = expect(t.auto().createConsumer(t.queue("q")), "p");
            for (int i = 0; i < properties.length; i += 2) {
                same("property " + properties[i], properties[i + 1], m.getObjectProperty((String) properties[i]));
            }
            that(Collections.list((Enumeration<?>) m.getPropertyNames()).contains("null"), "the null property was dropped");
        });

        check("message-headers", t -> {
            Session s = t.auto();
            MessageProducer p = s.createProducer(t.queue("q"));
            Message out = message(s, "full");
            out.setJMSCorrelationID("order-17");
            out.setJMSReplyTo(t.topic("replies"));
            out.setJMSType("invoice");
            p.send(out, PERSISTENT, 7, 600_000);
            MessageConsumer c = t.auto().createConsumer(t.queue("q"));
            Message in = expect(c, "full");
            same("JMSMessageID", out.getJMSMessageID(), in.getJMSMessageID());
            same("JMSCorrelationID", "order-17", in.getJMSCorrelationID());
            same("JMSReplyTo", t.topic("replies"), in.getJMSReplyTo());
            same("JMSType", "invoice", in.getJMSType());
            same("JMSPriority", 7, in.getJMSPriority());
            same("JMSTimestamp", out.getJMSTimestamp(), in.getJMSTimestamp());
            same("JMSExpiration", out.getJMSTimestamp() + 600_000, in.getJMSExpiration());
            same("JMSDestination", t.queue("q"), in.getJMSDestination());
            same("JMSDeliveryMode", PERSISTENT, in.getJMSDeliveryMode());
            delivery(1, in);
            p.send(message(s, "bare"), NON_PERSISTENT, 0, 0);
            in = expect(c, "bare");
            same("headers left unset", Arrays.asList(null, null, null, 0, 0L, NON_PERSISTENT), Arrays.asList(in.getJMSCorrelationID(),
                in.getJMSReplyTo(), in.getJMSType(), in.getJMSPriority(), in.getJMSExpiration(), in.getJMSDeliveryMode()));
        });

        check("message-expiry", t -> {
            Session s = t.auto();
            MessageProducer p = s.createProducer(t.queue("q"));
            p.send(message(s, "stale", "check", t.name), PERSISTENT, 4, 1000);
            p.send(message(s, "fresh"), PERSISTENT, 4, 600_000);
            Thread.sleep(1500);
            // The client's own expiry test is off, so that it is the broker that has to hold the message back.
            expect(t.auto("jms.consumerExpiryCheckEnabled=false").createConsumer(t.queue("q")), "fresh");
            Message dead = expect(s.createConsumer(new ActiveMQQueue("ActiveMQ.DLQ"), "check = '" + t.name + "'"), "stale");
            same("expiration of the dead letter", 0L, dead.getJMSExpiration());
        });

        check("message-5mb", t -> {
            Session s = t.auto();
            BytesMessage big = s.createBytesMessage();
            big.writeBytes(noise(5 << 20));
            send(s, t.queue("q"), big, message(s, "after"));
            MessageConsumer c = t.auto().createConsumer(t.queue("q"));
            same("body", noise(5 << 20), bytes(next(c)));
            expect(c, "after");
        });

        check("message-async-send", t -> {
            // The window is far smaller than the total, so the producer stalls unless the broker returns credit.
            Connection c = t.connect("jms.useAsyncSend=true", "jms.producerWindowSize=16384");
            Session s = session(c, AUTO_ACKNOWLEDGE);
            send(s, t.queue("q"), PERSISTENT, numbers(0, 300));
            var p = (org.apache.activemq.ActiveMQMessageProducer) s.createProducer(t.queue("q"));
            CompletableFuture<String> outcome = new CompletableFuture<>();
            p.send(message(s, "300"), new AsyncCallback() {
                @Override public void onSuccess() { outcome.complete("stored"); }
                @Override public void onException(JMSException e) { outcome.complete(e.toString()); }
            });
            same("callback", "stored", outcome.get(WAIT_MS, TimeUnit.MILLISECONDS));
            c.close();
            t.holds(t.queue("q"), numbers(0, 301));
        });

        beyondActiveMq("message-emoji-everywhere", t -> {
            String text = WORDS + EMOJI + "\0";
            for (String option : List.of("jms.useCompression=false", "jms.useCompression=true")) {
                Session s = t.auto(option);
                Queue q = t.queue(EMOJI + option.length());
                MapMessage out = s.createMapMessage();
                out.setString(text, text);
                out.setStringProperty("short", text);
                out.setStringProperty("long", text.repeat(5000));
                List<Object> nested = List.of(text, text.repeat(5000), Map.of(text, text));
                out.setObjectProperty("list", nested);
                out.setStringProperty("JMSXGroupID", text);
                out.setJMSType(text);
                send(s, q, out);
                MapMessage in = as(MapMessage.class, next(s.createConsumer(q, "short LIKE '%" + EMOJI + "_'")));
                same("with " + option, List.of(text, text, text.repeat(5000), nested.toString(), text, text, q),
                    Arrays.asList(in.getString(text), in.getStringProperty("short"), in.getStringProperty("long"),
                        in.getObjectProperty("list").toString(), // some releases leave UTF8Buffers in it
                        in.getStringProperty("JMSXGroupID"), in.getJMSType(), in.getJMSDestination()));
                StreamMessage stream = s.createStreamMessage();
                stream.writeString(text);
                send(s, t.queue("stream" + option.length()), stream);
                same("in a stream", text, as(StreamMessage.class, next(s.createConsumer(t.queue("stream" + option.length())))).readString());
            }
        });

        check("message-blob-reference", t -> {
            Session s = t.auto();
            URL url = Broker.dir.resolve("never-read").toUri().toURL();
            send(s, t.queue("q"), ((ActiveMQSession) s).createBlobMessage(url));
            same("URL", url, as(BlobMessage.class, next(s.createConsumer(t.queue("q")))).getURL());
        });

        check("message-expires-in-the-client", t -> {
            Session s = t.auto();
            MessageConsumer c = t.auto("jms.prefetchPolicy.all=1").createConsumer(t.queue("q"));
            Message stale = message(s, "stale", "check", t.name);
            s.createProducer(t.queue("q")).send(stale, PERSISTENT, 4, 2000);
            eventually("it has expired", () -> System.currentTimeMillis() > stale.getJMSExpiration());
            send(s, t.queue("q"), "fresh");
            expect(c, "fresh");
            expect(s.createConsumer(new ActiveMQQueue("ActiveMQ.DLQ"), "check = '" + t.name + "'"), "stale");
        });
    }
}
