import static java.nio.charset.StandardCharsets.UTF_8;
import static javax.jms.DeliveryMode.NON_PERSISTENT;
import static javax.jms.DeliveryMode.PERSISTENT;

import java.util.*;
import java.util.stream.*;
import javax.jms.*;
import org.fusesource.mqtt.client.BlockingConnection;
import org.fusesource.mqtt.client.QoS;

/** Messages between JMS and the other protocols. */
final class BridgeChecks extends Kit {
    static void define() {
        check("bridge-mqtt-to-jms", t -> {
            MessageConsumer c = t.auto().createConsumer(t.topic("*.temp"));
            BlockingConnection sensor = t.mqtt("sensor", true);
            for (QoS qos : QoS.values()) {
                sensor.publish(t.name + "/livingroom/temp", noise(40 + qos.ordinal()), qos, false);
                Message m = next(c);
                same("payload", noise(40 + qos.ordinal()), bytes(m));
                same("JMSDestination", t.topic("livingroom.temp"), m.getJMSDestination());
                same("delivery mode for " + qos, qos == QoS.AT_MOST_ONCE ? NON_PERSISTENT : PERSISTENT, m.getJMSDeliveryMode());
            }
        });

        check("bridge-jms-to-mqtt", t -> {
            BlockingConnection device = t.mqtt("device", true);
            subscribe(device, t.name + "/+/cmd/#");
            Session s = t.auto();
            send(s, t.topic("lamp.state"), "not a command");
            send(s, t.topic("lamp.cmd.label"), WORDS + EMOJI);
            var m = next(device);
            same("topic", t.name + "/lamp/cmd/label", m.getTopic());
            same("text as UTF-8", (WORDS + EMOJI).getBytes(UTF_8), m.getPayload());
            BytesMessage firmware = s.createBytesMessage();
            firmware.writeBytes(noise(2000));
            send(s, t.topic("lamp.cmd.firmware.v2"), firmware);
            m = next(device);
            same("topic", t.name + "/lamp/cmd/firmware/v2", m.getTopic());
            same("bytes", noise(2000), m.getPayload());
        });

        check("bridge-stomp-and-jms", t -> {
            Stomp stomp = t.own(new Stomp());
            Session s = t.auto();
            String in = "destination:/queue/" + t.name + ".in";
            stomp.call("SEND", WORDS.getBytes(UTF_8), in, "persistent:true", "priority:8", "correlation-id:c1", "type:order",
                "reply-to:/topic/" + t.name + ".replies", "region:eu");
            MessageConsumer c = s.createConsumer(t.queue("in"));
            Message m = expect(c, WORDS);
            same("headers from STOMP", List.of(PERSISTENT, 8, "c1", "order", t.topic("replies"), "eu"), Arrays.asList(m.getJMSDeliveryMode(),
                m.getJMSPriority(), m.getJMSCorrelationID(), m.getJMSType(), m.getJMSReplyTo(), m.getObjectProperty("region")));
            stomp.call("SEND", new byte[] {1, 0, -1}, in, "content-length:3");
            m = next(c);
            same("a frame with content-length", new byte[] {1, 0, -1}, bytes(m));
            same("STOMP's default delivery mode", NON_PERSISTENT, m.getJMSDeliveryMode());

            stomp.call("SUBSCRIBE", new byte[0], "id:1", "destination:/topic/" + t.name + ".out");
            Message text = message(s, WORDS, "count", 12);
            text.setJMSCorrelationID("c2");
            text.setJMSReplyTo(t.queue("in"));
            BytesMessage binary = s.createBytesMessage();
            binary.writeBytes(new byte[] {0, 9, 0});
            send(s, t.topic("out"), text, binary);
            Stomp.Frame f = stomp.read("MESSAGE");
            same("text as UTF-8", WORDS.getBytes(UTF_8), f.body());
            same("headers from JMS", List.of("/topic/" + t.name + ".out", "/queue/" + t.name + ".in", "c2", "12", "true", text.getJMSMessageID()),
                Stream.of("destination", "reply-to", "correlation-id", "count", "persistent", "message-id").map(f.headers()::get).toList());
            same("bytes", new byte[] {0, 9, 0}, stomp.read("MESSAGE").body());
        });

        beyondActiveMq("bridge-emoji-maps-and-compression", t -> {
            Stomp stomp = t.own(new Stomp());
            Session s = t.auto("jms.useCompression=true");
            stomp.call("SEND", EMOJI.getBytes(UTF_8), "destination:/queue/" + t.name + ".in", "note:" + EMOJI, "correlation-id:" + EMOJI);
            Message m = expect(s.createConsumer(t.queue("in")), EMOJI);
            same("from STOMP", List.of(EMOJI, EMOJI), List.of(m.getStringProperty("note"), m.getJMSCorrelationID()));
            stomp.call("SUBSCRIBE", new byte[0], "id:1", "destination:/topic/" + t.name + ".out");
            MapMessage map = s.createMapMessage();
            map.setString("icon", EMOJI);
            send(s, t.topic("out"), message(s, EMOJI, "note", EMOJI), map);
            Stomp.Frame f = stomp.read("MESSAGE");
            same("to STOMP", List.of(EMOJI, EMOJI), List.of(new String(f.body(), UTF_8), f.headers().get("note")));
            same("a map as JSON", "{\"icon\":\"" + EMOJI + "\"}", new String(stomp.read("MESSAGE").body(), UTF_8));
        });
    }
}
