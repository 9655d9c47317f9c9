/** Spring Boot and Camel, each on a pool of ActiveMQ's connections. */
public class Suite {
    public static void main(String[] args) throws Exception {
        SpringChecks.define();
        CamelChecks.define();
        Runner.run(args, Application::start);
    }
}
