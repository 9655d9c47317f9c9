import static java.nio.charset.StandardCharsets.UTF_8;
import static javax.jms.Session.AUTO_ACKNOWLEDGE;
import static javax.transaction.xa.XAResource.TMJOIN;
import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.TMSTARTRSCAN;
import static javax.transaction.xa.XAResource.TMSUCCESS;
import static javax.transaction.xa.XAResource.XA_OK;
import static javax.transaction.xa.XAResource.XA_RDONLY;

import java.util.*;
import java.util.stream.*;
import javax.jms.*;
import javax.jms.Queue;
import javax.transaction.xa.*;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;

/** The broker as an XA resource. The checks play the transaction manager. */
final class XaChecks extends Kit {
    /** An XA session on a connection of its own. */
    record Branch(XAConnection connection, XASession session, XAResource resource) {
        static Branch open(Check t) throws JMSException {
            return open(t, TCP + "?" + NO_DELAY);
        }

        static Branch open(Check t, String url) throws JMSException {
            XAConnection c = new ActiveMQXAConnectionFactory(url).createXAConnection();
            t.own(c::close);
            c.start();
            XASession s = c.createXASession();
            return new Branch(c, s, s.getXAResource());
        }

        Xid work(Xid xid, int flags, Step step) throws Exception {
            resource.start(xid, flags);
            step.run();
            resource.end(xid, TMSUCCESS);
            return xid;
        }

        /** The branch names of the check's prepared transactions. */
        List<String> inDoubt(Check t) throws XAException {
            return Stream.of(resource.recover(TMSTARTRSCAN))
                .filter(x -> x.getFormatId() == 77 && Arrays.equals(x.getGlobalTransactionId(), xid(t, "").getGlobalTransactionId()))
                .map(x -> new String(x.getBranchQualifier(), UTF_8)).sorted().toList();
        }
    }

    static Xid xid(Check t, String branch) {
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(77);
        xid.setGlobalTransactionId(("\0" + t.name).getBytes(UTF_8));
        xid.setBranchQualifier(branch.getBytes(UTF_8));
        return xid;
    }

    static void failsWith(String what, int code, Step step) throws Exception {
        try {
            step.run();
        } catch (XAException e) {
            same(what, code, e.errorCode);
            return;
        }
        throw new AssertionError(what + ": was accepted");
    }

    static void define() {
        XaFailoverChecks.define();

        check("xa-commit", t -> {
            send(t.auto(), t.queue("in"), "a", "b");
            Branch b = Branch.open(t);
            MessageConsumer in = b.session.createConsumer(t.queue("in")), out = t.auto().createConsumer(t.queue("out"));
            Xid two = b.work(xid(t, "two"), TMNOFLAGS, () -> send(b.session, t.queue("out"), text(expect(in, "a"))));
            same("vote", XA_OK, b.resource.prepare(two));
            same("in doubt", List.of("two"), b.inDoubt(t));
            nothing("it is only prepared", out);
            b.resource.commit(two, false);
            expect(out, "a");
            b.resource.commit(b.work(xid(t, "one"), TMNOFLAGS, () -> send(b.session, t.queue("out"), text(expect(in, "b")))), true);
            expect(out, "b");
            same("in doubt", List.of(), b.inDoubt(t));
            b.connection.close();
            t.holds(t.queue("in"), List.of());
        });

        check("xa-rollback", t -> {
            send(t.auto(), t.queue("in"), "a");
            Branch b = Branch.open(t);
            MessageConsumer in = b.session.createConsumer(t.queue("in"));
            for (boolean prepare : new boolean[] {false, true}) {
                Xid xid = b.work(xid(t, "" + prepare), TMNOFLAGS, () -> send(b.session, t.queue("out"), text(expect(in, "a"))));
                if (prepare) b.resource.prepare(xid);
                b.resource.rollback(xid);
            }
            b.resource.commit(b.work(xid(t, "last"), TMNOFLAGS, () -> delivery(3, expect(in, "a"))), true);
            b.connection.close();
            t.holds(t.queue("in"), List.of());
            t.holds(t.queue("out"), List.of());
        });

        beyondActiveMq("xa-read-only-and-unknown", t -> {
            Branch b = Branch.open(t);
            same("vote without work", XA_RDONLY, b.resource.prepare(b.work(xid(t, "idle"), TMNOFLAGS, () -> { })));
            same("in doubt", List.of(), b.inDoubt(t));
            failsWith("commit of an unknown branch", XAException.XAER_NOTA, () -> b.resource.commit(xid(t, "none"), false));
            failsWith("prepare of an unknown branch", XAException.XAER_NOTA, () -> b.resource.prepare(xid(t, "none")));
            failsWith("rollback of an unknown branch", XAException.XAER_NOTA, () -> b.resource.rollback(xid(t, "none")));
        });

        // Connections to one broker are one resource manager, so a transaction manager joins them into one branch.
        check("xa-join-across-connections", t -> {
            Branch a = Branch.open(t), b = Branch.open(t), manager = Branch.open(t);
            that(a.resource.isSameRM(b.resource), "two connections should be the same resource manager");
            send(t.auto(), t.queue("in"), "taken");
            MessageConsumer in = b.session.createConsumer(t.queue("in"));
            Xid xid = a.work(xid(t, "joined"), TMNOFLAGS, () -> send(a.session, t.queue("out"), "1"));
            b.work(xid, TMJOIN, () -> send(b.session, t.queue("out"), text(expect(in, "taken"))));
            a.work(xid, TMJOIN, () -> send(a.session, t.queue("out"), "3"));
            a.resource.prepare(xid);
            manager.resource.commit(xid, false);
            b.connection.close();
            t.holds(t.queue("out"), List.of("1", "taken", "3"));
            t.holds(t.queue("in"), List.of());
        });

        // A container closes the consumer before the transaction manager ends the transaction.
        check("xa-consumer-closed-first", t -> {
            send(t.auto(), t.queue("in"), "a", "b");
            Branch b = Branch.open(t);
            for (String outcome : List.of("rollback", "commit")) {
                Xid xid = b.work(xid(t, outcome), TMNOFLAGS, () -> {
                    MessageConsumer in = b.session.createConsumer(t.queue("in"));
                    expect(in, "a");
                    in.close();
                });
                b.resource.prepare(xid);
                if (outcome.equals("commit")) b.resource.commit(xid, false);
                else b.resource.rollback(xid);
            }
            t.holds(t.queue("in"), List.of("b"));
        });

        beyondActiveMq("xa-connection-lost", t -> {
            send(t.auto(), t.queue("in"), "prepared", "open");
            Branch b = Branch.open(t);
            MessageConsumer in = b.session.createConsumer(t.queue("in"));
            for (String name : List.of("prepared", "open")) {
                b.work(xid(t, name), TMNOFLAGS, () -> send(b.session, t.queue("out"), text(expect(in, name))));
            }
            b.resource.prepare(xid(t, "prepared"));
            cut(b.connection);
            t.holds(t.queue("in"), List.of("open"));
            Branch manager = Branch.open(t);
            same("in doubt", List.of("prepared"), manager.inDoubt(t));
            manager.resource.rollback(xid(t, "prepared"));
            t.holds(t.queue("in"), List.of("prepared"));
            t.holds(t.queue("out"), List.of());
        });

        check("crash-xa-recovery", t -> {
            Queue in = t.queue("in"), out = t.queue("out");
            Connection subscriber = t.identified();
            session(subscriber, AUTO_ACKNOWLEDGE).createDurableSubscriber(t.topic("t"), "sub");
            subscriber.close();
            send(t.auto(), in, "commit", "rollback", "open");
            Branch before = Branch.open(t);
            MessageConsumer consumer = before.session.createConsumer(in);
            for (String name : List.of("commit", "rollback", "open")) {
                before.work(xid(t, name), TMNOFLAGS, () -> {
                    send(before.session, out, text(expect(consumer, name)));
                    send(before.session, t.topic("t"), name);
                });
                if (!name.equals("open")) before.resource.prepare(xid(t, name));
            }
            t.crash();
            t.holds(in, List.of("open"));
            t.holds(out, List.of());
            Branch after = Branch.open(t);
            same("in doubt", List.of("commit", "rollback"), after.inDoubt(t));
            after.resource.commit(xid(t, "commit"), false);
            after.resource.rollback(xid(t, "rollback"));
            t.crash();
            same("in doubt once decided", List.of(), Branch.open(t).inDoubt(t));
            t.holds(in, List.of("rollback"));
            t.holds(out, List.of("commit"));
            Session s = session(t.identified(), AUTO_ACKNOWLEDGE);
            send(s, t.topic("t"), END);
            same("durable subscriber", List.of("commit"), untilEnd(s.createDurableSubscriber(t.topic("t"), "sub")));
        });
    }
}
