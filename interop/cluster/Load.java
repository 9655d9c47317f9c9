import static javax.transaction.xa.XAResource.*;

import java.util.*;
import javax.jms.*;
import javax.transaction.xa.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.XATransactionId;

/**
 * Load URL: two streams of numbers through the stock client, one in local transactions and one in XA. Each is sent to STREAM.in, and moved from
 * there to STREAM.out. Once standard input ends, STREAM.out is read. The lines that it prints are those of the ledger in load_test.go.
 */
public class Load {
    static final int BATCH = 4, PACE_MS = 100;
    static final String END = "end";
    /** The client's own filter would hide what the broker repeats. */
    static final String UNFILTERED = "&jms.checkForDuplicates=false";
    static String url;
    static volatile boolean stopping;

    interface Step { void run() throws Exception; }

    /** Runs work in transactions, and names each outcome: confirmed, refused or unknown. */
    interface Transactions {
        Session session();

        String run(boolean commit, Step work) throws Exception;
    }

    record Local(Session session) implements Transactions {
        public String run(boolean commit, Step work) throws Exception {
            try {
                work.run();
                if (commit) {
                    session.commit();
                    return "confirmed";
                }
            } catch (JMSException e) {
                System.err.println(e);
                rollBack();
                return commit ? "unknown" : "refused";
            }
            rollBack();
            return "refused";
        }

        void rollBack() {
            try {
                session.rollback();
            } catch (JMSException e) {
                System.err.println(e);
            }
        }
    }

    /** A transaction manager that presumes abort. No outcome is unknown to it. */
    static final class Xa implements Transactions {
        final XASession session;
        final XAResource resource;
        final byte[] name;
        long count;

        Xa(String name) throws JMSException {
            XAConnection connection = new ActiveMQXAConnectionFactory(url + UNFILTERED).createXAConnection();
            connection.start();
            this.session = connection.createXASession();
            this.resource = session.getXAResource();
            this.name = name.getBytes();
        }

        public Session session() {
            return session;
        }

        public String run(boolean commit, Step work) throws Exception {
            XATransactionId xid = new XATransactionId();
            xid.setFormatId(1);
            xid.setGlobalTransactionId(name);
            xid.setBranchQualifier(Long.toString(++count).getBytes());
            boolean decided = false;
            try {
                resource.start(xid, TMNOFLAGS);
                try {
                    work.run();
                } finally {
                    resource.end(xid, TMSUCCESS);
                }
                if (resource.prepare(xid) == XA_RDONLY) return "confirmed";
                decided = commit;
                if (commit) resource.commit(xid, false);
                else resource.rollback(xid);
            } catch (XAException | JMSException e) {
                System.err.println(e);
                if (!decided) attempt(() -> resource.rollback(xid));
                while (!recover(decided ? xid : null)) Thread.sleep(PACE_MS);
            }
            return decided ? "confirmed" : "refused";
        }

        /** Commits this branch if it is still prepared, and rolls back the others. */
        boolean recover(Xid decided) throws Exception {
            return attempt(() -> {
                for (Xid found : resource.recover(TMSTARTRSCAN)) {
                    if (!Arrays.equals(found.getGlobalTransactionId(), name)) continue;
                    if (decided != null && Arrays.equals(found.getBranchQualifier(), decided.getBranchQualifier())) resource.commit(found, false);
                    else resource.rollback(found);
                }
            });
        }
    }

    static boolean attempt(Step step) throws Exception {
        try {
            step.run();
            return true;
        } catch (XAException e) {
            System.err.println(e);
            return false;
        }
    }

    /** Only a local transaction keeps the client's duplicate filter, which it needs if a failover parts its acknowledgements from its commit. */
    static Session session(boolean transacted) throws JMSException {
        Connection connection = new ActiveMQConnectionFactory(transacted ? url : url + UNFILTERED).createConnection();
        connection.start();
        return connection.createSession(transacted, Session.AUTO_ACKNOWLEDGE);
    }

    static void produce(String stream, Transactions transactions) throws Exception {
        Session session = transactions.session();
        MessageProducer in = session.createProducer(new ActiveMQQueue(stream + ".in"));
        for (int batch = 0; !stopping; batch++) {
            int first = batch * BATCH;
            String outcome = transactions.run(batch % 10 != 9, () -> {
                for (int n = first; n < first + BATCH; n++) in.send(session.createTextMessage(n + " ".repeat(500)));
            });
            for (int n = first; n < first + BATCH; n++) System.out.println(stream + " " + outcome + " " + n);
            Thread.sleep(PACE_MS);
        }
        while (!transactions.run(true, () -> in.send(session.createTextMessage(END))).equals("confirmed")) Thread.sleep(PACE_MS);
    }

    static void move(String stream, Transactions transactions) throws Exception {
        Session session = transactions.session();
        MessageConsumer in = session.createConsumer(new ActiveMQQueue(stream + ".in"));
        MessageProducer out = session.createProducer(new ActiveMQQueue(stream + ".out"));
        while (true) {
            transactions.run(true, () -> {
                Message m = in.receive(1000);
                for (int taken = 1; m != null; m = taken++ < 10 * BATCH ? in.receiveNoWait() : null) {
                    out.send(session.createTextMessage(((TextMessage) m).getText()));
                }
            });
        }
    }

    static void read(String stream) throws Exception {
        MessageConsumer out = session(false).createConsumer(new ActiveMQQueue(stream + ".out"));
        while (true) {
            String text = ((TextMessage) out.receive()).getText().trim();
            System.out.println(stream + (text.equals(END) ? " ended 0" : " received " + text));
        }
    }

    static void background(Step step) {
        new Thread(() -> {
            try {
                step.run();
            } catch (Exception e) {
                e.printStackTrace();
                System.exit(1);
            }
        }).start();
    }

    public static void main(String[] args) throws Exception {
        url = args[0] + "&jms.watchTopicAdvisories=false&jms.redeliveryPolicy.maximumRedeliveries=-1"
            + "&jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";
        background(() -> produce("transacted", new Local(session(true))));
        background(() -> move("transacted", new Local(session(true))));
        background(() -> produce("xa", new Xa("producer")));
        background(() -> move("xa", new Xa("mover")));
        System.in.readAllBytes();
        stopping = true;
        background(() -> read("transacted"));
        background(() -> read("xa"));
    }
}
