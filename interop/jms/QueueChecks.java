import static javax.jms.DeliveryMode.PERSISTENT;
import static javax.jms.Session.AUTO_ACKNOWLEDGE;
import static javax.jms.Session.SESSION_TRANSACTED;

import java.util.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQQueue;

/** Queues and their consumers. */
final class QueueChecks extends Kit {
    static void define() {
        check("queue-competing-consumers", t -> {
            List<String> a = listen(t.auto().createConsumer(t.queue("q"))), b = listen(t.auto().createConsumer(t.queue("q")));
            send(t.auto(), t.queue("q"), PERSISTENT, numbers(0, 100));
            eventually("100 messages have arrived", () -> a.size() + b.size() >= 100);
            Thread.sleep(QUIET_MS);
            same("what the two received", numbers(0, 100), sorted(a, b));
            that(a.size() >= 25 && b.size() >= 25, "unfair split: " + a.size() + " and " + b.size());
            same("order at one consumer", sorted(a, List.of()), a);
            same("order at the other", sorted(b, List.of()), b);
        });

        check("queue-prefetch-limit", t -> {
            send(t.auto(), t.queue("q"), PERSISTENT, numbers(0, 20));
            var stalled = (org.apache.activemq.ActiveMQMessageConsumer) t.auto("jms.prefetchPolicy.all=5").createConsumer(t.queue("q"));
            eventually("the idle consumer has buffered 5 messages", () -> stalled.getMessageSize() >= 5);
            MessageConsumer worker = t.auto().createConsumer(t.queue("q"));
            expect(worker, numbers(5, 20));
            stalled.close();
            // The application never saw these five, so they are not redeliveries.
            for (Message m : expect(worker, numbers(0, 5))) delivery(1, m);
        });

        check("queue-prefetch-zero-pull", t -> {
            MessageConsumer a = t.auto("jms.prefetchPolicy.all=0").createConsumer(t.queue("q"));
            MessageConsumer b = t.auto("jms.prefetchPolicy.all=0").createConsumer(t.queue("q"));
            same("receiveNoWait on an empty queue", null, a.receiveNoWait());
            long start = now();
            same("receive(600) on an empty queue", null, a.receive(600));
            that(now() - start >= 500, "receive(600) gave up after " + (now() - start) + " ms");
            Session s = t.auto();
            send(s, t.queue("q"), PERSISTENT, numbers(0, 4));
            expect(b, "0");
            expect(a, "1");
            expect(b, "2", "3");
            background(() -> {
                Thread.sleep(QUIET_MS);
                send(s, t.queue("q"), "late");
            });
            same("a blocking receive", "late", text(a.receive()));
        });

        check("queue-browser", t -> {
            Session s = t.auto();
            Queue q = t.queue("q");
            same("an empty queue", List.of(), browse(s.createBrowser(q)));
            for (int i = 0; i < 12; i++) send(s, q, message(s, "" + i, "n", i));
            same("first look", numbers(0, 12), browse(s.createBrowser(q)));
            same("with a selector", numbers(9, 12), browse(s.createBrowser(q, "n > 8")));
            same("with a small prefetch", numbers(0, 12), browse(t.auto("jms.prefetchPolicy.all=2").createBrowser(q)));
            for (Message m : expect(s.createConsumer(q), numbers(0, 12))) delivery(1, m);
        });

        check("queue-exclusive-consumer", t -> {
            Connection first = t.connect();
            MessageConsumer active = session(first, AUTO_ACKNOWLEDGE).createConsumer(t.queue("q?consumer.exclusive=true"));
            MessageConsumer standby = t.auto().createConsumer(t.queue("q?consumer.exclusive=true"));
            send(t.auto(), t.queue("q"), PERSISTENT, numbers(0, 20));
            expect(active, numbers(0, 12));
            nothing("the standby should be idle", standby);
            first.close();
            expect(standby, numbers(12, 20));
        });

        check("queue-message-groups", t -> {
            Connection first = t.connect();
            List<String> a = listen(session(first, AUTO_ACKNOWLEDGE).createConsumer(t.queue("q")));
            List<String> b = listen(t.auto().createConsumer(t.queue("q")));
            Session s = t.auto();
            // Seven groups, so that plain round-robin between two consumers would split every one.
            for (int i = 0; i < 42; i++) send(s, t.queue("q"), message(s, "" + i, "JMSXGroupID", "table" + i % 7));
            eventually("42 messages have arrived", () -> a.size() + b.size() >= 42);
            same("what the two received", numbers(0, 42), sorted(a, b));
            that(!a.isEmpty() && !b.isEmpty(), "one consumer was given every group");
            for (int i = 0; i < 7; i++) {
                int g = i;
                same("group " + g + " at its consumer", numbers(0, 42).stream().filter(n -> Integer.parseInt(n) % 7 == g).toList(),
                    (a.contains("" + g) ? a : b).stream().filter(n -> Integer.parseInt(n) % 7 == g).toList());
            }
            first.close();
            send(s, t.queue("q"), message(s, "moved", "JMSXGroupID", "table" + Integer.parseInt(a.get(0)) % 7));
            eventually("the closed consumer's group has moved", () -> b.contains("moved"));
        });

        check("queue-temporary-request-reply", t -> {
            Session server = t.auto();
            MessageConsumer requests = server.createConsumer(t.queue("requests"));
            Connection caller = t.connect();
            Session client = session(caller, AUTO_ACKNOWLEDGE);
            TemporaryQueue inbox = client.createTemporaryQueue();
            MessageConsumer replies = client.createConsumer(inbox);
            Message ask = message(client, "ping");
            ask.setJMSReplyTo(inbox);
            send(client, t.queue("requests"), ask);
            Message request = expect(requests, "ping"), answer = message(server, "pong");
            answer.setJMSCorrelationID(request.getJMSMessageID());
            Destination replyTo = request.getJMSReplyTo();
            that(replyTo instanceof TemporaryQueue, "JMSReplyTo is not a temporary queue: " + replyTo);
            // The client refuses this send unless an advisory has told it that the queue exists.
            send(server, replyTo, answer);
            same("correlation id", ask.getJMSMessageID(), expect(replies, "pong").getJMSCorrelationID());
            caller.close();
            MessageProducer late = server.createProducer(null);
            eventually("the temporary queue has gone with its connection", () -> {
                try {
                    late.send(replyTo, message(server, "too late"));
                    return false;
                } catch (InvalidDestinationException e) {
                    return true;
                }
            });
        });

        check("queue-wildcard-consumer", t -> {
            Session s = t.auto();
            send(s, t.queue("eu.orders"), "existing");
            MessageConsumer all = s.createConsumer(t.queue("*.orders"));
            expect(all, "existing");
            send(s, t.queue("eu.refunds"), "other");
            send(s, t.queue("us.orders"), "new");
            same("JMSDestination", t.queue("us.orders"), expect(all, "new").getJMSDestination());
            t.holds(t.queue("eu.refunds"), List.of("other"));
        });

        check("queue-send-to-a-wildcard", t -> {
            Session s = t.auto();
            send(s, t.queue("*"), "for one");
            nothing("the pattern does not cover it", s.createConsumer(t.queue("eu.deep")));
            same("JMSDestination", t.queue("*"), expect(s.createConsumer(t.queue("eu")), "for one").getJMSDestination());
        });

        check("queue-consumer-priority", t -> {
            MessageConsumer low = t.auto().createConsumer(t.queue("q"));
            MessageConsumer high = t.auto().createConsumer(t.queue("q?consumer.priority=5"));
            send(t.auto(), t.queue("q"), PERSISTENT, numbers(0, 10));
            expect(high, numbers(0, 10));
            nothing("the other had room for all", low);
        });

        check("queue-group-first-and-closed", t -> {
            Session s = t.auto();
            MessageConsumer c = s.createConsumer(t.queue("q"));
            int[] sequences = {1, 2, -1, 1};
            for (int n : sequences) send(s, t.queue("q"), message(s, "" + n, "JMSXGroupID", "g", "JMSXGroupSeq", n));
            for (int n : sequences) {
                Message m = expect(c, "" + n);
                same("sequence, and whether it is the first", List.of(n, n == 1),
                    List.of(m.getIntProperty("JMSXGroupSeq"), m.getBooleanProperty("JMSXGroupFirstForConsumer")));
            }
        });

        check("queue-browser-without-prefetch", t -> {
            Queue q = t.queue("q");
            send(t.auto(), q, PERSISTENT, numbers(0, 5));
            same("browsing", numbers(0, 5), browse(t.auto("jms.prefetchPolicy.all=0").createBrowser(q)));
            Session tx = session(t.connect("jms.prefetchPolicy.all=2"), SESSION_TRANSACTED);
            same("in a transaction", numbers(0, 5), browse(tx.createBrowser(q)));
            t.holds(q, numbers(0, 5));
        });

        check("queue-pull-in-a-transaction", t -> {
            send(t.auto(), t.queue("q"), PERSISTENT, numbers(0, 4));
            Session tx = session(t.connect("jms.prefetchPolicy.all=0"), SESSION_TRANSACTED);
            MessageConsumer c = tx.createConsumer(t.queue("q"));
            same("receiveNoWait", "0", text(c.receiveNoWait()));
            expect(c, "1");
            tx.commit();
            t.holds(t.queue("q"), numbers(2, 4));
        });

        check("queue-destroy", t -> {
            ActiveMQConnection c = t.connect();
            send(session(c, AUTO_ACKNOWLEDGE), t.queue("q"), "gone");
            c.destroyDestination((ActiveMQQueue) t.queue("q"));
            t.holds(t.queue("q"), List.of());
        });
    }
}
