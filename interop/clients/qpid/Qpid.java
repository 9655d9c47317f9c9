import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;

import jakarta.jms.*;
import org.apache.qpid.jms.JmsConnectionFactory;

/** Connections over AMQP. Those that a Check makes are over OpenWire. */
class Qpid extends Kit {
    static final String URL = "amqp://" + HOST + ":" + (BASE + 3);

    static Connection open(Check t, String url) throws JMSException {
        Connection c = t.own(new JmsConnectionFactory(url).createConnection());
        c.start();
        return c;
    }

    /** A started connection; the options go into the query part of its URL. */
    static Connection connect(Check t, String... options) throws JMSException {
        return open(t, options.length == 0 ? URL : URL + "?" + String.join("&", options));
    }

    /** A started connection with the check's own client id. */
    static Connection identified(Check t) throws JMSException {
        return connect(t, "jms.clientID=" + t.name);
    }

    /** An AUTO_ACKNOWLEDGE session on a connection of its own. */
    static Session auto(Check t, String... options) throws JMSException {
        return connect(t, options).createSession(AUTO_ACKNOWLEDGE);
    }
}
