import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.regex.Pattern;

/** Starts a broker, and runs the checks that have been defined. */
final class Runner extends Kit {
    static final int PARALLEL = 8;

    static int runAll(List<Check> checks, int threads) throws Exception {
        if (checks.isEmpty()) return 0;
        ExecutorService pool = Executors.newFixedThreadPool(threads);
        int passed = 0;
        for (Future<Boolean> f : pool.invokeAll(checks.stream().<Callable<Boolean>>map(c -> c::run).toList())) {
            if (f.get()) passed++;
        }
        pool.shutdown();
        return passed;
    }

    /** Takes the broker's name and a filter, and ends the process. */
    static void run(String[] args) throws Exception {
        run(args, () -> { });
    }

    /** The set-up runs once the broker is up, and its time counts against no check. */
    static void run(String[] args, Step setUp) throws Exception {
        if (args.length < 1 || args.length > 2) {
            System.err.println("give a broker's name, and if you like a filter for the checks' names");
            System.exit(2);
        }
        Pattern filter = Pattern.compile(args.length < 2 ? "" : args[1]);
        List<Check> chosen = CHECKS.stream().filter(c -> filter.matcher(c.name).find())
            .filter(c -> args[0].startsWith("actormq") || !c.beyondActiveMq).toList();
        if (chosen.isEmpty()) {
            System.err.println("no check for " + args[0] + " matches " + filter);
            System.exit(2);
        }
        Broker.name = args[0];
        Broker.script = Path.of(System.getProperty("start"));
        Broker.dir = Files.createTempDirectory("jms-acceptance");
        Runtime.getRuntime().addShutdownHook(new Thread(Broker::cleanUp));
        int passed = 0;
        try {
            Broker.start();
            if (Broker.trouble == null) setUp.run();
            passed += runAll(chosen.stream().filter(c -> !c.name.startsWith("crash-")).toList(), PARALLEL);
            List<Check> crashing = chosen.stream().filter(c -> c.name.startsWith("crash-")).toList();
            Phaser crashes = new Phaser(crashing.size()) {
                @Override protected boolean onAdvance(int phase, int waiting) {
                    if (waiting == 0) return true;
                    Broker.kill();
                    Broker.start();
                    return false;
                }
            };
            crashing.forEach(c -> c.crashes = crashes);
            passed += runAll(crashing, crashing.size());
            if (passed < chosen.size()) Broker.printLogTail();
        } catch (Exception e) {
            e.printStackTrace();
        }
        System.out.println(passed + " passed, " + (chosen.size() - passed) + " failed");
        System.exit(passed == chosen.size() ? 0 : 1);
    }
}
