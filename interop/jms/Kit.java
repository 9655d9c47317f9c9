import static javax.jms.DeliveryMode.PERSISTENT;
import static javax.jms.Session.SESSION_TRANSACTED;

import java.io.*;
import java.net.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.stream.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.fusesource.mqtt.client.BlockingConnection;
import org.fusesource.mqtt.client.QoS;

/** What the checks have in common. They extend this class to use it without a prefix. */
class Kit {
    static final String NO_DELAY = "jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";
    /** Two-byte and three-byte characters. */
    static final String WORDS = "caf\u00e9 \uc13c\uc11c \u6d88\u606f";
    /** A character outside the basic plane: OpenWire and UTF-8 encode it differently. */
    static final String EMOJI = "\ud83d\ude80";
    static final String HOST = "127.0.0.1";
    static final int BASE = Integer.parseInt(System.getenv().getOrDefault("BASE_PORT", "22000"));
    static final String TCP = "tcp://" + HOST + ":" + (BASE + 2);
    static final String END = "end";
    /** Limits: for something that must happen, for something that must not, for a check, for a broker start. */
    static final int WAIT_MS = 15_000, QUIET_MS = 500, CHECK_MS = 45_000, START_MS = 60_000;
    static final List<Check> CHECKS = new ArrayList<>();

    interface Step { void run() throws Exception; }

    interface Body { void run(Check t) throws Exception; }

    /** Adds a check. One whose name starts with "crash-" runs after the others and may call crash(). */
    static void check(String name, Body body) {
        CHECKS.add(new Check(name, body, false));
    }

    /** Adds a check of something that ActiveMQ lacks, gets wrong, or needs other settings for. */
    static void beyondActiveMq(String name, Body body) {
        CHECKS.add(new Check(name, body, true));
    }

    // ---------------------------------------------------------------- assertions

    static void that(boolean condition, String why) {
        if (!condition) throw new AssertionError(why);
    }

    static void same(String what, Object want, Object got) {
        if (Objects.deepEquals(want, got)) return;
        if (want instanceof List<?> w && got instanceof List<?> g && w.size() + g.size() > 24) {
            int i = 0;
            while (i < w.size() && i < g.size() && Objects.equals(w.get(i), g.get(i))) i++;
            throw new AssertionError(what + ": want " + w.size() + " items, got " + g.size() + "; from index " + i
                + " want " + show(w.subList(i, Math.min(i + 4, w.size())))
                + ", got " + show(g.subList(i, Math.min(i + 4, g.size()))));
        }
        throw new AssertionError(what + ": want " + show(want) + ", got " + show(got));
    }

    static String show(Object o) {
        String s = o instanceof byte[] b ? b.length + " bytes " + HexFormat.of().formatHex(b, 0, Math.min(24, b.length))
            : o instanceof Number ? o + " (" + o.getClass().getSimpleName() + ")" : String.valueOf(o);
        return s.length() > 200 ? s.substring(0, 200) + "..." : s;
    }

    static <M> M as(Class<M> type, Message m) {
        that(type.isInstance(m), "want a " + type.getSimpleName() + ", got " + m.getClass().getSimpleName());
        return type.cast(m);
    }

    static void refused(String what, Class<? extends Exception> type, Step step) {
        try {
            step.run();
        } catch (Exception e) {
            that(type.isInstance(e), what + ": want " + type.getSimpleName() + ", got " + e);
            return;
        }
        throw new AssertionError(what + ": was accepted, want " + type.getSimpleName());
    }

    static void eventually(String what, Callable<Boolean> condition) throws Exception {
        long end = now() + WAIT_MS;
        while (!condition.call()) {
            that(now() < end, "timed out waiting until " + what);
            Thread.sleep(25);
        }
    }

    // ---------------------------------------------------------------- sending and receiving

    /** The texts "from" up to but not including "to". */
    static List<String> numbers(int from, int to) {
        return IntStream.range(from, to).mapToObj(Integer::toString).toList();
    }

    static byte[] noise(int size) {
        byte[] bytes = new byte[size];
        new Random(size).nextBytes(bytes);
        return bytes;
    }

    /** A text message; the remaining arguments are property names and values in turn. */
    static TextMessage message(Session s, String text, Object... properties) throws JMSException {
        TextMessage m = s.createTextMessage(text);
        for (int i = 0; i < properties.length; i += 2) m.setObjectProperty((String) properties[i], properties[i + 1]);
        return m;
    }

    static void send(Session s, Destination to, Message... messages) throws JMSException {
        MessageProducer p = s.createProducer(to);
        for (Message m : messages) p.send(m);
        p.close();
    }

    static void send(Session s, Destination to, String... texts) throws JMSException {
        send(s, to, PERSISTENT, List.of(texts));
    }

    static void send(Session s, Destination to, int mode, List<String> texts) throws JMSException {
        MessageProducer p = s.createProducer(to);
        p.setDeliveryMode(mode);
        for (String text : texts) p.send(s.createTextMessage(text));
        p.close();
    }

    static String text(Message m) throws JMSException {
        return as(TextMessage.class, m).getText();
    }

    static byte[] bytes(Message m) throws JMSException {
        BytesMessage b = as(BytesMessage.class, m);
        byte[] body = new byte[(int) b.getBodyLength()];
        b.readBytes(body);
        return body;
    }

    static Message next(MessageConsumer c) throws JMSException {
        Message m = c.receive(WAIT_MS);
        that(m != null, "no message arrived" + caller());
        return m;
    }

    /** Receives exactly these texts in this order, and returns the messages. */
    static List<Message> expect(MessageConsumer c, List<String> texts) throws JMSException {
        List<Message> got = new ArrayList<>();
        for (String want : texts) {
            Message m = c.receive(WAIT_MS);
            that(m != null, "only " + got.size() + " of " + texts.size() + " messages arrived" + caller());
            if (!want.equals(text(m))) same("message " + got.size() + caller(), want, text(m));
            got.add(m);
        }
        return got;
    }

    static Message expect(MessageConsumer c, String... texts) throws JMSException {
        return expect(c, List.of(texts)).get(texts.length - 1);
    }

    /** For a mix of delivery modes, between which JMS promises no order. */
    static void expectInAnyOrder(MessageConsumer c, String... texts) throws JMSException {
        List<String> got = new ArrayList<>();
        while (got.size() < texts.length) got.add(text(next(c)));
        same("messages" + caller(), Stream.of(texts).sorted().toList(), got.stream().sorted().toList());
    }

    /** The texts that arrive before the text END. */
    static List<String> untilEnd(MessageConsumer c) throws JMSException {
        List<String> got = new ArrayList<>();
        for (String text; !END.equals(text = text(next(c))); ) got.add(text);
        return got;
    }

    static void nothing(String why, MessageConsumer c) throws JMSException {
        Message m = c.receive(QUIET_MS);
        that(m == null, why + ", but got " + (m instanceof TextMessage t ? show(t.getText()) : "a message"));
    }

    static List<String> listen(MessageConsumer c) throws JMSException {
        List<String> got = new CopyOnWriteArrayList<>();
        c.setMessageListener(m -> {
            try {
                got.add(text(m));
            } catch (JMSException | AssertionError e) {
                got.add(e.toString());
            }
        });
        return got;
    }

    static List<String> browse(QueueBrowser browser) throws JMSException {
        List<String> got = new ArrayList<>();
        for (Enumeration<?> e = browser.getEnumeration(); e.hasMoreElements(); ) got.add(text((Message) e.nextElement()));
        browser.close();
        return got;
    }

    static org.fusesource.mqtt.client.Message next(BlockingConnection mqtt) throws Exception {
        var m = mqtt.receive(WAIT_MS, TimeUnit.MILLISECONDS);
        that(m != null, "no MQTT message arrived" + caller());
        m.ack();
        return m;
    }

    static void subscribe(BlockingConnection mqtt, String filter) throws Exception {
        mqtt.subscribe(new org.fusesource.mqtt.client.Topic[] {new org.fusesource.mqtt.client.Topic(filter, QoS.AT_LEAST_ONCE)});
    }

    /** Names the line of the check that is running, for failure messages. */
    static String caller() {
        return Arrays.stream(new Throwable().getStackTrace()).filter(f -> f.getMethodName().startsWith("lambda$"))
            .findFirst().map(f -> " (line " + f.getLineNumber() + ")").orElse("");
    }

    static void sendEveryBodyType(Session s, Destination to) throws JMSException {
        BytesMessage bytes = s.createBytesMessage();
        bytes.writeBytes(noise(3000));
        MapMessage map = s.createMapMessage();
        map.setString("table", WORDS);
        map.setLong("scn", 1L << 40);
        map.setChar("op", 'U');
        map.setBytes("row", noise(20));
        StreamMessage stream = s.createStreamMessage();
        stream.writeInt(-7);
        stream.writeString(WORDS);
        stream.writeDouble(2.5);
        send(s, to, s.createTextMessage((WORDS + EMOJI + "\0").repeat(50)), bytes, map, stream,
            s.createObjectMessage(new ArrayList<>(List.of("a", 1))), s.createTextMessage(""), s.createTextMessage(), s.createMessage());
    }

    static void expectEveryBodyType(MessageConsumer c) throws JMSException {
        expect(c, (WORDS + EMOJI + "\0").repeat(50));
        same("bytes body", noise(3000), bytes(next(c)));
        MapMessage map = as(MapMessage.class, next(c));
        same("map body", List.of(WORDS, 1L << 40, 'U'), Arrays.asList(map.getObject("table"), map.getObject("scn"), map.getObject("op")));
        same("map bytes", noise(20), map.getBytes("row"));
        StreamMessage stream = as(StreamMessage.class, next(c));
        same("stream body", List.of(-7, WORDS, 2.5), Arrays.asList(stream.readObject(), stream.readObject(), stream.readObject()));
        same("object body", List.of("a", 1), as(ObjectMessage.class, next(c)).getObject());
        same("empty text", "", text(next(c)));
        same("null text", null, text(next(c)));
        Message bare = next(c);
        that(Stream.of(TextMessage.class, BytesMessage.class, MapMessage.class, StreamMessage.class, ObjectMessage.class)
            .noneMatch(type -> type.isInstance(bare)), "a message without a body came as " + bare.getClass().getSimpleName());
    }

    static void delivery(int count, Message m) throws JMSException {
        same("JMSXDeliveryCount of " + text(m) + caller(), count, m.getIntProperty("JMSXDeliveryCount"));
        same("JMSRedelivered of " + text(m) + caller(), count > 1, m.getJMSRedelivered());
    }

    static List<String> sorted(List<String> a, List<String> b) {
        return Stream.concat(a.stream(), b.stream()).sorted(Comparator.comparingInt(Integer::parseInt)).toList();
    }

    static Session session(Connection c, int mode) throws JMSException {
        return c.createSession(mode == SESSION_TRANSACTED, mode);
    }

    /** Closes the socket without a word, as a dying process does. */
    static void cut(Connection c) throws IOException {
        ((ActiveMQConnection) c).getTransport().narrow(Socket.class).close();
    }

    static Future<?> background(Step step) {
        FutureTask<?> task = new FutureTask<>(() -> {
            step.run();
            return null;
        });
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
        return task;
    }

    static long now() {
        return System.nanoTime() / 1_000_000;
    }
}
