import static javax.transaction.xa.XAException.XAER_PROTO;
import static javax.transaction.xa.XAException.XAER_RMFAIL;
import static javax.transaction.xa.XAException.XA_RBROLLBACK;
import static javax.transaction.xa.XAResource.TMJOIN;
import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.XA_OK;

import java.net.*;
import java.net.http.*;
import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.transaction.xa.*;

/** An xid has one state, whatever a failover: client replays and however connections overlap. */
final class XaFailoverChecks extends Kit {
    enum Fault {
        /** Both ends see the line go. */
        CUT("xa-failover-cut-"),
        /** To the broker the old connection still looks alive. */
        HALF_OPEN("xa-failover-half-open-"),
        SIGKILL("crash-xa-failover-");

        final String prefix;

        Fault(String prefix) {
            this.prefix = prefix;
        }
    }

    /** An XA client that reconnects through a line, and what its ExceptionListener has heard. */
    record Client(Check t, FailoverChecks.Line line, XaChecks.Branch branch, List<JMSException> heard) {
        static Client open(Check t) throws Exception {
            FailoverChecks.Line line = t.own(new FailoverChecks.Line());
            XaChecks.Branch branch = XaChecks.Branch.open(t, "failover:(" + line.url + ")?useExponentialBackOff=false"
                + "&initialReconnectDelay=200&jms.watchTopicAdvisories=false&" + NO_DELAY);
            List<JMSException> heard = new CopyOnWriteArrayList<>();
            branch.connection().setExceptionListener(heard::add);
            return new Client(t, line, branch, heard);
        }

        XAResource resource() {
            return branch.resource();
        }

        /** Begins and ends a branch that sends these texts. */
        Xid sends(String name, String... texts) throws Exception {
            return branch.work(XaChecks.xid(t, name), TMNOFLAGS, () -> send(branch.session(), t.queue("out"), texts));
        }

        /** Returns once the client has reconnected and replayed its state. */
        void suffer(Fault fault) throws Exception {
            List<Socket> old = List.copyOf(line.brokers);
            line.down = true;
            line.drop();
            if (fault == Fault.SIGKILL) t.crash();
            if (fault != Fault.HALF_OPEN) for (Socket s : old) s.close();
            line.down = false;
            branch.inDoubt(t);
            that(line.brokers.size() > old.size(), "the client should have reconnected");
        }

        /** Wants the connection to be good for another branch, and the queue then to hold these texts before that one's. */
        void leaves(String... texts) throws Exception {
            same("in doubt", List.of(), branch.inDoubt(t));
            Xid last = sends("last", END);
            resource().prepare(last);
            resource().commit(last, false);
            same("stored", List.of(texts), untilEnd(t.auto().createConsumer(t.queue("out"))));
        }

        void heardNothing() throws Exception {
            Thread.sleep(QUIET_MS); // the listener has a thread of its own
            same("calls of the ExceptionListener", List.of(), heard);
        }
    }

    /** Waits for an XA call, and returns XA_OK or the code of its exception. */
    static int outcome(Future<?> call) throws Exception {
        try {
            call.get();
            return XA_OK;
        } catch (ExecutionException e) {
            if (e.getCause() instanceof XAException refusal) return refusal.errorCode;
            throw e;
        }
    }

    static void define() {
        for (Fault fault : Fault.values()) define(fault);
        defineHeldPrepare();
    }

    static void define(Fault fault) {
        beyondActiveMq(fault.prefix + "commit-reply-lost", t -> {
            Client c = Client.open(t);
            Xid xid = c.sends("x", "a", "b");
            same("vote", XA_OK, c.resource().prepare(xid));
            Future<?> commit = c.line.loseAnswerTo(() -> c.resource().commit(xid, false));
            c.suffer(fault);
            commit.get();
            c.leaves("a", "b");
            c.heardNothing();
        });

        beyondActiveMq(fault.prefix + "one-phase-reply-lost", t -> {
            Client c = Client.open(t);
            Xid xid = c.sends("x", "a", "b");
            Future<?> commit = c.line.loseAnswerTo(() -> c.resource().commit(xid, true));
            c.suffer(fault);
            // The client does not repeat a one-phase commit: it says by itself that the outcome is unknown.
            same("outcome", XAER_RMFAIL, outcome(commit));
            c.leaves("a", "b");
            c.heardNothing();
        });

        for (boolean commits : new boolean[] {true, false}) beyondActiveMq(fault.prefix + (commits ? "prepared-commits" : "prepared-rolls-back"), t -> {
            send(t.auto(), t.queue("in"), "a");
            Client c = Client.open(t);
            MessageConsumer in = c.branch.session().createConsumer(t.queue("in"));
            Xid xid = c.branch.work(XaChecks.xid(t, "x"), TMNOFLAGS, () -> send(c.branch.session(), t.queue("out"), text(expect(in, "a"))));
            same("vote", XA_OK, c.resource().prepare(xid));
            c.suffer(fault);
            same("in doubt", List.of("x"), c.branch.inDoubt(t));
            if (commits) c.resource().commit(xid, false);
            else c.resource().rollback(xid);
            c.leaves(commits ? new String[] {"a"} : new String[0]);
            c.heardNothing();
            c.branch.connection().close();
            t.holds(t.queue("in"), commits ? List.of() : List.of("a"));
        });

        // The client replays the send but not the acknowledgement.
        for (boolean onePhase : new boolean[] {false, true}) beyondActiveMq(fault.prefix + "consumed-then-" + (onePhase ? "commit" : "prepare"), t -> {
            send(t.auto(), t.queue("in"), "a");
            Client c = Client.open(t);
            MessageConsumer in = c.branch.session().createConsumer(t.queue("in"));
            Xid xid = c.branch.work(XaChecks.xid(t, "x"), TMNOFLAGS, () -> send(c.branch.session(), t.queue("out"), text(expect(in, "a"))));
            c.suffer(fault);
            XaChecks.failsWith("the branch", XA_RBROLLBACK, onePhase ? () -> c.resource().commit(xid, true) : () -> c.resource().prepare(xid));
            c.leaves();
            Xid again = c.branch.work(XaChecks.xid(t, "again"), TMNOFLAGS, () -> that(expect(in, "a").getJMSRedelivered(), "it should be flagged"));
            c.resource().commit(again, true);
            c.branch.connection().close();
            t.holds(t.queue("in"), List.of());
        });

        beyondActiveMq(fault.prefix + "sent-then-prepare", t -> {
            Client c = Client.open(t);
            Xid xid = c.sends("x", "a", "b");
            c.suffer(fault);
            same("vote", XA_OK, c.resource().prepare(xid));
            c.resource().commit(xid, false);
            c.leaves("a", "b");
            c.heardNothing();
        });
    }

    /** Calls the operator's API, and returns its reply. */
    static String api(String method, String path, String body) throws Exception {
        HttpRequest request = HttpRequest.newBuilder(URI.create("http://" + HOST + ":" + (BASE + 5) + "/api/v1" + path))
            .header("Content-Type", "application/json").method(method, HttpRequest.BodyPublishers.ofString(body)).build();
        HttpResponse<String> response = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
        that(response.statusCode() < 300, method + " " + path + ": " + response.body());
        return response.body();
    }

    /** A branch that has sent "first" to a full queue, in a group of its own, and whose prepare waits for room. */
    record Held(Check t, String url, Xid xid, XaChecks.Branch first, Future<?> prepare) {
        static Held begin(Check t) throws Exception {
            api("POST", "/groups", "{\"name\": \"" + t.name + "\", \"policies\": [{\"queue\": \"*.full\", \"max_count\": 1, \"when_full\": \"hold\"}]}");
            api("POST", "/groups/" + t.name + "/users", "{\"name\": \"app\", \"password\": \"secret\"}");
            String url = TCP + "?jms.userName=" + t.name + ":app&jms.password=secret";
            send(plain(t, url), t.queue("full"), "filler");
            XaChecks.Branch first = XaChecks.Branch.open(t, url);
            Xid xid = first.work(XaChecks.xid(t, "x"), TMNOFLAGS, () -> send(first.session(), t.queue("full"), "first"));
            Future<?> prepare = background(() -> same("vote", XA_OK, first.resource().prepare(xid)));
            eventually("the prepare is held", () -> api("GET", "/clients?group=" + t.name, "").contains("\"held\":true"));
            return new Held(t, url, xid, first, prepare);
        }

        static Session plain(Check t, String url) throws JMSException {
            Connection c = t.open(url);
            c.start();
            return session(c, Session.AUTO_ACKNOWLEDGE);
        }

        MessageConsumer consumer(String queue) throws JMSException {
            return plain(t, url).createConsumer(t.queue(queue));
        }
    }

    static void defineHeldPrepare() {
        // The client waits for no answer to a begin or a send, so only the vote can say that they were refused.
        for (boolean failover : new boolean[] {false, true}) beyondActiveMq("xa-held-prepare-joined" + (failover ? "-failover" : ""), t -> {
            Held held = Held.begin(t);
            XaChecks.Branch second = XaChecks.Branch.open(t, failover ? held.url.replace(TCP, "failover:(" + TCP + ")") : held.url);
            second.work(held.xid, TMJOIN, () -> send(second.session(), t.queue("out"), "second"));
            Future<?> vote = background(() -> second.resource().prepare(held.xid));
            MessageConsumer out = held.consumer("out");
            nothing("nothing is committed yet", out);
            MessageConsumer full = held.consumer("full");
            expect(full, "filler");
            held.prepare.get();
            int voted = outcome(vote);
            held.first.resource().commit(held.xid, false);
            expect(full, "first");
            nothing("the second's send came too late", out);
            same("the second's vote", XAER_PROTO, voted);
            same("in doubt", List.of(), second.inDoubt(t));
        });

        beyondActiveMq("xa-held-prepare-rolled-back", t -> {
            Held held = Held.begin(t);
            XaChecks.Branch manager = XaChecks.Branch.open(t, held.url);
            manager.resource().rollback(held.xid);
            same("the prepare's outcome", XA_RBROLLBACK, outcome(held.prepare));
            same("in doubt", List.of(), manager.inDoubt(t));
            MessageConsumer full = held.consumer("full");
            expect(full, "filler");
            send(Held.plain(t, held.url), t.queue("full"), END);
            expect(full, END);
        });
    }
}
