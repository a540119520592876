import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryMXBean;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;

/**
 * A JVM for the tests to observe. It obeys a command on each line of its input, and answers "ok NUMBER" once it
 * is in the new state. The first answer is its PID. Tests find a line by its "site" comment.
 */
public final class Subject {
    private static final int BLOCK = 1024;
    private static final int BUFFER = 16 * 1024;
    private static final int ARRAY_HEADER = 16;
    private static final MemoryMXBean MEMORY = ManagementFactory.getMemoryMXBean();

    private static final List<Object> kept = new ArrayList<>();
    private static Object[] sessions = new Object[0];
    private static int oldestSession;
    private static Node newestNode;
    private static Object[] slots; // made beforehand, so that an object put here costs only itself
    private static volatile Object sink; // or the compiler would leave the allocation out

    /** Loaded anew by each Loader. */
    public static final class Plugin implements Runnable {
        public static volatile Object sink;

        @Override
        public void run() {
            for (int i = 0; i < 64; i++)
                sink = new Plugin[256]; /* site: plugin */
        }
    }

    private static final class Node {
        int key;
        int value;
        Node next;
        Node previous;

        Node(Node next) {
            this.next = next;
        }
    }

    private static final class Loader extends ClassLoader {
        Class<?> define(byte[] code) {
            return defineClass(null, code, 0, code.length);
        }
    }

    private static void keep(long bytes) {
        for (long i = 0; i < bytes / BLOCK; i++)
            kept.add(new long[(BLOCK - ARRAY_HEADER) / 8]); /* site: keep */
    }

    private static void leak(long bytes) {
        for (long i = 0; i < bytes / BLOCK; i++)
            kept.add(new byte[BLOCK - ARRAY_HEADER]); /* site: leak */
    }

    private static void churn(long bytes) {
        for (long i = 0; i < bytes / BLOCK; i++)
            sink = new byte[BLOCK - ARRAY_HEADER]; /* site: churn */
    }

    /** One site, of whose objects a quarter stay alive. */
    private static void mix(long bytes) {
        for (long i = 0; i < bytes / BLOCK; i++) {
            sink = new int[(BLOCK - ARRAY_HEADER) / 4]; /* site: mix */
            if (i % 4 == 0)
                kept.add(sink);
        }
    }

    /** Replaces the oldest sessions, which have lived long enough to die in the old generation. */
    private static void renew(long bytes) {
        for (long i = 0; i < bytes / BLOCK; i++) {
            sessions[oldestSession] = new byte[BLOCK - ARRAY_HEADER]; /* site: renew */
            oldestSession = (oldestSession + 1) % sessions.length;
        }
    }

    private static void runPlugins(long count, boolean keep) throws IOException, ReflectiveOperationException {
        byte[] code;
        try (InputStream file = Subject.class.getResourceAsStream("Subject$Plugin.class")) {
            code = file.readAllBytes();
        }
        for (long i = 0; i < count; i++) {
            Class<?> plugin = new Loader().define(code);
            if (keep)
                kept.add(plugin);
            else
                ((Runnable) plugin.getConstructor().newInstance()).run();
        }
    }

    private static long countCollections() {
        long count = 0;
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans())
            count += collector.getCollectionCount();
        return count;
    }

    private static long obey(String command, long number) throws IOException, ReflectiveOperationException {
        switch (command) {
        case "keep":
            keep(number); /* site: command */
            return 0;
        case "leak":
            leak(number);
            return 0;
        case "churn":
            churn(number);
            return 0;
        case "mix":
            mix(number);
            return 0;
        case "sessions":
            sessions = new Object[(int) (number / BLOCK)];
            renew(number);
            return 0;
        case "renew":
            renew(number);
            return 0;
        case "keep-direct":
            for (long i = 0; i < number / BUFFER; i++)
                kept.add(ByteBuffer.allocateDirect(BUFFER));
            return 0;
        case "churn-direct":
            for (long i = 0; i < number / BUFFER; i++)
                sink = ByteBuffer.allocateDirect(BUFFER);
            return 0;
        case "nodes":
            for (long i = 0; i < number; i++)
                newestNode = new Node(newestNode);
            return 0;
        case "slots":
            slots = new Object[(int) number];
            return 0;
        case "objects":
            for (int i = 0; i < number; i++)
                slots[i] = new Object();
            return 0;
        case "release":
            kept.clear();
            return 0;
        case "run-plugins":
            runPlugins(number, false);
            return 0;
        case "keep-plugins":
            runPlugins(number, true);
            return 0;
        case "thread":
            new Thread(null, null, "huge stack", number).start();
            return 0;
        case "gc":
            System.gc();
            return 0;
        case "used":
            return MEMORY.getHeapMemoryUsage().getUsed();
        case "collections":
            return countCollections();
        case "max":
            return MEMORY.getHeapMemoryUsage().getMax();
        case "unloaded":
            return ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount();
        default:
            throw new IllegalArgumentException(command);
        }
    }

    private static void answer(String word, long number) {
        System.out.println(new StringBuilder(word).append(' ').append(number));
    }

    public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        long pid = ProcessHandle.current().pid();

        if (arguments.length > 0)
            Files.writeString(Paths.get("/proc/self/comm"), arguments[0]);
        obey("used", 0); // so that asking later allocates next to nothing
        answer("ok", pid);
        for (String line; (line = input.readLine()) != null;) {
            String[] words = line.split(" ");
            try {
                answer("ok", obey(words[0], words.length > 1 ? Long.parseLong(words[1]) : 0));
            } catch (OutOfMemoryError error) {
                kept.clear();
                answer("out-of-memory", 0);
            }
        }
    }
}
