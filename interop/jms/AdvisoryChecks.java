import static java.nio.charset.StandardCharsets.UTF_8;
import static javax.jms.DeliveryMode.NON_PERSISTENT;
import static javax.jms.Session.AUTO_ACKNOWLEDGE;

import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.command.RemoveInfo;

/** Temporary destinations, and the advisories that tell of them and of connections. */
final class AdvisoryChecks extends Kit {
    /** The data structure of the next advisory that is of this type and mentions this text. */
    static <D> D advisory(MessageConsumer c, Class<D> type, String mention) throws JMSException {
        while (true) {
            Object data = ((ActiveMQMessage) next(c)).getDataStructure();
            if (type.isInstance(data) && data.toString().contains(mention)) return type.cast(data);
        }
    }

    static void define() {
        check("temporary-topic", t -> {
            Session owner = t.auto();
            TemporaryTopic topic = owner.createTemporaryTopic();
            MessageConsumer a = owner.createConsumer(topic), b = owner.createConsumer(topic);
            // This connection is newer than the topic, so it has to be told of what exists.
            ActiveMQConnection late = t.connect();
            eventually("the new connection knows the topic", () -> !late.isDeleted((ActiveMQDestination) topic));
            send(session(late, AUTO_ACKNOWLEDGE), topic, "to both");
            same("JMSDestination", topic, expect(a, "to both").getJMSDestination());
            expect(b, "to both");
            a.close();
            b.close();
            topic.delete();
            eventually("the other connection knows that it has gone", () -> late.isDeleted((ActiveMQDestination) topic));
        });

        beyondActiveMq("temporary-queue-gone-without-advisories", t -> {
            Session owner = t.auto(), other = t.auto("jms.watchTopicAdvisories=false");
            TemporaryQueue q = owner.createTemporaryQueue();
            send(other, q, "in time");
            q.delete();
            refused("a send to a deleted queue", InvalidDestinationException.class, () -> send(other, q, "late"));
        });

        // More advisories than the client's prefetch for them, each needed at once.
        check("temporary-queue-for-each-request", t -> {
            t.deadline += 4 * CHECK_MS; // Thousands of round trips.
            Session server = t.auto(), client = t.auto();
            MessageConsumer requests = server.createConsumer(t.queue("requests"));
            MessageProducer ask = client.createProducer(t.queue("requests")), answer = server.createProducer(null);
            for (int i = 0; i < 600; i++) {
                TemporaryQueue inbox = client.createTemporaryQueue();
                Message request = message(client, "" + i);
                request.setJMSReplyTo(inbox);
                ask.send(request, NON_PERSISTENT, 4, 0);
                answer.send(expect(requests, "" + i).getJMSReplyTo(), message(server, "" + i), NON_PERSISTENT, 4, 0);
                MessageConsumer replies = client.createConsumer(inbox);
                expect(replies, "" + i);
                replies.close();
                inbox.delete();
            }
        });

        check("temporary-queue-from-stomp", t -> {
            Session s = t.auto();
            MessageConsumer requests = s.createConsumer(t.queue("requests"));
            Stomp stomp = t.own(new Stomp());
            stomp.call("SUBSCRIBE", new byte[0], "id:1", "destination:/temp-queue/inbox");
            stomp.call("SEND", "ping".getBytes(UTF_8), "destination:/queue/" + t.name + ".requests", "reply-to:/temp-queue/inbox");
            send(s, expect(requests, "ping").getJMSReplyTo(), "pong");
            same("reply", "pong".getBytes(UTF_8), stomp.read("MESSAGE").body());
        });

        check("advisory-connections", t -> {
            MessageConsumer advisories = t.auto().createConsumer(new ActiveMQTopic("ActiveMQ.Advisory.Connection"));
            Connection c = t.identified();
            ConnectionInfo opened = advisory(advisories, ConnectionInfo.class, t.name);
            same("client id", t.name, opened.getClientId());
            c.close();
            String id = opened.getConnectionId().getValue();
            same("closed connection", opened.getConnectionId(), advisory(advisories, RemoveInfo.class, id).getObjectId());
        });

        check("advisory-begins-with-what-exists", t -> {
            session(t.identified(), AUTO_ACKNOWLEDGE).createProducer(t.queue("never-sent-to"));
            ActiveMQConnection late = t.connect();
            advisory(session(late, AUTO_ACKNOWLEDGE).createConsumer(new ActiveMQTopic("ActiveMQ.Advisory.Connection")), ConnectionInfo.class, t.name);
            eventually("the producer's queue is listed", () -> late.getDestinationSource().getQueues().contains(t.queue("never-sent-to")));
        });
    }
}
