import static javax.jms.JMSContext.AUTO_ACKNOWLEDGE;

import java.util.*;
import javax.jms.*;
import javax.transaction.xa.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;

/** What ActiveMQ's clients 5.19 and 6 have in common: all of ../jms, and their part of JMS 2. */
final class ActiveMqChecks extends Kit {
    static void define() {
        Jms.define();
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(TCP + "?" + NO_DELAY);
        factory.setTrustedPackages(List.of("java.lang", "java.util"));
        ContextChecks.define(factory);

        check("context-xa", t -> {
            send(t.auto(), t.queue("in"), "a");
            XAJMSContext c = t.own(new ActiveMQXAConnectionFactory(TCP + "?" + NO_DELAY).createXAContext());
            XAResource resource = c.getXAResource();
            JMSConsumer in = c.createConsumer(t.queue("in"));
            for (String outcome : List.of("undone", "done")) {
                Xid xid = XaChecks.xid(t, outcome);
                resource.start(xid, XAResource.TMNOFLAGS);
                ContextChecks.expect(in, "a");
                c.createProducer().send(t.queue("out"), outcome);
                resource.end(xid, XAResource.TMSUCCESS);
                same("vote", XAResource.XA_OK, resource.prepare(xid));
                if (outcome.equals("done")) resource.commit(xid, false);
                else resource.rollback(xid);
            }
            c.close();
            t.holds(t.queue("in"), List.of());
            t.holds(t.queue("out"), List.of("done"));
        });

        // This fails once a newer client has one of these. The broker then needs it too, and docs/java.md a change.
        check("context-what-the-client-lacks", t -> {
            JMSContext c = ContextChecks.context(t, AUTO_ACKNOWLEDGE);
            MessageProducer p = t.auto().createProducer(t.queue("q"));
            Map.<String, Step>of(
                "a shared subscription", () -> c.createSharedConsumer(t.topic("t"), "s"),
                "a shared durable subscription", () -> c.createSharedDurableConsumer(t.topic("t"), "s"),
                "a delivery delay", () -> p.setDeliveryDelay(1000),
                "a CompletionListener", () -> p.send(c.createMessage(), (CompletionListener) null)
            ).forEach((what, step) -> refused(what, UnsupportedOperationException.class, step));
        });
    }
}
