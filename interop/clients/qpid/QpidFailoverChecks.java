import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;

import jakarta.jms.*;
import java.util.*;

/** A failover: connection, whose broker is killed and started again. */
final class QpidFailoverChecks extends Qpid {
    static Connection failover(Check t, String options) throws JMSException {
        return open(t, "failover:(" + URL + ")?failover.useReconnectBackOff=false&failover.reconnectDelay=200" + options);
    }

    static void define() {
        check("crash-qpid-consumers-resume", t -> {
            Connection c = failover(t, "&jms.clientID=" + t.name);
            Session s = c.createSession(CLIENT_ACKNOWLEDGE), global = failover(t, "").createSession(CLIENT_ACKNOWLEDGE);
            List<MessageConsumer> consumers = List.of(s.createConsumer(t.queue("q")), s.createDurableConsumer(t.topic("t"), "audit"),
                s.createSharedDurableConsumer(t.topic("t"), "workers"), global.createSharedDurableConsumer(t.topic("t"), t.name));
            MessageProducer p = s.createProducer(null);
            for (Destination to : List.of(t.queue("q"), t.topic("t"))) p.send(to, s.createTextMessage("before"));
            for (MessageConsumer in : consumers) expect(in, "before");
            t.crash();
            for (Destination to : List.of(t.queue("q"), t.topic("t"))) p.send(to, s.createTextMessage("after"));
            for (MessageConsumer in : consumers) {
                that(expect(in, "before").getJMSRedelivered(), "it should be marked as redelivered");
                expect(in, "after");
            }
        });

        check("crash-qpid-transaction-rolls-back", t -> {
            send(auto(t), t.queue("in"), "a");
            Session s = failover(t, "").createSession(SESSION_TRANSACTED);
            MessageConsumer in = s.createConsumer(t.queue("in"));
            send(s, t.queue("out"), text(expect(in, "a")));
            t.crash();
            refused("the commit", TransactionRolledBackException.class, s::commit);
            send(s, t.queue("out"), text(expect(in, "a")));
            s.commit();
            s.close();
            t.holds(t.queue("in"), List.of());
            t.holds(t.queue("out"), List.of("a"));
        });

        check("crash-qpid-temporary-queue", t -> {
            Session s = failover(t, "").createSession();
            TemporaryQueue replies = s.createTemporaryQueue();
            MessageConsumer in = s.createConsumer(replies);
            t.crash();
            send(s, t.queue("q"), "reconnected");
            send(auto(t), replies, "a");
            expect(in, "a");
        });

        check("crash-qpid-delivery-delay", t -> {
            Session s = failover(t, "").createSession();
            MessageProducer p = s.createProducer(t.queue("q"));
            Message later = s.createTextMessage("later");
            p.setDeliveryDelay(2000);
            p.send(later);
            t.crash();
            expect(s.createConsumer(t.queue("q")), "later");
            that(System.currentTimeMillis() >= later.getJMSDeliveryTime(), "it came early");
        });
    }
}
