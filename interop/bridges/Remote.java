import java.io.File;
import org.apache.activemq.broker.*;
import org.apache.activemq.command.Message;

/** ActiveMQ with KahaDB, which denies sends to names that end in "denied". Arguments: the data folder, then the connectors. */
public class Remote {
    public static void main(String[] args) throws Exception {
        BrokerService broker = new BrokerService();
        broker.setDataDirectoryFile(new File(args[0]));
        broker.setUseJmx(false);
        broker.setPlugins(new BrokerPlugin[] {new BrokerPluginSupport() {
            @Override
            public void send(ProducerBrokerExchange exchange, Message message) throws Exception {
                if (message.getDestination().getPhysicalName().endsWith("denied")) throw new SecurityException("not allowed");
                super.send(exchange, message);
            }
        }});
        for (int i = 1; i < args.length; i++) broker.addConnector(args[i]);
        broker.start();
        broker.waitUntilStopped();
    }
}
