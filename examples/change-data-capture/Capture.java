import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Capture BROKER COUNT QUEUE...: sends a database's changes, in order, to one queue for each consumer.
 * The changes are made up here; a real one reads them from the database's log.
 */
public class Capture {
    static final int BATCH = 20;

    public static void main(String[] args) throws JMSException {
        long count = Long.parseLong(args[1]);
        Connection connection = new ActiveMQConnectionFactory("failover:(" + args[0] + ")?maxReconnectDelay=500").createConnection();
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        MessageProducer producer = session.createProducer(null);

        for (long first = 1; first <= count; ) {
            long last = Math.min(count, first + BATCH - 1);
            for (long position = first; position <= last; position++) {
                for (int i = 2; i < args.length; i++) {
                    Message change = session.createTextMessage("UPDATE accounts SET balance = " + position * 10);
                    change.setLongProperty("position", position);
                    change.setStringProperty("_AMQ_DUPL_ID", args[i] + ":" + position);
                    producer.send(session.createQueue(args[i]), change);
                }
            }
            try {
                session.commit();
                first = last + 1;
            } catch (TransactionRolledBackException inDoubt) {
                // The line broke, before or after the commit. Sending the batch again is right
                // either way, because the broker drops a duplicate id that it has already stored.
                System.err.println("sending again from " + first);
            }
        }
        connection.close();
    }
}
