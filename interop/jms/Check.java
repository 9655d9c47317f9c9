import static javax.jms.Session.AUTO_ACKNOWLEDGE;

import java.util.*;
import java.util.concurrent.*;
import java.util.stream.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.fusesource.mqtt.client.BlockingConnection;
import org.fusesource.mqtt.client.MQTT;

/** One check, with the destinations and connections that belong to it. */
final class Check extends Kit {
    final String name;
    final Body body;
    final boolean beyondActiveMq;
    final Deque<AutoCloseable> resources = new ConcurrentLinkedDeque<>();
    Phaser crashes;
    volatile long deadline;
    volatile boolean over;

    Check(String name, Body body, boolean beyondActiveMq) {
        this.name = name;
        this.body = body;
        this.beyondActiveMq = beyondActiveMq;
    }

    Queue queue(String suffix) {
        return new ActiveMQQueue(name + "." + suffix);
    }

    Topic topic(String suffix) {
        return new ActiveMQTopic(name + "." + suffix);
    }

    <R extends AutoCloseable> R own(R resource) {
        resources.push(resource);
        return resource;
    }

    /** A connection that is not started yet. */
    ActiveMQConnection open(String url) throws JMSException {
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(url);
        factory.setTrustedPackages(List.of("java.lang", "java.util"));
        ActiveMQConnection c = (ActiveMQConnection) factory.createConnection();
        own(c::close);
        return c;
    }

    /** A started connection; the options go into the query part of its URL. */
    ActiveMQConnection connect(String... options) throws JMSException {
        ActiveMQConnection c = open(options.length == 0 ? TCP : TCP + "?" + String.join("&", options));
        c.start();
        return c;
    }

    /** A started connection with this check's own client id, whose acknowledgements wait for the broker. */
    ActiveMQConnection identified() throws JMSException {
        return connect("jms.clientID=" + name, "jms.sendAcksAsync=false");
    }

    ActiveMQConnection failover(String url, String... options) throws JMSException {
        ActiveMQConnection c = open("failover:(" + url + ")?useExponentialBackOff=false&initialReconnectDelay=200"
            + Stream.of(options).map(o -> "&" + o).collect(Collectors.joining()));
        c.start();
        return c;
    }

    /** An AUTO_ACKNOWLEDGE session on a connection of its own. */
    Session auto(String... options) throws JMSException {
        return session(connect(options), AUTO_ACKNOWLEDGE);
    }

    BlockingConnection mqtt(String id, boolean cleanSession) throws Exception {
        MQTT mqtt = new MQTT();
        mqtt.setHost(HOST, BASE);
        mqtt.setVersion("3.1.1");
        mqtt.setClientId(name + "-" + id);
        mqtt.setCleanSession(cleanSession);
        mqtt.setConnectAttemptsMax(1);
        mqtt.setReconnectAttemptsMax(0);
        BlockingConnection c = mqtt.blockingConnection();
        own(c::kill);
        c.connect();
        return c;
    }

    /** Asserts that the queue holds these texts and no others, by consuming it from a new connection. */
    void holds(Queue queue, List<String> texts) throws JMSException {
        Connection c = connect();
        MessageConsumer consumer = session(c, AUTO_ACKNOWLEDGE).createConsumer(queue);
        expect(consumer, texts);
        nothing(queue + " should hold nothing more" + caller(), consumer);
        c.close();
    }

    /** Waits for the other crash checks; the broker is then sent SIGKILL and started again on the same data. */
    void crash() {
        that(!over, "timed out");
        deadline = Long.MAX_VALUE;
        crashes.arriveAndAwaitAdvance();
        deadline = now() + CHECK_MS;
        that(Broker.trouble == null, Broker.trouble);
    }

    /** Runs the check, prints its line and says whether it passed. */
    boolean run() throws InterruptedException {
        deadline = now() + CHECK_MS;
        Future<?> result = background(() -> {
            that(Broker.trouble == null, Broker.trouble);
            body.run(this);
        });
        String why = null;
        while (!result.isDone() && now() < deadline) Thread.sleep(20);
        try {
            result.get(0, TimeUnit.SECONDS);
        } catch (ExecutionException e) {
            Throwable cause = e;
            while (cause instanceof ExecutionException) cause = cause.getCause();
            why = cause instanceof AssertionError ? cause.getMessage() : cause.toString();
            while (!(cause instanceof AssertionError) && (cause = cause.getCause()) != null) why += ", caused by " + cause;
        } catch (TimeoutException e) {
            why = "still running after " + CHECK_MS / 1000 + " s";
        }
        over = true;
        result.cancel(true);
        System.out.println(why == null ? "ok " + name : "FAIL " + name + ": " + why.replaceAll("\\s+", " "));
        for (AutoCloseable resource : resources) background(resource::close);
        if (crashes != null) crashes.arriveAndDeregister();
        return why == null;
    }
}
