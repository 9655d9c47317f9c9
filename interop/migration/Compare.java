import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.jms.Queue;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/**
 * Does the same to both brokers, and demands one result of both.
 * Arguments: activemq.xml and ActiveMQ's data folder; the OpenWire, MQTT and HTTP addresses of ActiveMQ; those of ActorMQ.
 */
public class Compare extends Kit {
    interface Probe { Object observe(Side broker) throws Exception; }

    record Row(String name, String want, Probe probe, boolean actorMqOnly) {}

    static final List<Row> ROWS = new ArrayList<>();

    static void both(String name, String want, Probe probe) {
        ROWS.add(new Row(name, want, probe, false));
    }

    static Queue queue(String name) {
        return new ActiveMQQueue(name);
    }

    static Topic topic(String name) {
        return new ActiveMQTopic(name);
    }

    /** Sends END, and returns what the queue held before it. */
    static List<String> drain(Session admin, String name) throws JMSException {
        send(admin, queue(name), END);
        MessageConsumer c = admin.createConsumer(queue(name));
        List<String> texts = untilEnd(c);
        c.close();
        return texts;
    }

    static String outcome(Step step) throws Exception {
        try {
            step.run();
            return "allowed";
        } catch (JMSSecurityException e) {
            return "refused";
        }
    }

    /** Runs the rows that have been defined, all at once, and counts those that differ. */
    static int failures(Side activeMq, Side actorMq) throws InterruptedException {
        ExecutorService pool = Executors.newCachedThreadPool();
        Map<Row, Map<String, Future<?>>> running = new LinkedHashMap<>();
        for (Row row : ROWS) {
            for (Side side : row.actorMqOnly ? List.of(actorMq) : List.of(activeMq, actorMq)) {
                running.computeIfAbsent(row, r -> new TreeMap<>()).put(side.name(), pool.submit(() -> row.probe.observe(side)));
            }
        }
        int failed = 0;
        long end = now() + CHECK_MS;
        for (Row row : ROWS) {
            Map<String, String> got = new TreeMap<>();
            for (var side : running.get(row).entrySet()) {
                try {
                    got.put(side.getKey(), String.valueOf(side.getValue().get(Math.max(0, end - now()), TimeUnit.MILLISECONDS)));
                } catch (ExecutionException | TimeoutException e) {
                    got.put(side.getKey(), e.toString());
                }
            }
            boolean ok = got.values().stream().allMatch(row.want::equals);
            System.out.println(ok ? "ok " + row.name + " " + got.keySet() + ": " + row.want : "FAIL " + row.name + ": want " + row.want + ", got " + got);
            if (!ok) failed++;
        }
        ROWS.clear();
        return failed;
    }

    public static void main(String[] args) {
        int status = 1;
        try {
            ActiveMqOnXml.start(args[0], args[1], args[4]);
            Side activeMq = new Side("ActiveMQ", args[2], args[3], args[4]), actorMq = new Side("ActorMQ", args[5], args[6], args[7]);
            RoutingRows.define();
            PolicyRows.define();
            MonitoringRows.define();
            int failed = failures(activeMq, actorMq);
            PolicyRows.defineFullStore();
            status = Math.min(1, failed + failures(activeMq, actorMq));
        } catch (Exception e) {
            e.printStackTrace();
        } finally {
            System.exit(status); // ActiveMQ's threads would keep the process alive
        }
    }
}
