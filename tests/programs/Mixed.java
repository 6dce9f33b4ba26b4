import java.io.IOException;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.function.IntUnaryOperator;

/** Usage: Mixed SECONDS SCENE... In every scene, outer_N calls only inner_N. */
public class Mixed {
    static volatile int sink;
    static long nanoseconds;

    static long now() { return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime(); }

    // Three receivers keep a call from being inlined. Most samples then fall in a call or a return.
    interface Shape { int inner_0(int x); }
    static class A implements Shape { public int inner_0(int x) { return x + 1; } }
    static class B implements Shape { public int inner_0(int x) { return x * 3; } }
    static class C implements Shape { public int inner_0(int x) { return x ^ 5; } }
    static final Shape[] shapes = {new A(), new B(), new C()};
    static final int[] from = new int[300], to = new int[300];

    static int outer_0(int x) { for (int i = 0; i < 3000; i++) x = shapes[i % 3].inner_0(x); return x; }
    static void inner_1(int n) { System.arraycopy(from, 0, to, 0, n); }
    static void outer_1() { for (int i = 0; i < 300; i++) inner_1(i); }
    static int inner_2(int x) {
        for (int i = 0; i < 5000; i++) x = x * 31 + (x >>> 7); // The test knows this line.
        return x;
    }
    static int outer_2(int x) { return inner_2(x) + 1; } // And this one.

    static void calls() {
        for (long end = now() + nanoseconds; now() < end;)
            for (int i = 0; i < 20; i++) { sink = outer_0(i); outer_1(); sink = outer_2(i); }
    }

    // The VM's own code runs a class's initialiser, so Java frames lie on both sides of it.
    static class Slow { static { calls(); } }
    static void reentered() throws ClassNotFoundException { Class.forName("Mixed$Slow"); }

    // Loading a second subclass deoptimises outer_3 while inner_3 runs.
    static class Base { int value() { return 1; } }
    static class Other extends Base { int value() { return 2; } }
    static Base base = new Base();
    static void inner_3(boolean last) throws ClassNotFoundException {
        if (!last) return;
        Class.forName("Mixed$Other");
        for (long end = now() + nanoseconds; now() < end;) for (int i = 0; i < 100000; i++) sink = i;
    }
    static int outer_3(boolean last) throws ClassNotFoundException {
        inner_3(last); // And this one.
        return base.value();
    }
    static void deoptimised() throws ClassNotFoundException {
        for (int i = 0; i <= 200000; i++) sink = outer_3(i == 200000);
    }

    // Each round loads this class with another name for inner_4, where the last one was.
    public static class Leaf implements IntUnaryOperator {
        static int inner_4(int x) { for (int i = 0; i < 500; i++) x = x * 31 + (x >>> 7); return x; }
        public int applyAsInt(int x) { return inner_4(x); }
    }
    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) { return defineClass(null, bytes, 0, bytes.length); }
    }
    static void repeat(IntUnaryOperator leaf) {
        for (long end = now() + nanoseconds / 8; now() < end;) for (int i = 0; i < 100; i++) sink = leaf.applyAsInt(i);
    }
    static void outer_4(IntUnaryOperator leaf) { repeat(leaf); }
    static void outer_5(IntUnaryOperator leaf) { repeat(leaf); }
    static void round(String text, int n) throws ReflectiveOperationException {
        byte[] bytes = text.replace("inner_4", "inner_" + n).getBytes(StandardCharsets.ISO_8859_1);
        var leaf = (IntUnaryOperator) new Loader().define(bytes).getConstructor().newInstance();
        if (n == 4) outer_4(leaf); else outer_5(leaf);
    }
    static void unloaded() throws IOException, ReflectiveOperationException {
        try (InputStream in = Mixed.class.getResourceAsStream("Mixed$Leaf.class")) {
            String text = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
            for (int i = 0; i < 8; i++) { round(text, 4 + i % 2); System.gc(); }
        }
        System.out.println("unloaded " + ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }

    public static void main(String[] arguments) throws Exception {
        nanoseconds = (long) (Double.parseDouble(arguments[0]) * 1e9);
        System.out.println("ready");
        for (int i = 1; i < arguments.length; i++) {
            switch (arguments[i]) {
                case "calls" -> calls();
                case "reentered" -> reentered();
                case "deoptimised" -> deoptimised();
                default -> unloaded();
            }
        }
    }
}
