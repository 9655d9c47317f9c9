import static javax.jms.DeliveryMode.PERSISTENT;
import static javax.jms.Session.AUTO_ACKNOWLEDGE;
import static javax.jms.Session.CLIENT_ACKNOWLEDGE;
import static javax.jms.Session.SESSION_TRANSACTED;

import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;

/** The destination policies in broker.yaml, and what else the broker does by itself. */
final class PolicyChecks extends Kit {
    static void define() {
        beyondActiveMq("policy-priority", t -> {
            Session s = t.auto();
            MessageProducer p = s.createProducer(null);
            for (Queue q : List.of(t.queue("ranked"), t.queue("plain"))) {
                for (String text : List.of("1a", "9a", "4a", "9b", "1b")) p.send(q, message(s, text), PERSISTENT, text.charAt(0) - '0', 0);
            }
            t.holds(t.queue("ranked"), List.of("9a", "9b", "4a", "1a", "1b"));
            t.holds(t.queue("plain"), List.of("1a", "9a", "4a", "9b", "1b"));
        });

        beyondActiveMq("policy-dying-consumer", t -> {
            send(t.auto(), t.queue("q"), "fatal");
            for (int count = 1; count <= 3; count++) {
                Connection c = t.connect();
                delivery(count, expect(session(c, CLIENT_ACKNOWLEDGE).createConsumer(t.queue("q")), "fatal"));
                cut(c);
            }
            Message dead = expect(t.auto().createConsumer(new ActiveMQQueue("DLQ." + t.name + ".q")), "fatal");
            same("origin", t.queue("q"), ((ActiveMQMessage) dead).getOriginalDestination());
            that(dead.propertyExists("dlqDeliveryFailureCause"), "the dead letter gives no reason");
            t.holds(t.queue("q"), List.of());
        });

        beyondActiveMq("policy-expiry-without-consumer", t -> {
            Session s = t.auto();
            Message m = message(s, "stale");
            send(s, t.queue("q"), "kept");
            s.createProducer(t.queue("q")).send(m, PERSISTENT, 4, 500);
            Message dead = expect(s.createConsumer(new ActiveMQQueue("DLQ." + t.name + ".q")), "stale");
            same("originalExpiration", m.getJMSExpiration(), dead.getLongProperty("originalExpiration"));
            t.holds(t.queue("q"), List.of("kept"));
        });

        beyondActiveMq("policy-full-queue", t -> {
            Session s = t.auto(), tx = session(t.connect(), SESSION_TRANSACTED);
            send(s, t.queue("q"), "1", "2");
            refused("a send past the limit", ResourceAllocationException.class, () -> send(s, t.queue("q"), "3"));
            send(tx, t.queue("other"), "half");
            send(tx, t.queue("q"), "3");
            refused("a commit past the limit", JMSException.class, tx::commit);
            t.holds(t.queue("other"), List.of());
            t.holds(t.queue("q"), List.of("1", "2"));
        });

        beyondActiveMq("policy-login", t -> {
            ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(TCP);
            refused("a wrong password", JMSSecurityException.class, () -> factory.createConnection("plant:ann", "wrong").start());
            Connection c = factory.createConnection("plant:ann", "correct horse");
            t.own(c::close);
            c.start();
            Session s = session(c, AUTO_ACKNOWLEDGE);
            refused("a send without the right", JMSSecurityException.class, () -> send(s, t.queue("other"), "no"));
            refused("a consumer without the right", JMSSecurityException.class, () -> s.createConsumer(t.queue("other")));
            send(s, t.queue("q"), "for the plant");
            t.holds(t.queue("q"), List.of());
            expect(s.createConsumer(t.queue("q")), "for the plant");
        });

        beyondActiveMq("crash-duplicate-ids", t -> {
            Session s = t.auto();
            send(s, t.queue("q"), message(s, "a", "_AMQ_DUPL_ID", t.name + 1), message(s, "a again", "_AMQ_DUPL_ID", t.name + 1));
            t.crash();
            s = t.auto();
            send(s, t.queue("q"), message(s, "a once more", "_AMQ_DUPL_ID", t.name + 1), message(s, "b", "_AMQ_DUPL_ID", t.name + 2));
            t.holds(t.queue("q"), List.of("a", "b"));
        });
    }
}
