import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.*;
import java.net.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.stream.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/** The broker under test: one child process and its temporary folder. */
final class Broker extends Kit {
    static String name;
    static Path script, dir;
    static Process process;
    static boolean finished;
    /** Why the broker is not running, or null. */
    static volatile String trouble;

    static void start() {
        try {
            for (int port = BASE; port <= BASE + 2; port++) {
                try {
                    new ServerSocket(port, 1, InetAddress.getByName(HOST)).close();
                } catch (BindException e) {
                    throw new IOException("port " + port + " is in use");
                }
            }
            launch();
            long end = now() + START_MS;
            while (!answers(end)) {
                if (!process.isAlive()) throw new IOException("it exited with status " + process.exitValue());
                if (now() > end) throw new IOException("no OpenWire connection within " + START_MS / 1000 + " s");
                Thread.sleep(100);
            }
        } catch (IOException | InterruptedException e) {
            trouble = "the broker did not start: " + e.getMessage();
        }
    }

    static synchronized void launch() throws IOException {
        if (finished) throw new IOException("the run is over");
        process = new ProcessBuilder(script.toString(), name, dir.resolve("data").toString(), Integer.toString(BASE))
            .redirectErrorStream(true).redirectOutput(ProcessBuilder.Redirect.appendTo(dir.resolve("log").toFile())).start();
    }

    static boolean answers(long end) throws InterruptedException {
        try {
            background(() -> {
                Connection c = new ActiveMQConnectionFactory(TCP).createConnection();
                try {
                    c.start();
                } finally {
                    c.close();
                }
            }).get(Math.max(1, end - now()), TimeUnit.MILLISECONDS);
            return true;
        } catch (ExecutionException | TimeoutException e) {
            return false;
        }
    }

    static synchronized void kill() {
        if (process == null) return;
        List<ProcessHandle> children = process.descendants().toList();
        process.destroyForcibly();
        children.forEach(ProcessHandle::destroyForcibly);
        process.onExit().completeOnTimeout(process, WAIT_MS, TimeUnit.MILLISECONDS).join();
    }

    static synchronized void cleanUp() {
        finished = true;
        kill();
        try (Stream<Path> files = Files.walk(dir)) {
            files.sorted(Comparator.reverseOrder()).forEach(f -> f.toFile().delete());
        } catch (IOException e) {
            System.err.println("could not remove " + dir + ": " + e);
        }
    }

    static void printLogTail() throws IOException {
        Path log = dir.resolve("log");
        if (!Files.exists(log)) return;
        List<String> lines = new String(Files.readAllBytes(log), UTF_8).lines().toList();
        lines.stream().skip(Math.max(0, lines.size() - 15)).forEach(line -> System.err.println("broker: " + line));
    }
}
