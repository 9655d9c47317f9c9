import static javax.jms.DeliveryMode.NON_PERSISTENT;
import static javax.jms.DeliveryMode.PERSISTENT;
import static javax.jms.Session.CLIENT_ACKNOWLEDGE;
import static javax.jms.Session.SESSION_TRANSACTED;

import java.util.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;

/** The destination policies, the redelivery plugin and the store's limit. */
final class PolicyRows extends Compare {
    static final String NO_RETRY = "jms.redeliveryPolicy.maximumRedeliveries=0";

    /** Rolls a message back until it is dead-lettered, and returns the times at which it came. */
    static List<Long> deliveries(Side b, String name, String option) throws Exception {
        Session admin = b.as("admin"), worker = session(b.connect("admin", option), SESSION_TRANSACTED);
        MessageConsumer c = worker.createConsumer(queue(name)), dead = admin.createConsumer(queue("DLQ." + name));
        send(admin, queue(name), "poison");
        List<Long> times = new ArrayList<>();
        for (long end = now() + CHECK_MS; dead.receiveNoWait() == null; that(now() < end, "no dead letter")) {
            if (c.receive(50) != null) {
                times.add(now());
                worker.rollback();
            }
        }
        return times;
    }

    static Message rejected(Side b, String name, int mode) throws Exception {
        Session admin = b.as("admin"), worker = session(b.connect("admin", NO_RETRY), SESSION_TRANSACTED);
        send(admin, queue(name), mode, List.of("bad"));
        next(worker.createConsumer(queue(name)));
        worker.rollback();
        return next(admin.createConsumer(queue("DLQ." + name)));
    }

    static void define() {
        both("memoryLimit of 1 MB; 400 persistent messages of 10 KB", "400", b -> {
            Session shop = b.as("shop");
            send(shop, queue("orders.backlog"), PERSISTENT, Collections.nCopies(400, "x".repeat(10_000)));
            return drain(b.as("admin"), "orders.backlog").size();
        });

        both("redeliveryPlugin, and a client that does not retry", "4, a second apart: true", b -> {
            List<Long> times = deliveries(b, "work.once", NO_RETRY);
            boolean apart = true;
            // ActiveMQ's scheduler rounds a due time down to a whole second.
            for (int i = 2; i < times.size(); i++) apart &= times.get(i) - times.get(i - 2) >= 1000;
            return times.size() + ", a second apart: " + apart;
        });

        both("redeliveryPlugin, and a client with its usual six retries", "22", b -> deliveries(b, "work.usual", NO_DELAY).size());

        both("processExpired off, and on", "[[], stale]", b -> {
            Session admin = b.as("admin");
            MessageConsumer expired = admin.createConsumer(topic("ActiveMQ.Advisory.Expired.Queue.quotes.eur"));
            MessageProducer p = admin.createProducer(null);
            for (String name : List.of("quotes.eur", "rates.eur")) p.send(queue(name), message(admin, "stale"), PERSISTENT, 4, 1000);
            String kept = text(next(admin.createConsumer(queue("DLQ.rates.eur"))));
            next(expired);
            List<String> dead = new ArrayList<>(drain(admin, "ActiveMQ.DLQ"));
            dead.addAll(drain(admin, "DLQ.quotes.eur"));
            return List.of(dead, kept);
        });

        both("processNonPersistent", "bad", b -> text(rejected(b, "orders.fleeting", NON_PERSISTENT)));

        both("a dead letter's expiration, in days", "[7, 0]", b -> List.of(
            Math.round((rejected(b, "orders.bad", PERSISTENT).getJMSExpiration() - System.currentTimeMillis()) / 86_400_000.0),
            rejected(b, "other.bad", PERSISTENT).getJMSExpiration()));

        both("queuePrefetch of 1; a busy worker, 20 messages and an idle worker", "18", b -> {
            Session admin = b.as("admin");
            MessageConsumer busy = b.as("billing").createConsumer(queue("orders.work"));
            send(admin, queue("orders.work"), PERSISTENT, numbers(0, 20));
            next(busy);
            eventually("the busy worker has prefetched", () -> MonitoringRows.queueAttribute(b, "orders.work", "DispatchCount").asInt() >= 2);
            send(admin, queue("orders.work"), END);
            return untilEnd(b.as("billing").createConsumer(queue("orders.work"))).size();
        });

        both("allConsumersExclusiveByDefault", "[10, 0]", b -> {
            Session admin = b.as("admin");
            List<String> first = listen(b.as("admin").createConsumer(queue("ledger.main"))), second = listen(b.as("admin").createConsumer(queue("ledger.main")));
            send(admin, queue("ledger.main"), PERSISTENT, numbers(0, 10));
            eventually("all have come", () -> first.size() + second.size() == 10);
            return List.of(first.size(), second.size());
        });

        both("lastImageSubscriptionRecoveryPolicy, for a retroactive subscriber and a plain one", "[[3], []]", b -> {
            Session admin = b.as("admin");
            send(admin, topic("prices.gold"), "1", "2", "3");
            MessageConsumer late = admin.createConsumer(topic("prices.gold?consumer.retroactive=true")), plain = admin.createConsumer(topic("prices.gold"));
            send(admin, topic("prices.gold"), END);
            return List.of(untilEnd(late), untilEnd(plain));
        });

        both("gcInactiveDestinations: an empty queue, one with a message, and one without the policy", "[false, true, true]", b -> {
            ActiveMQConnection c = b.connect("admin");
            Session admin = session(c, CLIENT_ACKNOWLEDGE);
            send(admin, queue("reply.full"), "x");
            admin.createConsumer(queue("idle.kept")).close();
            MessageConsumer last = admin.createConsumer(queue("reply.empty"));
            Set<?> known = c.getDestinationSource().getQueues();
            eventually("the queue is known", () -> known.contains(queue("reply.empty")));
            last.close();
            eventually("the queue has gone", () -> !known.contains(queue("reply.empty")));
            return List.of("reply.empty", "reply.full", "idle.kept").stream().map(name -> known.contains(queue(name))).toList();
        });
    }

    /** This comes last, since it fills the store. */
    static void defineFullStore() {
        both("sendFailIfNoSpaceAfterTimeout, and StorePercentUsage", "ResourceAllocationException, after 3 s: true, nearly full: true", b -> {
            Session admin = b.as("admin");
            for (int sent = 0; sent < 400; sent++) {
                BytesMessage m = admin.createBytesMessage();
                m.writeBytes(noise(256 << 10));
                long start = now();
                try {
                    send(admin, queue("reply.fill"), m); // its policy has no memoryLimit, at which ActiveMQ would stop first
                } catch (JMSException e) {
                    return e.getClass().getSimpleName() + ", after 3 s: " + (now() - start >= 2900)
                        + ", nearly full: " + (MonitoringRows.brokerAttribute(b, "StorePercentUsage").asInt() >= 95);
                }
            }
            return "twice the limit was taken";
        });
    }
}
