/** Allocates small arrays as fast as it can, and prints how many bytes that was. */
public final class Churn {
    /** Frames between main() and the allocation, as in an ordinary server. */
    private static final int DEPTH = 20;

    private static final Object[] recent = new Object[4096];

    /** With its header, an array of this length takes 16 to 512 bytes. */
    private static int length(int index) {
        return (index * 40503 >>> 4) % 63 * 8;
    }

    private static long allocate(int depth, long wanted) {
        if (depth > 1) {
            return allocate(depth - 1, wanted);
        }
        long bytes = 0;
        for (int i = 0; bytes < wanted; i++) {
            recent[i % recent.length] = new byte[length(i)];
            bytes += 16 + length(i);
        }
        return bytes;
    }

    /** The arguments are the gigabytes to allocate, and the megabytes to keep alive meanwhile. */
    public static void main(String[] arguments) {
        long wanted = Long.parseLong(arguments[0]) * 1_000_000_000L;
        byte[][] live = new byte[Integer.parseInt(arguments[1]) * 100][];
        for (int i = 0; i < live.length; i++) {
            live[i] = new byte[10_000 - 16];
        }

        long bytes = 0;
        while (bytes < wanted) {
            bytes += allocate(DEPTH, 1_000_000);
        }
        System.out.println(bytes + live.length * 10_000L);
    }
}
