import org.apache.qpid.jms.JmsConnectionFactory;

/** Qpid JMS, which implements all of Jakarta Messaging 3.1 over AMQP 1.0. It has no XA. */
public class Suite {
    public static void main(String[] args) throws Exception {
        ContextChecks.define(new JmsConnectionFactory(Qpid.URL));
        ContextChecks.defineReceiveBody();
        QpidMessageChecks.define();
        QpidQueueChecks.define();
        QpidTopicChecks.define();
        QpidFailoverChecks.define();
        Runner.run(args);
    }
}
