import static javax.jms.Session.AUTO_ACKNOWLEDGE;

import java.util.*;
import java.util.concurrent.atomic.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.ActiveMQConnection;

/** Negotiation, versions and keep-alive. */
final class WireChecks extends Kit {
    static void define() {
        check("wire-keep-alive", t -> {
            Connection c = t.connect("wireFormat.maxInactivityDuration=3000", "wireFormat.maxInactivityDurationInitalDelay=4000");
            AtomicReference<JMSException> lost = new AtomicReference<>();
            c.setExceptionListener(lost::set);
            MessageConsumer consumer = session(c, AUTO_ACKNOWLEDGE).createConsumer(t.queue("q"));
            Thread.sleep(8000);
            same("failure of an idle connection", null, lost.get());
            send(t.auto(), t.queue("q"), "still here");
            expect(consumer, "still here");
        });

        // The broker may negotiate any of these options away; the client must work whatever it asks for.
        check("wire-encodings", t -> {
            String loose = "wireFormat.tightEncodingEnabled=false", uncached = "wireFormat.cacheEnabled=false";
            relayThrough(t, "wireFormat.tightEncodingEnabled=true", loose, uncached, loose + "&" + uncached,
                "wireFormat.sizePrefixDisabled=true&wireFormat.stackTraceEnabled=false");
        });

        check("wire-older-versions", t ->
            relayThrough(t, "wireFormat.version=12", "wireFormat.version=11", "wireFormat.version=10", "wireFormat.version=9"));

        // The resource adapter's pool logs out and in again on one socket.
        check("wire-second-login", t -> {
            ActiveMQConnection c = t.open(TCP);
            for (String name : List.of("first", "second")) {
                c.setClientID(t.name + name);
                c.start();
                Session s = session(c, AUTO_ACKNOWLEDGE);
                send(s, t.queue("q"), name);
                expect(s.createConsumer(t.queue("q")), name);
                c.doCleanup(true);
            }
            that(!c.getBrokerName().isEmpty(), "the broker has no name");
        });
    }

    /** Each kind of connection sends to the next kind, so the broker has to re-encode every message. */
    static void relayThrough(Check t, String... kinds) throws Exception {
        List<Session> sessions = new ArrayList<>();
        for (String kind : kinds) sessions.add(t.auto(kind));
        for (int i = 0; i < kinds.length; i++) {
            Session from = sessions.get(i), to = sessions.get((i + 1) % kinds.length);
            Queue q = t.queue("q" + i);
            MessageConsumer consumer = to.createConsumer(q);
            MessageProducer producer = from.createProducer(q);
            for (long n : new long[] {0, 70_000, Long.MIN_VALUE}) {
                Message out = message(from, WORDS + n, "n", n);
                out.setJMSCorrelationID(WORDS + EMOJI);
                out.setJMSReplyTo(t.topic("reply"));
                producer.send(out);
                Message in = expect(consumer, WORDS + n);
                same("sent with " + kinds[i], List.of(n, WORDS + EMOJI, t.topic("reply"), out.getJMSMessageID(), out.getJMSTimestamp()),
                    Arrays.asList(in.getObjectProperty("n"), in.getJMSCorrelationID(), in.getJMSReplyTo(), in.getJMSMessageID(), in.getJMSTimestamp()));
            }
        }
    }
}
