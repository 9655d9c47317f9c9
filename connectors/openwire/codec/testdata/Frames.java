import java.util.HexFormat;
import org.apache.activemq.command.*;
import org.apache.activemq.openwire.OpenWireFormat;
import org.apache.activemq.util.ByteSequence;

/** Prints frames.txt: one command of each type as the ActiveMQ client writes it, behind its version. */
public class Frames {
    public static void main(String[] args) throws Exception {
        var connection = new ConnectionId("ID:host-1");
        var session = new SessionId(connection, 2);
        var consumer = new ConsumerId(session, 3);
        var producer = new ProducerId(session, 4);
        var queue = new ActiveMQQueue("orders");
        var local = new LocalTransactionId(connection, 5);
        var xid = new XATransactionId();
        xid.setFormatId(6);
        xid.setGlobalTransactionId(new byte[] {-1, 0});
        xid.setBranchQualifier(new byte[0]);

        var login = new ConnectionInfo(connection);
        login.setClientId("billing");
        login.setUserName("ann");
        login.setPassword("secret");
        login.setFaultTolerant(true);
        login.setClientMaster(false);
        var subscribe = new ConsumerInfo(consumer);
        subscribe.setDestination(new ActiveMQTopic("a.>"));
        subscribe.setPrefetchSize(100);
        subscribe.setSelector("n > 1");
        subscribe.setSubscriptionName("audit");
        subscribe.setExclusive(true);
        subscribe.setPriority((byte) 7);
        var open = new ProducerInfo(producer);
        open.setWindowSize(4096);
        var text = new ActiveMQTextMessage();
        text.setMessageId(new MessageId(producer, 8));
        text.setProducerId(producer);
        text.setDestination(queue);
        text.setTransactionId(local);
        text.setReplyTo(new ActiveMQTempQueue("ID:host-1:1"));
        text.setCorrelationId("\ud83d\ude80");
        text.setPersistent(true);
        text.setPriority((byte) 9);
        text.setTimestamp(1000);
        text.setText("hi");
        var dispatch = new MessageDispatch();
        dispatch.setConsumerId(consumer);
        dispatch.setDestination(queue);
        dispatch.setMessage(text);
        dispatch.setRedeliveryCounter(2);
        var ack = new MessageAck();
        ack.setConsumerId(consumer);
        ack.setAckType(MessageAck.POISON_ACK_TYPE);
        ack.setLastMessageId(text.getMessageId());
        ack.setMessageCount(1);
        ack.setPoisonCause(new Throwable("bad"));
        var pull = new MessagePull();
        pull.setConsumerId(consumer);
        pull.setTimeout(-1);
        var control = new ConsumerControl();
        control.setConsumerId(consumer);
        control.setPrefetch(10);
        var unsubscribe = new RemoveSubscriptionInfo();
        unsubscribe.setSubscriptionName("audit");
        unsubscribe.setClientId("billing");
        var remove = new RemoveInfo(consumer);
        remove.setLastDeliveredSequenceId(11);

        for (int version : new int[] {9, 12}) {
            var format = new OpenWireFormat(version);
            for (Command command : new Command[] {login, new SessionInfo(session), subscribe, open, text, dispatch, ack, pull,
                    control, unsubscribe, remove, new DestinationInfo(connection, DestinationInfo.REMOVE_OPERATION_TYPE, queue),
                    new TransactionInfo(connection, xid, TransactionInfo.PREPARE), new DataArrayResponse(new DataStructure[] {xid}),
                    new IntegerResponse(3), new ProducerAck(producer, 12), new ConnectionError(), new BrokerInfo(), new KeepAliveInfo()}) {
                ByteSequence frame = format.marshal(command);
                System.out.println(version + " " + HexFormat.of().formatHex(frame.data, frame.offset, frame.offset + frame.length));
            }
        }
    }
}
