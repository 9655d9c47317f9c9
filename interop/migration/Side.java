import static java.nio.charset.StandardCharsets.UTF_8;
import static javax.jms.Session.AUTO_ACKNOWLEDGE;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.URI;
import java.net.http.*;
import java.util.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.fusesource.mqtt.client.BlockingConnection;
import org.fusesource.mqtt.client.MQTT;
import org.fusesource.mqtt.client.QoS;

/** One of the two brokers, by its addresses. In activemq.xml each user's password is its name. */
record Side(String name, String openwire, String mqtt, String http) {
    static final HttpClient WEB = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    ActiveMQConnection connect(String user, String... options) throws JMSException {
        String url = "tcp://" + openwire + (options.length == 0 ? "" : "?" + String.join("&", options));
        var c = (ActiveMQConnection) new ActiveMQConnectionFactory(url).createConnection(user, user);
        c.start();
        return c;
    }

    Session as(String user, String... options) throws JMSException {
        return Kit.session(connect(user, options), AUTO_ACKNOWLEDGE);
    }

    void publish(String user, String topic, String text) throws Exception {
        MQTT client = new MQTT();
        client.setHost("tcp://" + mqtt);
        client.setVersion("3.1.1");
        client.setUserName(user);
        client.setPassword(user);
        client.setReconnectAttemptsMax(0);
        BlockingConnection c = client.blockingConnection();
        c.connect();
        c.publish(topic, text.getBytes(UTF_8), QoS.AT_LEAST_ONCE, false);
        c.disconnect();
    }

    /** A GET or, with a body, a POST. The headers are names and values in turn. */
    HttpResponse<String> request(String login, String path, String body, String... headers) throws Exception {
        var request = HttpRequest.newBuilder(URI.create("http://" + http + path))
            .header("Authorization", "Basic " + Base64.getEncoder().encodeToString(login.getBytes(UTF_8)));
        if (headers.length > 0) request.headers(headers);
        if (body != null) request.POST(HttpRequest.BodyPublishers.ofString(body));
        return WEB.send(request.build(), HttpResponse.BodyHandlers.ofString());
    }

    JsonNode jolokia(String path, String body, String... headers) throws Exception {
        return new ObjectMapper().readTree(request("admin:console", "/api/jolokia" + path, body, headers).body());
    }
}
