import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.*;
import java.net.*;
import java.util.*;
import java.util.stream.*;

/** Just enough of a STOMP 1.2 client. Headers are given as "name:value", already escaped. */
final class Stomp extends Kit implements AutoCloseable {
    record Frame(String command, Map<String, String> headers, byte[] body) {}

    final Socket socket = new Socket(HOST, BASE + 1);
    final InputStream in = new BufferedInputStream(socket.getInputStream());

    Stomp() throws IOException {
        socket.setSoTimeout(WAIT_MS);
        write("CONNECT", new byte[0], "accept-version:1.2", "host:localhost");
        read("CONNECTED");
    }

    void write(String command, byte[] body, String... headers) throws IOException {
        ByteArrayOutputStream frame = new ByteArrayOutputStream();
        frame.write((command + "\n" + String.join("\n", headers) + "\n\n").getBytes(UTF_8));
        frame.write(body);
        frame.write(0);
        frame.writeTo(socket.getOutputStream());
    }

    /** Writes a frame and waits for its receipt. */
    void call(String command, byte[] body, String... headers) throws IOException {
        write(command, body, Stream.concat(Stream.of(headers), Stream.of("receipt:r")).toArray(String[]::new));
        read("RECEIPT");
    }

    Frame read(String want) throws IOException {
        String command;
        do command = new String(upTo('\n'), UTF_8); while (command.isEmpty());
        Map<String, String> headers = new HashMap<>();
        for (String line; !(line = new String(upTo('\n'), UTF_8)).isEmpty(); ) {
            String[] pair = line.split(":", 2);
            headers.putIfAbsent(pair[0], pair[1].replace("\\c", ":"));
        }
        String length = headers.get("content-length");
        byte[] body = length == null ? upTo(0) : in.readNBytes(Integer.parseInt(length));
        if (length != null) upTo(0);
        same("STOMP frame " + headers, want, command);
        return new Frame(command, headers, body);
    }

    byte[] upTo(int stop) throws IOException {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        for (int b; (b = in.read()) != stop; out.write(b)) {
            if (b < 0) throw new EOFException("the broker closed the STOMP connection");
        }
        return out.toByteArray();
    }

    @Override public void close() throws IOException {
        socket.close();
    }
}
