import java.nio.charset.StandardCharsets;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/** Prints the temperatures that sensors publish by MQTT, including those sent while it was away. */
public class Backend {
    public static void main(String[] args) throws JMSException {
        String broker = args.length > 0 ? args[0] : "tcp://127.0.0.1:61616";
        Connection connection = new ActiveMQConnectionFactory(broker + "?jms.sendAcksAsync=false").createConnection();
        connection.setClientID("backend");
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        // MQTT's sensors/+/temperature, under its JMS name.
        Topic temperatures = session.createTopic("sensors.*.temperature");
        MessageConsumer readings = session.createDurableSubscriber(temperatures, "temperatures");
        connection.start();
        System.out.println("waiting for readings");

        while (readings.receive() instanceof BytesMessage reading) {
            byte[] payload = new byte[(int) reading.getBodyLength()];
            reading.readBytes(payload);
            String room = ((Topic) reading.getJMSDestination()).getTopicName().split("\\.")[1];
            System.out.println(room + " " + new String(payload, StandardCharsets.UTF_8));
        }
    }
}
