import static javax.jms.Session.SESSION_TRANSACTED;

import java.util.*;
import javax.jms.*;
import javax.jms.Queue;

/** Large transactions and deep backlogs. */
final class ScaleChecks extends Kit {
    /** Sends the texts 0 to count - 1 in one transaction, each with its number as the property n. */
    static void fill(Check t, Queue q, int count) throws JMSException {
        t.deadline += 4 * CHECK_MS; // These checks are about size, and must not fail because the machine is busy.
        Session tx = session(t.connect(), SESSION_TRANSACTED);
        MessageProducer p = tx.createProducer(q);
        for (int i = 0; i < count; i++) p.send(message(tx, "" + i, "n", i));
        tx.commit();
    }

    static void define() {
        beyondActiveMq("scale-transaction-of-100000", t -> {
            int count = 100_000;
            fill(t, t.queue("in"), count);
            Connection c = t.connect();
            Session tx = session(c, SESSION_TRANSACTED);
            MessageConsumer in = tx.createConsumer(t.queue("in"));
            MessageProducer out = tx.createProducer(t.queue("out"));
            for (int i = 0; i < count; i++) out.send(expect(in, "" + i));
            tx.commit();
            c.close();
            t.holds(t.queue("in"), List.of());
            t.holds(t.queue("out"), numbers(0, count));
        });

        beyondActiveMq("scale-deep-selector-and-browser", t -> {
            int count = 20_000;
            Queue q = t.queue("q");
            fill(t, q, count);
            Session s = t.auto();
            same("browsing", numbers(0, count), browse(s.createBrowser(q)));
            same("browsing with a selector", numbers(count - 2, count), browse(s.createBrowser(q, "n >= " + (count - 2))));
            expect(s.createConsumer(q, "n = " + (count - 1)), "" + (count - 1));
            expect(t.auto("jms.prefetchPolicy.all=0").createConsumer(q, "n = " + (count - 2)), "" + (count - 2));
            t.holds(q, numbers(0, count - 2));
        });
    }
}
