import java.util.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Sends every type of message over the bridges of activemq_test.go, and compares what the Java client reads. Arguments: ActorMQ's address, ActiveMQ's. */
public class Crossing {
    static final String TEXT = "naïve \u0000 漢字 \uD83D\uDE00";
    static final List<Object> VALUES = List.of(true, (byte) -1, (short) 300, 70_000, 1L << 40, 1.5f, -2.25, TEXT);

    public static void main(String[] args) throws Exception {
        try {
            Session here = session(args[0], ""), there = session(args[1], "");
            for (String options : List.of("", "?jms.useCompression=true")) {
                Session fromHere = session(args[0], options), fromThere = session(args[1], options);
                cross(fromHere, "queue://up.a.b", there, "queue://up.a.b");
                cross(fromThere, "queue://down.a.b", here, "queue://down.a.b");
                cross(fromHere, "topic://rise.a", there, "topic://rise.a");
                cross(fromThere, "topic://fall.a", here, "topic://fall.a");
                cross(fromThere, "queue://away.a", there, "queue://back.a");
            }
            bothWays(here, there);
            here.createProducer(here.createQueue("up.denied")).send(here.createTextMessage("no"));
            cross(here, "queue://up.after", there, "queue://up.after");
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    static Session session(String address, String options) throws JMSException {
        var factory = new ActiveMQConnectionFactory("tcp://" + address + options);
        factory.setTrustedPackages(List.of("java"));
        Connection connection = factory.createConnection();
        connection.start();
        return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    static Destination named(Session s, String url) throws JMSException {
        String name = url.substring("queue://".length());
        return url.startsWith("queue") ? s.createQueue(name) : s.createTopic(name);
    }

    static List<Message> everyType(Session s) throws JMSException {
        BytesMessage bytes = s.createBytesMessage();
        byte[] noise = new byte[200_000];
        new Random(1).nextBytes(noise);
        bytes.writeBytes(noise);
        MapMessage map = s.createMapMessage();
        StreamMessage stream = s.createStreamMessage();
        for (Object value : VALUES) {
            map.setObject(value.getClass().getSimpleName(), value);
            stream.writeObject(value);
        }
        return List.of(s.createMessage(), s.createTextMessage(TEXT), s.createTextMessage(""), s.createTextMessage(), bytes, s.createBytesMessage(),
                map, stream, s.createObjectMessage(new ArrayList<>(VALUES)));
    }

    static void cross(Session from, String sentTo, Session to, String arrivesAt) throws JMSException {
        MessageConsumer consumer = to.createConsumer(named(to, arrivesAt));
        MessageProducer producer = from.createProducer(named(from, sentTo));
        for (int mode : new int[] {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT}) {
            List<Message> all = everyType(from);
            for (Message m : all) {
                for (Object value : VALUES) m.setObjectProperty("a" + value.getClass().getSimpleName(), value);
                m.setJMSCorrelationID("order-7");
                m.setJMSType("invoice");
                m.setJMSReplyTo(from.createQueue("answers"));
                m.setStringProperty("JMSXGroupID", "g");
                producer.send(m, mode, 7, 600_000);
            }
            for (Message m : all) same(sentTo, describe(m), describe(next(consumer, arrivesAt)));
        }
        consumer.close();
    }

    /** An echo would come before the next turn. */
    static void bothWays(Session here, Session there) throws JMSException {
        List<MessageConsumer> consumers = List.of(here.createConsumer(here.createTopic("both.x")), there.createConsumer(there.createTopic("both.x")));
        for (int turn = 0; turn < 4; turn++) {
            Session s = turn % 2 == 0 ? here : there;
            s.createProducer(s.createTopic("both.x")).send(s.createTextMessage("turn " + turn));
            for (MessageConsumer c : consumers) same("both.x", "turn " + turn, ((TextMessage) next(c, "both.x")).getText());
        }
    }

    static Message next(MessageConsumer consumer, String where) throws JMSException {
        return Objects.requireNonNull(consumer.receive(30_000), "nothing came to " + where);
    }

    static void same(String what, String sent, String got) {
        if (!sent.equals(got)) throw new AssertionError(what + ":\nsent " + sent + "\n got " + got);
    }

    static String typed(Object value) {
        return value == null ? "null" : value.getClass().getSimpleName() + ":" + value;
    }

    static String describe(Message m) throws JMSException {
        Map<String, String> properties = new TreeMap<>();
        for (Object name : Collections.list((Enumeration<?>) m.getPropertyNames())) properties.put((String) name, typed(m.getObjectProperty((String) name)));
        properties.remove("ActorMQBridges");
        return Arrays.asList(m.getClass().getSimpleName(), m.getJMSMessageID(), m.getJMSDeliveryMode(), m.getJMSPriority(), m.getJMSTimestamp(), m.getJMSExpiration(),
                m.getJMSCorrelationID(), m.getJMSType(), m.getJMSReplyTo(), m.getStringProperty("JMSXGroupID"), properties, body(m)).toString();
    }

    static Object body(Message m) throws JMSException {
        if (m instanceof TextMessage text) return typed(text.getText());
        if (m instanceof ObjectMessage object) return typed(object.getObject());
        List<String> parts = new ArrayList<>();
        if (m instanceof MapMessage map) {
            for (Object value : VALUES) parts.add(typed(map.getObject(value.getClass().getSimpleName())));
        } else if (m instanceof StreamMessage stream) {
            stream.reset();
            while (parts.size() < VALUES.size()) parts.add(typed(stream.readObject()));
        } else if (m instanceof BytesMessage bytes) {
            bytes.reset();
            byte[] all = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(all);
            parts.add(all.length + " bytes, hash " + Arrays.hashCode(all));
        }
        return parts;
    }
}
