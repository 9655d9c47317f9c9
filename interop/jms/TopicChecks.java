import static javax.jms.DeliveryMode.NON_PERSISTENT;
import static javax.jms.DeliveryMode.PERSISTENT;
import static javax.jms.Session.AUTO_ACKNOWLEDGE;
import static javax.jms.Session.SESSION_TRANSACTED;

import java.util.*;
import javax.jms.*;
import org.fusesource.mqtt.client.QoS;

/** Topics and durable subscriptions. */
final class TopicChecks extends Kit {
    static void define() {
        check("topic-fan-out-and-no-local", t -> {
            Topic topic = t.topic("t");
            Connection own = t.connect();
            Session s = session(own, AUTO_ACKNOWLEDGE), other = t.auto();
            send(s, topic, "before anyone listens");
            MessageConsumer local = s.createConsumer(topic), remote = other.createConsumer(topic);
            MessageConsumer noLocal = session(own, AUTO_ACKNOWLEDGE).createConsumer(topic, null, true);
            MessageConsumer namesake = other.createConsumer(t.queue("t"));
            send(s, topic, PERSISTENT, numbers(0, 30));
            expect(local, numbers(0, 30));
            expect(remote, numbers(0, 30));
            send(other, topic, "foreign");
            expect(noLocal, "foreign");
            nothing("a queue with the topic's name is another destination", namesake);
        });

        check("topic-wildcards", t -> {
            Session s = t.auto();
            MessageConsumer one = s.createConsumer(t.topic("*.temp")), rest = s.createConsumer(t.topic("home.>"));
            for (String name : List.of("home.temp", "home.attic.temp", "car.temp", "car.temp.max", "homes.x", "home.door")) {
                send(s, t.topic(name), name);
            }
            send(s, t.topic("home.temp"), END);
            same("*.temp", List.of("home.temp", "car.temp"), untilEnd(one));
            same("JMSDestination", t.topic("home.temp"), next(rest).getJMSDestination());
            same("home.>", List.of("home.attic.temp", "home.door"), untilEnd(rest));
        });

        check("durable-offline-and-selector-change", t -> {
            Topic topic = t.topic("t");
            Session out = t.auto();
            Connection c = t.identified();
            session(c, AUTO_ACKNOWLEDGE).createDurableSubscriber(topic, "sub", "n < 6", false);
            c.close();
            for (int i = 0; i < 9; i++) send(out, topic, message(out, "" + i, "n", i));
            c = t.identified();
            expect(session(c, AUTO_ACKNOWLEDGE).createDurableSubscriber(topic, "sub", "n < 6", false), numbers(0, 3));
            c.close();
            Session s = session(t.identified(), AUTO_ACKNOWLEDGE);
            MessageConsumer sub = s.createDurableSubscriber(topic, "sub", "n < 6", false);
            expect(sub, numbers(3, 6));
            nothing("the selector also applies while offline", sub);
            sub.close();
            send(out, topic, message(out, "backlog of the old selector", "n", 5));
            sub = s.createDurableSubscriber(topic, "sub", "n > 4", false);
            send(out, topic, message(out, "low", "n", 1), message(out, "high", "n", 8));
            expect(sub, "high");
        });

        check("durable-unsubscribe", t -> {
            Topic topic = t.topic("t");
            Connection c = t.identified();
            Session s = session(c, AUTO_ACKNOWLEDGE);
            MessageConsumer sub = s.createDurableSubscriber(topic, "sub");
            refused("a second consumer on the subscription", JMSException.class,
                () -> session(c, AUTO_ACKNOWLEDGE).createDurableSubscriber(topic, "sub"));
            refused("unsubscribing while it is in use", JMSException.class, () -> s.unsubscribe("sub"));
            sub.close();
            send(s, topic, "backlog");
            s.unsubscribe("sub");
            refused("unsubscribing twice", InvalidDestinationException.class, () -> s.unsubscribe("sub"));
            sub = s.createDurableSubscriber(topic, "sub");
            send(s, topic, "new");
            expect(sub, "new");
        });

        check("durable-duplicate-client-id", t -> {
            Connection first = t.identified();
            refused("a second connection with the client id", InvalidClientIDException.class, () -> t.open(TCP).setClientID(t.name));
            send(session(first, AUTO_ACKNOWLEDGE), t.queue("q"), "the first is unharmed");
            first.close();
            expect(session(t.identified(), AUTO_ACKNOWLEDGE).createConsumer(t.queue("q")), "the first is unharmed");
        });

        check("topic-retroactive", t -> {
            t.mqtt("sensor", true).publish(t.name + "/temp", noise(3), QoS.AT_LEAST_ONCE, true);
            Session s = t.auto();
            send(s, t.topic("label"), message(s, "attic", "ActiveMQ.Retain", true));
            nothing("it did not ask for the past", s.createConsumer(t.topic("temp")));
            Message m = next(s.createConsumer(t.topic("temp?consumer.retroactive=true")));
            same("retained by MQTT", noise(3), bytes(m));
            same("ActiveMQ.Retained", true, m.getBooleanProperty("ActiveMQ.Retained"));
            expect(s.createConsumer(t.topic("label?consumer.retroactive=true")), "attic");
        });

        beyondActiveMq("topic-small-prefetch-and-transaction", t -> {
            Session tx = session(t.connect("jms.prefetchPolicy.all=2", NO_DELAY), SESSION_TRANSACTED);
            MessageConsumer c = tx.createConsumer(t.topic("t"));
            send(t.auto(), t.topic("t"), NON_PERSISTENT, numbers(0, 20));
            expect(c, numbers(0, 10));
            tx.rollback();
            expect(c, numbers(0, 20));
            tx.commit();
            nothing("all is committed", c);
        });

        check("durable-no-local", t -> {
            Session s = session(t.identified(), AUTO_ACKNOWLEDGE);
            MessageConsumer sub = s.createDurableSubscriber(t.topic("t"), "sub", null, true);
            send(s, t.topic("t"), "own");
            send(t.auto(), t.topic("t"), "foreign");
            expect(sub, "foreign");
        });
    }
}
