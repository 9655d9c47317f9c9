import jakarta.jms.*;
import java.util.*;
import org.apache.camel.CamelContext;
import org.apache.camel.CamelExecutionException;
import org.apache.camel.ExchangeTimedOutException;
import org.apache.camel.ProducerTemplate;
import org.apache.camel.builder.*;
import org.apache.camel.component.activemq.ActiveMQComponent;
import org.apache.camel.impl.DefaultCamelContext;

/** Camel's ActiveMQ component, on the pool of Application. */
final class CamelChecks extends Kit {
    /** Starts a Camel with these routes, and returns the means to send to them. */
    static ProducerTemplate camel(Check t, LambdaRouteBuilder routes) throws Exception {
        ActiveMQComponent component = new ActiveMQComponent();
        component.setConnectionFactory(Application.bean(ConnectionFactory.class));
        CamelContext camel = t.own(new DefaultCamelContext());
        camel.addComponent("activemq", component);
        RouteBuilder.addRoutes(camel, routes);
        camel.start();
        return camel.createProducerTemplate();
    }

    static String queue(Check t, String suffix) throws JMSException {
        return "activemq:queue:" + t.queue(suffix).getQueueName();
    }

    static void define() {
        check("camel-in-only", t -> {
            ProducerTemplate camel = camel(t, r -> r.from(queue(t, "in") + "?selector=size>6").to("activemq:topic:" + t.topic("out").getTopicName()));
            MessageConsumer out = t.auto().createConsumer(t.topic("out"));
            camel.sendBodyAndHeader(queue(t, "in"), "small", "size", 6);
            for (Object body : List.of(WORDS, noise(100), Map.of("scn", 1L << 40))) camel.sendBodyAndHeader(queue(t, "in"), body, "size", 7);
            same("header", 7, expect(out, WORDS).getObjectProperty("size"));
            same("bytes", noise(100), bytes(next(out)));
            same("map", 1L << 40, as(MapMessage.class, next(out)).getObject("scn"));
            t.holds(t.queue("in"), List.of("small"));
        });

        check("camel-in-out", t -> {
            ProducerTemplate camel = camel(t, r -> r.from(queue(t, "q") + "?concurrentConsumers=2").transform(r.simple("re: ${body}")));
            for (String replies : List.of(
                "replyToType=Temporary",
                "replyToType=Exclusive&replyTo=" + t.name + ".own",
                "replyToType=Shared&replyTo=" + t.name + ".shared&receiveTimeout=50",
                "replyToType=Temporary&useMessageIDAsCorrelationID=true")) {
                for (String text : numbers(0, 5)) same(replies, "re: " + text, camel.requestBody(queue(t, "q") + "?" + replies, text));
            }
        });

        check("camel-transacted", t -> {
            ProducerTemplate camel = camel(t, r -> r.from(queue(t, "in") + "?transacted=true&cacheLevelName=CACHE_CONSUMER")
                .transform(r.simple("${body} ${header.JMSRedelivered}")).to(queue(t, "out") + "?transacted=true")
                .filter(r.body().isNotEqualTo("flaky true")).throwException(new IllegalArgumentException("undone")));
            for (String text : List.of("poison", "flaky")) camel.sendBodyAndHeader(queue(t, "in"), text, "route", t.name);
            MessageConsumer out = t.auto().createConsumer(t.queue("out"));
            expect(out, "flaky true");
            nothing("the other sends were rolled back", out);
            expect(t.auto().createConsumer(t.auto().createQueue("ActiveMQ.DLQ"), "route = '" + t.name + "'"), "poison");
        });

        check("crash-camel-in-out", t -> {
            ProducerTemplate camel = camel(t, r -> r.from(queue(t, "q")).transform(r.simple("re: ${body}")));
            same("reply", "re: before", camel.requestBody(queue(t, "q"), "before"));
            t.crash();
            // A reply is refused while the connection that owns the temporary queue has yet to reconnect.
            eventually("a request is answered", () -> {
                try {
                    return "re: after".equals(camel.requestBodyAndHeader(queue(t, "q"), "after", "CamelJmsRequestTimeout", 2000L));
                } catch (CamelExecutionException e) {
                    if (e.getCause() instanceof ExchangeTimedOutException) return false;
                    throw e;
                }
            });
        });
    }
}
