public class Busy {
    static int fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    public static void main(String[] arguments) {
        int total = 0;
        for (int i = 0; i < 100; i++)
            total += fib(31);
        System.out.println(total);
    }
}
