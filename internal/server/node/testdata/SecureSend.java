import javax.jms.*;
import org.apache.activemq.ActiveMQSslConnectionFactory;

/** SecureSend URL TRUST_STORE KEY_STORE USER BODY: sends BODY to the topic t. KEY_STORE or USER is empty. */
public class SecureSend {
    public static void main(String[] args) throws Exception {
        ActiveMQSslConnectionFactory factory = new ActiveMQSslConnectionFactory(args[0]);
        factory.setTrustStore(args[1]);
        factory.setTrustStorePassword("secret");
        if (!args[2].isEmpty()) {
            factory.setKeyStore(args[2]);
            factory.setKeyStorePassword("secret");
        }
        Connection connection = args[3].isEmpty() ? factory.createConnection() : factory.createConnection(args[3], "secret");
        try {
            Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
            session.createProducer(session.createTopic("t")).send(session.createTextMessage(args[4]));
        } finally {
            connection.close();
        }
    }
}
