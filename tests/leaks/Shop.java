import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** A shop that takes 250 orders a second, with temporaries and a full cache. Its argument names a leak. */
public class Shop {
    static final byte[][] prices = new byte[4000][];
    static final List<Object> kept = new ArrayList<>();
    static volatile Object page;

    public static class Theme {}

    static class Themes extends ClassLoader {
        Class<?> define(byte[] code) {
            return defineClass("Shop$Theme", code, 0, code.length);
        }
    }

    public static void main(String[] arguments) throws Exception {
        byte[] theme = Shop.class.getResourceAsStream("Shop$Theme.class").readAllBytes();

        for (int article = 0; article < prices.length; article++)
            prices[article] = new byte[4000];
        for (int number = 0;; number++) {
            page = new byte[40000];
            if (arguments[0].equals("heap"))
                kept.add(new long[250]); // heap
            if (arguments[0].equals("direct") && number % 25 == 0)
                kept.add(ByteBuffer.allocateDirect(50000)); // direct
            if (arguments[0].equals("metaspace"))
                kept.add(new Themes().define(theme)); // metaspace
            if (number % 25 == 0)
                Thread.sleep(100);
        }
    }
}
