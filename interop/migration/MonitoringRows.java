import static javax.jms.DeliveryMode.PERSISTENT;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.DestinationInfo;

/** What the broker tells of itself: statistics, advisories, schedules and Jolokia. */
final class MonitoringRows extends Compare {
    static final String BROKER = "org.apache.activemq:type=Broker,brokerName=prod-a";

    static JsonNode brokerAttribute(Side b, String attribute) throws Exception {
        return b.jolokia("/read/" + BROKER + "/" + attribute, null).path("value");
    }

    static JsonNode queueAttribute(Side b, String queue, String attribute) throws Exception {
        return b.jolokia("/read/" + BROKER + ",destinationType=Queue,destinationName=" + queue + "/" + attribute, null).path("value");
    }

    /** Sends a request, and returns the consumer of its answers. */
    static MessageConsumer ask(Session s, Destination to, Message request, String selector) throws JMSException {
        request.setJMSReplyTo(s.createTemporaryQueue());
        MessageConsumer answers = s.createConsumer(request.getJMSReplyTo(), selector);
        send(s, to, request);
        return answers;
    }

    /** Skips the advisories about other destinations. */
    static String announced(MessageConsumer c, Destination wanted) throws JMSException {
        while (true) {
            DestinationInfo info = (DestinationInfo) ((ActiveMQMessage) next(c)).getDataStructure();
            if (info.getDestination().equals(wanted)) return (info.isAddOperation() ? "+" : "-") + wanted;
        }
    }

    static String subject(Message advisory) {
        return ((ActiveMQMessage) advisory).getDataStructure().getClass().getSimpleName();
    }

    static void define() {
        both("statisticsBrokerPlugin", "[queue://counted, 2, 2, 0, prod-a]", b -> {
            Session admin = b.as("admin");
            send(admin, queue("counted"), "a", "b");
            MapMessage one = as(MapMessage.class, next(ask(admin, queue("ActiveMQ.Statistics.Destination.counted"), admin.createMessage(), null)));
            MapMessage all = as(MapMessage.class, next(ask(admin, queue("ActiveMQ.Statistics.Broker"), admin.createMessage(), null)));
            return List.of(one.getString("destinationName"), one.getLong("size"), one.getLong("enqueueCount"), one.getLong("consumerCount"), all.getString("brokerName"));
        });

        both("the advisories Queue and Topic, and DestinationSource", "[+queue://told.old, +queue://told.new, +topic://told.old, +topic://told.new]", b -> {
            ActiveMQConnection c = b.connect("admin");
            Session admin = session(c, Session.AUTO_ACKNOWLEDGE);
            List<String> got = new ArrayList<>();
            for (Destination old : List.of(queue("told.old"), topic("told.old"))) {
                Destination later = old instanceof Topic ? topic("told.new") : queue("told.new");
                admin.createConsumer(old);
                MessageConsumer advisories = admin.createConsumer(topic("ActiveMQ.Advisory." + (old instanceof Topic ? "Topic" : "Queue")));
                got.add(announced(advisories, old));
                admin.createConsumer(later);
                got.add(announced(advisories, later));
            }
            var source = c.getDestinationSource();
            eventually("DestinationSource has them", () -> source.getQueues().contains(queue("told.old")) && source.getTopics().contains(topic("told.new")));
            return got;
        });

        both("the advisories Consumer and Producer", "[ConsumerInfo, ConsumerInfo 2, RemoveInfo 1, ProducerInfo, ProducerInfo 2, RemoveInfo 1]", b -> {
            Session admin = b.as("admin", "jms.alwaysSyncSend=true");
            Destination q = queue("watched");
            admin.createConsumer(q);
            admin.createProducer(q);
            List<String> got = new ArrayList<>();
            for (String kind : List.of("Consumer", "Producer")) {
                MessageConsumer advisories = admin.createConsumer(topic("ActiveMQ.Advisory." + kind + ".Queue.watched"));
                got.add(subject(next(advisories)));
                if (kind.equals("Consumer")) admin.createConsumer(q).close();
                else admin.createProducer(q).close();
                for (Message m : List.of(next(advisories), next(advisories))) got.add(subject(m) + " " + m.getObjectProperty(kind.toLowerCase(Locale.ROOT) + "Count"));
            }
            return got;
        });

        both("the advisories Expired and MessageDLQd", "[true, true]", b -> {
            Session admin = b.as("admin");
            MessageConsumer expired = admin.createConsumer(topic("ActiveMQ.Advisory.Expired.Queue.brief")),
                dead = admin.createConsumer(topic("ActiveMQ.Advisory.MessageDLQd.Queue.brief"));
            Message m = message(admin, "x");
            admin.createProducer(queue("brief")).send(m, PERSISTENT, 4, 1000);
            return List.of(m.getJMSMessageID().equals(next(expired).getStringProperty("orignalMessageId")), // ActiveMQ's spelling
                m.getJMSMessageID().equals(((Message) ((ActiveMQMessage) next(dead)).getDataStructure()).getJMSMessageID()));
        });

        both("the scheduler's BROWSE, with selectors", "[3600000, 0 3 1 1 *]", b -> {
            Session admin = b.as("admin");
            send(admin, queue("later"), message(admin, "a", "AMQ_SCHEDULED_DELAY", 3_600_000L), message(admin, "b", "AMQ_SCHEDULED_CRON", "0 3 1 1 *"));
            List<Object> got = new ArrayList<>();
            for (String selector : List.of("AMQ_SCHEDULED_DELAY = 3600000", "AMQ_SCHEDULED_CRON IS NOT NULL")) {
                Message job = next(ask(admin, topic("ActiveMQ.Scheduler.Management"), message(admin, "", "AMQ_SCHEDULER_ACTION", "BROWSE"), selector));
                got.add(job.getObjectProperty(selector.split(" ")[0]));
            }
            return got;
        });

        both("brokerName, brokerInTime and brokerOutTime", "[prod-a, true, true]", b -> {
            ActiveMQConnection c = b.connect("admin");
            Session admin = session(c, Session.AUTO_ACKNOWLEDGE);
            long before = System.currentTimeMillis();
            send(admin, queue("timed"), "x");
            ActiveMQMessage m = (ActiveMQMessage) next(admin.createConsumer(queue("timed")));
            return List.of(c.getBrokerName(), m.getBrokerInTime() >= before, m.getBrokerOutTime() >= m.getBrokerInTime() && m.getBrokerOutTime() <= System.currentTimeMillis());
        });

        String bean = "org.apache.activemq:brokerName=prod-a,destinationName=polled,destinationType=Queue,type=Broker";
        both("Jolokia: search, a pattern, Queues, Telegraf's POST and StoreLimit",
            "[[\"" + bean + "\"], {\"" + bean + "\":{\"QueueSize\":1}}, true, 200 4, " + (48 << 20) + "]", b -> {
                Session admin = b.as("admin");
                send(admin, queue("polled"), "a", "b", "c");
                MessageConsumer c = admin.createConsumer(queue("polled"));
                expect(c, "a", "b", "c");
                c.close(); // ActiveMQ's pattern would find a bean for the consumer too
                send(admin, queue("polled"), "d");
                admin.createConsumer(queue("elsewhere")); // which waits until the producer has gone too
                eventually("DispatchCount is 3", () -> queueAttribute(b, "polled", "DispatchCount").asInt() == 3);
                String pattern = "org.apache.activemq:destinationType=Queue,destinationName=polled,*";
                JsonNode posted = b.jolokia("/read", """
                    [{"type": "read", "mbean": "org.apache.activemq:type=Broker,brokerName=*,destinationType=Queue,destinationName=poll*",
                      "attribute": ["QueueSize", "EnqueueCount"]}]""", "Content-Type", "application/json", "Origin", "http://localhost").path(0);
                return List.of(b.jolokia("/search/" + pattern, null).path("value"), b.jolokia("/read/" + pattern + "/QueueSize", null).path("value"),
                    brokerAttribute(b, "Queues").findValuesAsText("objectName").contains(bean),
                    posted.path("status") + " " + posted.path("value").path(bean).path("EnqueueCount"), brokerAttribute(b, "StoreLimit"));
            });

        // Debian does not package ActiveMQ's servlet, so the result that is wanted here was read from its source.
        ROWS.add(new Row("/api/message", "[200 Message sent, espresso 4, 200 tea, 204, 403]", b -> {
            String path = "/api/message/orders/web?type=queue&readTimeout=", form = "application/x-www-form-urlencoded";
            var sent = b.request("shop:shop", path + 0, "body=espresso&table=4", "Content-Type", form);
            Session admin = b.as("admin");
            MessageConsumer c = admin.createConsumer(queue("orders.web"));
            Message m = next(c);
            c.close();
            send(admin, queue("orders.web"), "tea");
            var got = b.request("billing:billing", path + WAIT_MS, null);
            return List.of(sent.statusCode() + " " + sent.body().trim(), text(m) + " " + m.getStringProperty("table"), got.statusCode() + " " + got.body().trim(),
                b.request("billing:billing", path + 100, null).statusCode(), b.request("guest:guest", path + 0, "body=x", "Content-Type", form).statusCode());
        }, true));
    }
}
