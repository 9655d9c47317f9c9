import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.*;
import javax.jms.*;

/** Who may do what, and where a message goes. */
final class RoutingRows extends Compare {
    static void define() {
        both("a user in no entry reads and writes", "[refused, refused, refused, refused]", b -> {
            Session guest = b.as("guest");
            b.as("admin").createProducer(queue("orders.rights"));
            return List.of(outcome(() -> guest.createConsumer(queue("orders.rights"))), outcome(() -> send(guest, queue("orders.rights"), "x")),
                outcome(() -> guest.createConsumer(topic("prices.x"))), outcome(() -> send(guest, topic("prices.x"), "x")));
        });

        both("a producer writes and reads, a consumer likewise, and a stranger logs in", "[allowed, refused, refused, allowed, refused]", b -> {
            Session shop = b.as("shop"), billing = b.as("billing");
            Destination q = queue("orders.roles");
            return List.of(outcome(() -> send(shop, q, "x")), outcome(() -> shop.createConsumer(q)),
                outcome(() -> send(billing, q, "x")), outcome(() -> billing.createConsumer(q)), outcome(() -> b.connect("stranger")));
        });

        both("a declared queue of a virtual topic, read with a right on the queue alone", "[early, late, refused]", b -> {
            Session shop = b.as("shop"), billing = b.as("billing");
            send(shop, topic("VirtualTopic.Orders"), "early");
            MessageConsumer c = billing.createConsumer(queue("Consumer.billing.VirtualTopic.Orders"));
            send(shop, topic("VirtualTopic.Orders"), "late");
            return List.of(text(next(c)), text(next(c)), outcome(() -> billing.createConsumer(topic("VirtualTopic.Orders"))));
        });

        both("a declared queue with a wildcard collects from MQTT, with JMSXUserID", "[21.5, device]", b -> {
            b.publish("device", "VirtualTopic/telemetry/hall/7", "21.5");
            Message m = next(b.as("billing").createConsumer(queue("Consumer.ingest.VirtualTopic.telemetry.>")));
            return Arrays.asList(new String(bytes(m), UTF_8), m.getStringProperty("JMSXUserID"));
        });

        both("populateJMSXUserID, against a sender's claim", "shop", b -> {
            Session shop = b.as("shop");
            send(shop, queue("orders.user"), message(shop, "x", "JMSXUserID", "admin"));
            return next(b.as("billing").createConsumer(queue("orders.user"))).getStringProperty("JMSXUserID");
        });

        both("compositeQueue with a filteredDestination", "[[small, large], [small, large], [large], []]", b -> {
            Session shop = b.as("shop"), admin = b.as("admin");
            send(shop, queue("orders.in"), message(shop, "small", "amount", 5), message(shop, "large", "amount", 5000));
            return List.of(drain(admin, "orders.fulfil"), drain(admin, "orders.audit"), drain(admin, "orders.review"),
                browse(admin.createBrowser(queue("orders.in"))));
        });

        both("compositeTopic that keeps its subscribers", "[on, [on]]", b -> {
            Session admin = b.as("admin");
            MessageConsumer subscriber = admin.createConsumer(topic("devices.lamp"));
            send(admin, topic("devices.lamp"), "on");
            return List.of(text(next(subscriber)), drain(admin, "ingest.devices"));
        });

        both("virtualTopic with another prefix, selectorAware", "[red, []]", b -> {
            Session admin = b.as("admin");
            MessageConsumer c = admin.createConsumer(queue("VTC.a.events.paint"), "colour = 'red'");
            send(admin, topic("events.paint"), message(admin, "blue", "colour", "blue"), message(admin, "red", "colour", "red"));
            String got = text(next(c));
            c.close();
            return List.of(got, drain(admin, "VTC.a.events.paint"));
        });
    }
}
