import jakarta.jms.*;
import org.springframework.boot.Banner;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.jms.autoconfigure.DefaultJmsListenerContainerFactoryConfigurer;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.*;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.config.DefaultJmsListenerContainerFactory;
import org.springframework.jms.connection.JmsTransactionManager;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.transaction.annotation.Transactional;

/** A Spring Boot application, configured by its properties. Its queues are named after the checks that use them. */
@Configuration(proxyBeanMethods = false)
@EnableAutoConfiguration
@Import({Application.Listeners.class, Application.Orders.class})
class Application {
    private static ApplicationContext context;

    static void start() {
        context = new SpringApplicationBuilder(Application.class).bannerMode(Banner.Mode.OFF).registerShutdownHook(false).properties(
            "logging.level.root=off",
            "spring.activemq.broker-url=failover:(" + Kit.TCP + ")?useExponentialBackOff=false&initialReconnectDelay=200&"
                + Kit.NO_DELAY + "&jms.redeliveryPolicy.maximumRedeliveries=2",
            "spring.activemq.pool.enabled=true",
            "spring.activemq.pool.max-connections=4",
            "spring.jms.template.receive-timeout=" + Kit.WAIT_MS).run();
    }

    static <B> B bean(Class<B> type) {
        return context.getBean(type);
    }

    @Bean
    JmsTransactionManager transactionManager(ConnectionFactory pool) {
        return new JmsTransactionManager(pool);
    }

    /** A pool's connections cannot have a client id, which a durable subscriber needs. */
    @Bean
    DefaultJmsListenerContainerFactory durable(DefaultJmsListenerContainerFactoryConfigurer configurer) {
        var factory = new DefaultJmsListenerContainerFactory();
        configurer.configure(factory, new org.apache.activemq.ActiveMQConnectionFactory(Kit.TCP));
        factory.setClientId("spring");
        factory.setSubscriptionDurable(true);
        factory.setPubSubDomain(true);
        factory.setRecoveryInterval(200L);
        return factory;
    }

    static class Listeners {
        final JmsTemplate jms;

        Listeners(JmsTemplate jms) {
            this.jms = jms;
        }

        @JmsListener(destination = "spring-listeners.in", concurrency = "4")
        void work(String text) {
            jms.convertAndSend("spring-listeners.out", text);
        }

        @JmsListener(destination = "spring-request-reply.q", concurrency = "2")
        String answer(String text) {
            return "re: " + text;
        }

        @JmsListener(destination = "spring-listener-throws.in")
        void fail(String text, @Header("JMSXDeliveryCount") int delivery) {
            jms.convertAndSend("spring-listener-throws.out", text + " " + delivery);
            if (text.equals("poison") || delivery == 1) throw new IllegalArgumentException(text);
        }

        @JmsListener(destination = "crash-spring-listeners.in")
        @JmsListener(destination = "crash-spring-listeners.t", id = "audit", subscription = "audit", containerFactory = "durable")
        void forward(String text) {
            jms.convertAndSend("crash-spring-listeners.out", text);
        }
    }

    static class Orders {
        final JmsTemplate jms;

        Orders(JmsTemplate jms) {
            this.jms = jms;
        }

        @Transactional
        public void move(Destination from, Destination to, boolean fails) {
            jms.convertAndSend(to, jms.receiveAndConvert(from));
            if (fails) throw new IllegalArgumentException("undone");
        }
    }
}
