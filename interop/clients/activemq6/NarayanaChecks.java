import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static javax.transaction.xa.XAResource.TMSTARTRSCAN;

import java.nio.file.*;
import java.util.*;
import java.util.stream.*;

/** Narayana dies within a two-phase commit. A new process then settles the branches from its log, and from what the broker lists. */
final class NarayanaChecks extends Kit {
    static void define() {
        check("narayana-commits", t -> recovers(t, "after-the-decision", 2, () -> { }, true));
        check("crash-narayana-commits-the-rest", t -> recovers(t, "between-the-commits", 1, t::crash, true));
        check("crash-narayana-rolls-back", t -> recovers(t, "before-the-decision", 2, t::crash, false));
    }

    static void recovers(Check t, String death, int branches, Step meanwhile, boolean commits) throws Exception {
        send(t.auto(), t.queue("in"), "order");
        manage(t, death, Manager.DIED);
        meanwhile.run();
        same("branches in doubt", branches, inDoubt(t));
        t.holds(t.queue("in"), List.of());
        t.holds(t.queue("out"), List.of());
        manage(t, "recover", 0);
        same("branches in doubt after recovery", 0, inDoubt(t));
        t.holds(t.queue("in"), commits ? List.of() : List.of("order"));
        t.holds(t.queue("out"), commits ? List.of("order") : List.of());
    }

    /** Narayana ends a global id with the name of its node. */
    static int inDoubt(Check t) throws Exception {
        return (int) Stream.of(XaChecks.Branch.open(t).resource().recover(TMSTARTRSCAN))
            .filter(xid -> new String(xid.getGlobalTransactionId(), ISO_8859_1).endsWith(node(t))).count();
    }

    /** A node's name may have only 28 bytes. */
    static String node(Check t) {
        return Integer.toHexString(t.name.hashCode());
    }

    static void manage(Check t, String action, int status) throws Exception {
        Path folder = Files.createDirectories(Broker.dir.resolve(t.name)), output = folder.resolve(action + ".txt");
        Process process = new ProcessBuilder("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", System.getProperty("java.class.path"),
            Manager.class.getName(), TCP, node(t), t.name, action)
            .directory(folder.toFile()).redirectErrorStream(true).redirectOutput(output.toFile()).start();
        t.own(process::destroyForcibly);
        that(process.waitFor() == status, action + " ended with status " + process.exitValue() + ": " + Files.readString(output));
    }
}
