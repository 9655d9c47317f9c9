import jakarta.jms.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.stream.*;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;
import org.springframework.jms.config.JmsListenerEndpointRegistry;
import org.springframework.jms.core.*;
import org.springframework.jms.listener.DefaultMessageListenerContainer;

/** What Application does, seen from outside. */
final class SpringChecks extends Kit {
    static JmsTemplate jms() {
        return Application.bean(JmsTemplate.class);
    }

    static void define() {
        check("spring-template", t -> {
            that(jms().getConnectionFactory() instanceof JmsPoolConnectionFactory, "Boot should have made a pool");
            for (String text : numbers(0, 20)) jms().convertAndSend(t.queue("q"), text);
            same("browsed", numbers(0, 20), jms().browse(t.queue("q"), (session, browser) -> browse(browser)));
            // Each receive has a consumer of its own, which prefetches the rest and gives it back. The client does not wait
            // for a consumer's close, so on a pool the next one may compete with it, and no order is promised.
            List<String> left = new ArrayList<>(numbers(0, 20));
            while (left.size() > 1) {
                Message m = jms().receive(t.queue("q"));
                that(left.remove(text(m)), text(m) + " came twice");
                delivery(1, m);
            }
            JmsClient client = Application.bean(JmsClient.class);
            client.destination(t.queue("q")).send("selected", Map.of("size", 7));
            same("by selector", Optional.of("selected"), client.destination(t.queue("q")).receive("size = 7", String.class));
            t.holds(t.queue("q"), left);
        });

        check("spring-pooled-context", t -> {
            for (String text : numbers(0, 10)) {
                try (JMSContext c = Application.bean(ConnectionFactory.class).createContext()) {
                    c.createProducer().send(t.queue("q"), text);
                    same("body", text, c.createConsumer(t.queue("q")).receive(WAIT_MS).getBody(String.class));
                }
            }
            t.holds(t.queue("q"), List.of());
        });

        check("spring-listeners", t -> {
            for (String text : numbers(0, 200)) jms().convertAndSend(t.queue("in"), text);
            expectInAnyOrder(t.auto().createConsumer(t.queue("out")), numbers(0, 200).toArray(String[]::new));
        });

        // Each request has a temporary queue, which the listener's connection must have heard of by the time that it replies.
        check("spring-request-reply", t -> {
            List<Future<?>> askers = Stream.of("a", "b", "c", "d").<Future<?>>map(asker -> background(() -> {
                for (String n : numbers(0, 25)) {
                    Message reply = jms().sendAndReceive(t.queue("q"), s -> s.createTextMessage(asker + n));
                    that(reply != null, "no reply to " + asker + n);
                    same("reply", "re: " + asker + n, text(reply));
                }
            })).toList();
            for (Future<?> asker : askers) asker.get();
        });

        check("spring-listener-throws", t -> {
            for (String text : List.of("poison", "flaky")) jms().convertAndSend(t.queue("in"), text);
            MessageConsumer out = t.auto().createConsumer(t.queue("out"));
            expect(out, "flaky 2");
            nothing("the other sends were rolled back", out);
            expect(t.auto().createConsumer(t.auto().createQueue("ActiveMQ.DLQ"), "route IS NULL"), "poison");
        });

        check("spring-transactional", t -> {
            Application.Orders orders = Application.bean(Application.Orders.class);
            send(t.auto(), t.queue("in"), "a", "b");
            refused("the failing method", IllegalArgumentException.class, () -> orders.move(t.queue("in"), t.queue("out"), true));
            t.holds(t.queue("out"), List.of());
            orders.move(t.queue("in"), t.queue("out"), false);
            t.holds(t.queue("out"), List.of("a"));
            t.holds(t.queue("in"), List.of("b"));
        });

        check("crash-spring-listeners", t -> {
            var durable = (DefaultMessageListenerContainer) Application.bean(JmsListenerEndpointRegistry.class).getListenerContainer("audit");
            eventually("the durable listener has subscribed", durable::isRegisteredWithDestination);
            t.crash();
            jms().convertAndSend(t.queue("in"), "queued");
            jms().convertAndSend(t.topic("t"), "published");
            expectInAnyOrder(t.auto().createConsumer(t.queue("out")), "queued", "published");
        });
    }
}
