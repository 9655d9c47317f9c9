/** ActiveMQ's client 6, which implements a part of Jakarta Messaging 3.1, alone and under Narayana. */
public class Suite {
    public static void main(String[] args) throws Exception {
        ActiveMqChecks.define();
        ContextChecks.defineReceiveBody();
        NarayanaChecks.define();
        Runner.run(args);
    }
}
