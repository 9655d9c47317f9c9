/** ActiveMQ's client 5.19, which implements a part of JMS 2.0. */
public class Suite {
    public static void main(String[] args) throws Exception {
        ActiveMqChecks.define();
        Runner.run(args);
    }
}
