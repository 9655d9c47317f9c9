import static jakarta.jms.DeliveryMode.PERSISTENT;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;

import jakarta.jms.*;
import java.util.*;

/** The four kinds of subscription: shared or not, and durable or not. */
final class QpidTopicChecks extends Qpid {
    static void define() {
        check("qpid-topic-and-no-local", t -> {
            Session s = auto(t), other = auto(t);
            MessageConsumer all = s.createConsumer(t.topic("t")), remote = s.createConsumer(t.topic("t"), null, true);
            send(s, t.topic("t"), "own");
            send(other, t.topic("t"), "other's");
            expect(all, "own", "other's");
            expect(remote, "other's");
        });

        check("qpid-topic-rollback", t -> {
            Session s = connect(t).createSession(SESSION_TRANSACTED);
            MessageConsumer in = s.createConsumer(t.topic("t"));
            send(auto(t), t.topic("t"), "a", "b", "c");
            expect(in, "a");
            s.rollback();
            delivery(2, expect(in, "a"));
            delivery(1, expect(in, "b", "c"));
        });

        check("qpid-durable", t -> {
            Session s = identified(t).createSession(), other = auto(t);
            s.createDurableConsumer(t.topic("t"), "audit", null, true).close();
            send(s, t.topic("t"), "own");
            send(other, t.topic("t"), "kept");
            MessageConsumer in = s.createDurableConsumer(t.topic("t"), "audit", null, true);
            expect(in, "kept");
            in.close();
            send(other, t.topic("t"), message(other, "for the old selector", "n", 1));
            in = s.createDurableConsumer(t.topic("t"), "audit", "n = 1", true);
            send(other, t.topic("t"), message(other, "for the new", "n", 1));
            expect(in, "for the new");
        });

        check("qpid-durable-from-openwire", t -> {
            Connection before = t.identified();
            before.createSession().createDurableSubscriber(t.topic("t"), "audit");
            before.close();
            send(t.auto(), t.topic("t"), "kept");
            expect(identified(t).createSession().createDurableConsumer(t.topic("t"), "audit"), "kept");
        });

        check("qpid-shared", t -> {
            MessageConsumer a = auto(t).createSharedConsumer(t.topic("t"), t.name), b = auto(t).createSharedConsumer(t.topic("t"), t.name);
            MessageConsumer apart = identified(t).createSession().createSharedConsumer(t.topic("t"), t.name);
            share(t, a, b);
            expect(apart, numbers(0, 40));
            a.close();
            b.close();
            send(auto(t), t.topic("t"), "for nobody");
            MessageConsumer later = auto(t).createSharedConsumer(t.topic("t"), t.name);
            send(auto(t), t.topic("t"), "new");
            expect(later, "new");
        });

        check("qpid-shared-member-leaves", t -> {
            Session leaving = connect(t).createSession(CLIENT_ACKNOWLEDGE);
            MessageConsumer first = leaving.createSharedConsumer(t.topic("t"), t.name);
            send(auto(t), t.topic("t"), "a");
            expect(first, "a");
            MessageConsumer second = auto(t).createSharedConsumer(t.topic("t"), t.name);
            leaving.close();
            delivery(2, expect(second, "a"));
        });

        for (boolean global : new boolean[] {true, false}) {
            check("qpid-shared-durable-" + (global ? "without" : "with") + "-client-id", t -> {
                Connection c = global ? connect(t) : identified(t);
                Session s = c.createSession(), second = (global ? connect(t) : c).createSession();
                MessageConsumer a = s.createSharedDurableConsumer(t.topic("t"), t.name), b = second.createSharedDurableConsumer(t.topic("t"), t.name);
                share(t, a, b);
                a.close();
                refused("unsubscribing while it has a consumer", JMSException.class, () -> s.unsubscribe(t.name));
                b.close();
                send(s, t.topic("t"), "kept");
                try (MessageConsumer in = s.createSharedDurableConsumer(t.topic("t"), t.name)) {
                    expect(in, "kept");
                }
                send(s, t.topic("t"), "deleted");
                s.unsubscribe(t.name);
                refused("a second unsubscribe", InvalidDestinationException.class, () -> s.unsubscribe(t.name));
                nothing("the subscription is new", s.createSharedDurableConsumer(t.topic("t"), t.name));
            });
        }

        check("qpid-shared-with-other-terms", t -> {
            Session s = auto(t), other = auto(t);
            MessageConsumer durable = s.createSharedDurableConsumer(t.topic("t"), t.name), brief = s.createSharedConsumer(t.topic("t"), t.name);
            refused("another topic", JMSException.class, () -> other.createSharedDurableConsumer(t.topic("u"), t.name));
            refused("another selector", JMSException.class, () -> other.createSharedConsumer(t.topic("t"), t.name, "n = 1"));
            send(s, t.topic("t"), "a");
            expect(durable, "a");
            expect(brief, "a");
            durable.close();
            send(s, t.topic("t"), "for the old topic");
            MessageConsumer changed = other.createSharedDurableConsumer(t.topic("u"), t.name);
            send(s, t.topic("u"), "for the new");
            expect(changed, "for the new");
        });

        // JMS would have this refused. The broker does not record whether a subscription is shared, so one can change without loss.
        check("qpid-idle-durable-changes-its-kind", t -> {
            Session s = identified(t).createSession();
            s.createDurableConsumer(t.topic("t"), "unshared").close();
            s.createSharedDurableConsumer(t.topic("t"), "shared").close();
            send(s, t.topic("t"), "kept");
            expect(s.createSharedDurableConsumer(t.topic("t"), "unshared"), "kept");
            expect(s.createDurableConsumer(t.topic("t"), "shared"), "kept");
        });
    }

    /** Asserts that two members each get a part of 40 messages, and none twice. */
    static void share(Check t, MessageConsumer a, MessageConsumer b) throws Exception {
        List<String> first = listen(a), second = listen(b);
        send(auto(t), t.topic("t"), PERSISTENT, numbers(0, 40));
        eventually("all have come", () -> first.size() + second.size() >= 40);
        same("messages", numbers(0, 40), sorted(first, second));
        that(!first.isEmpty() && !second.isEmpty(), "one member got all");
    }
}
