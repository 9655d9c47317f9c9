import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpServer;
import java.net.*;
import java.util.Map;
import org.apache.activemq.broker.BrokerFactory;
import org.apache.activemq.broker.BrokerService;
import org.jolokia.backend.BackendManager;
import org.jolokia.config.ConfigKey;
import org.jolokia.config.Configuration;
import org.jolokia.http.HttpRequestHandler;
import org.jolokia.util.QuietLogHandler;

/** ActiveMQ in this process. Debian's has no web console, so Jolokia's own handler is put in front of its beans. */
final class ActiveMqOnXml {
    static void start(String file, String data, String http) throws Exception {
        System.setProperty("data", data);
        BrokerFactory.setStartDefault(false);
        BrokerService broker = BrokerFactory.createBroker("xbean:file:" + file + "?validate=false");
        broker.setUseJmx(true);
        broker.getManagementContext().setCreateConnector(false);
        broker.setUseShutdownHook(false);
        broker.start();
        serveJolokia(URI.create("http://" + http));
    }

    static void serveJolokia(URI address) throws Exception {
        var settings = new Configuration(ConfigKey.AGENT_ID, "activemq");
        var log = new QuietLogHandler();
        var jolokia = new HttpRequestHandler(settings, new BackendManager(settings, log), log);
        HttpServer server = HttpServer.create(new InetSocketAddress(address.getHost(), address.getPort()), 0);
        server.createContext("/api/jolokia", exchange -> {
            String path = exchange.getRequestURI().getPath();
            byte[] answer = (exchange.getRequestMethod().equals("POST")
                ? jolokia.handlePostRequest(path, exchange.getRequestBody(), "UTF-8", Map.of())
                : jolokia.handleGetRequest(path, path.substring("/api/jolokia".length()), Map.of())).toJSONString().getBytes(UTF_8);
            exchange.sendResponseHeaders(200, answer.length);
            exchange.getResponseBody().write(answer);
            exchange.close();
        });
        server.start();
    }
}
