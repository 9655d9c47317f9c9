import java.io.File;
import java.nio.ByteBuffer;
import java.util.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.broker.BrokerService;

/**
 * One long queue of messages of 1 KB, with KahaDB's default settings.
 *
 *   fill DIR COUNT        has ActiveMQ store them, and stops it
 *   drain DIR COUNT       starts ActiveMQ, and prints the milliseconds from its first message to its last
 *   check ADDRESS COUNT   does the same with the broker that is running at this address
 */
public class Backlog {
    static final int TRANSACTION = 1000;

    public static void main(String[] args) {
        try {
            BrokerService broker = args[0].equals("check") ? null : start(new File(args[1]));
            String address = broker == null ? args[1] : "127.0.0.1:" + broker.getTransportConnectors().get(0).getConnectUri().getPort();
            Connection connection = new ActiveMQConnectionFactory("tcp://" + address).createConnection();
            connection.start();
            int count = Integer.parseInt(args[2]);
            if (args[0].equals("fill")) fill(connection.createSession(true, Session.SESSION_TRANSACTED), count);
            else drain(connection.createSession(false, Session.AUTO_ACKNOWLEDGE), count);
            connection.close();
            if (broker != null) broker.stop();
        } catch (Throwable e) {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
        Runtime.getRuntime().halt(0);
    }

    static BrokerService start(File data) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setDataDirectoryFile(data);
        broker.setUseJmx(false);
        broker.addConnector("tcp://127.0.0.1:0");
        broker.start();
        return broker;
    }

    /** It is random, so that nothing can compress it. */
    static byte[] body(int n) {
        ByteBuffer body = ByteBuffer.allocate(1024);
        for (SplittableRandom random = new SplittableRandom(n); body.hasRemaining(); ) body.putLong(random.nextLong());
        return body.array();
    }

    static void fill(Session session, int count) throws JMSException {
        MessageProducer producer = session.createProducer(session.createQueue("backlog"));
        for (int n = 1; n <= count; n++) {
            BytesMessage m = session.createBytesMessage();
            m.writeBytes(body(n));
            m.setIntProperty("n", n);
            producer.send(m);
            if (n % TRANSACTION == 0 || n == count) session.commit();
        }
    }

    static void drain(Session session, int count) throws JMSException {
        MessageConsumer consumer = session.createConsumer(session.createQueue("backlog"));
        byte[] body = new byte[1024];
        long began = 0;
        for (int n = 1; n <= count; n++) {
            BytesMessage m = (BytesMessage) Objects.requireNonNull(consumer.receive(60_000), "too few messages came");
            if (n == 1) began = System.nanoTime();
            boolean isWhole = m.getBodyLength() == body.length && m.readBytes(body) == body.length && Arrays.equals(body, body(n));
            if (!isWhole || m.getIntProperty("n") != n || !m.getJMSMessageID().endsWith(":" + n)) throw new AssertionError("message " + n + " is " + m);
        }
        System.out.println((System.nanoTime() - began) / 1_000_000);
        if (consumer.receive(500) != null) throw new AssertionError("too many messages came");
    }
}
