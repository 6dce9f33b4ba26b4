// Outer_N calls only Inner_N. It says when it is warm, and then burns the given CPU seconds.
using System;
using System.Runtime.CompilerServices;

static class Pairs
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Inner_0(int x) { for (int i = 0; i < 20000; i++) x = x * 31 + i; return x; }
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Inner_1(int x) { for (int i = 0; i < 20000; i++) x = x * 37 ^ i; return x; }
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Outer_0(int x) => Inner_0(x) + 1;
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Outer_1(int x) => Inner_1(x) + 2;

    static void Main(string[] arguments)
    {
        var self = System.Diagnostics.Process.GetCurrentProcess();
        int x = 1;
        for (bool isWarm = false; self.TotalProcessorTime.TotalSeconds < int.Parse(arguments[0]);) {
            for (int i = 0; i < 2000; i++)
                x = Outer_0(x) + Outer_1(x);
            if (!isWarm)
                Console.WriteLine("warm");
            isWarm = true;
        }
    }
}
