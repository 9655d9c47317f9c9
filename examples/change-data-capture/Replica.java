import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Replica BROKER COUNT QUEUE: applies each change once and in order, which here means printing it.
 * A real one writes the change and its position to its own database, in one transaction.
 */
public class Replica {
    static final int BATCH = 20;

    public static void main(String[] args) throws JMSException {
        long count = Long.parseLong(args[1]), applied = 0;
        Connection connection = new ActiveMQConnectionFactory("failover:(" + args[0] + ")?maxReconnectDelay=500").createConnection();
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        MessageConsumer changes = session.createConsumer(session.createQueue(args[2]));
        connection.start();

        while (applied < count) {
            Message change = changes.receive();
            long position = change.getLongProperty("position");
            if (position == applied + 1) {
                System.out.println(position + " " + ((TextMessage) change).getText());
                applied = position;
            } else if (position > applied || !change.getJMSRedelivered()) {
                System.err.println("change " + position + " came after " + applied);
                System.exit(1);
            }
            if (position % BATCH == 0 || position == count) {
                try {
                    session.commit();
                } catch (TransactionRolledBackException inDoubt) {
                    // The batch may come again, marked as redelivered. Its positions show that it was applied.
                    System.err.println("reconnected at " + applied);
                }
            }
        }
        connection.close();
    }
}
