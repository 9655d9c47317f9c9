import java.util.*;
import java.util.concurrent.atomic.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/**
 * Synchronous persistent sends of 1 KB with the stock client, a connection to each thread,
 * while one consumer drains the queue. Arguments: URL, threads, warm-up ms, measured ms.
 * Prints: sends a second, messages lost, messages out of order.
 */
public class SyncSends {
    static volatile boolean stop;

    static Session session(String url) throws JMSException {
        Connection connection = new ActiveMQConnectionFactory(url).createConnection();
        connection.start();
        return connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    }

    static void send(String url, int producer, AtomicLong confirmed) {
        try {
            Session session = session(url);
            MessageProducer out = session.createProducer(session.createQueue("work"));
            byte[] noise = new byte[1012];
            Random random = new Random(producer);
            for (long sequence = 1; !stop; sequence++) {
                BytesMessage message = session.createBytesMessage();
                message.writeInt(producer);
                message.writeLong(sequence);
                random.nextBytes(noise);
                message.writeBytes(noise);
                out.send(message);
                confirmed.incrementAndGet();
            }
        } catch (JMSException e) {
            fail(e);
        }
    }

    static void fail(Exception e) {
        System.err.println(e);
        Runtime.getRuntime().halt(1);
    }

    public static void main(String[] args) throws Exception {
        int threads = Integer.parseInt(args[1]);
        AtomicLong confirmed = new AtomicLong(), delivered = new AtomicLong(), disorder = new AtomicLong();
        long[] last = new long[threads];
        Session session = session(args[0]);
        session.createConsumer(session.createQueue("work")).setMessageListener(message -> {
            try {
                int producer = ((BytesMessage) message).readInt();
                long sequence = ((BytesMessage) message).readLong();
                (sequence > last[producer] ? delivered : disorder).incrementAndGet();
                last[producer] = Math.max(last[producer], sequence);
            } catch (JMSException e) {
                fail(e);
            }
        });
        List<Thread> senders = new ArrayList<>();
        for (int i = 0; i < threads; i++) {
            int producer = i;
            senders.add(new Thread(() -> send(args[0], producer, confirmed)));
            senders.get(i).start();
        }
        Thread.sleep(Long.parseLong(args[2]));
        long before = confirmed.get(), began = System.nanoTime();
        Thread.sleep(Long.parseLong(args[3]));
        double rate = (confirmed.get() - before) * 1e9 / (System.nanoTime() - began);
        stop = true;
        for (Thread sender : senders) sender.join(30_000);
        for (long seen = -1; seen < delivered.get() && delivered.get() < confirmed.get(); Thread.sleep(2000)) seen = delivered.get();
        System.out.println(rate + " " + (confirmed.get() - delivered.get()) + " " + disorder.get());
        Runtime.getRuntime().halt(0);
    }
}
