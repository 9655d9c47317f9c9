import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.List;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Matrix subscribe|send|receive HOST:PORT: the JMS client's part in the test of each protocol against each. See matrix.py. */
public class Matrix {
    private static final int EXPECTED = 8;
    private static final long PATIENCE_MILLIS = 30_000;

    public static void main(String[] args) throws JMSException {
        Connection connection = new ActiveMQConnectionFactory("tcp://" + args[1]).createConnection();
        try {
            connection.setClientID("jms");
            connection.start();
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            Topic topic = session.createTopic("matrix.all");
            if (args[0].equals("send")) {
                send(session, topic);
                return;
            }
            MessageConsumer subscriber = session.createDurableSubscriber(topic, "s");
            for (int i = 0; i < EXPECTED && args[0].equals("receive"); i++) {
                show(subscriber.receive(PATIENCE_MILLIS));
            }
        } finally {
            connection.close();
        }
    }

    private static void send(Session session, Topic topic) throws JMSException {
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(HexFormat.of().parseHex("00ff0a80"));
        MessageProducer producer = session.createProducer(topic);
        for (Message m : List.of(session.createTextMessage("\u017elu\u0165 \ud83d\ude00"), bytes)) {
            m.setStringProperty("from", "jms");
            m.setIntProperty("size", 7);
            m.setJMSCorrelationID("order-1");
            m.setJMSReplyTo(session.createTopic("replies.here"));
            producer.send(m);
        }
    }

    private static void show(Message m) throws JMSException {
        byte[] body;
        if (m instanceof BytesMessage bytes) {
            body = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(body);
        } else {
            body = ((TextMessage) m).getText().getBytes(StandardCharsets.UTF_8);
        }
        System.out.printf("%s %s %s from=%s size=%d correlation=%s reply=%s%n",
            m instanceof TextMessage ? "text" : "bytes", HexFormat.of().formatHex(body),
            m.getJMSDeliveryMode() == DeliveryMode.PERSISTENT ? "persistent" : "transient",
            m.getStringProperty("from"), m.getLongProperty("size"), m.getJMSCorrelationID(), ((Topic) m.getJMSReplyTo()).getTopicName());
    }
}
