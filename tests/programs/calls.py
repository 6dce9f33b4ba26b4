"""calls.py MODE [SECONDS]: Python code whose calls are known. It runs on CPython 3.9 and later."""
import asyncio
import os
import sys
import threading
import time
import zlib

SECONDS = float(sys.argv[2]) if sys.argv[2:] else 0.4

# outer_N calls only middle_N, which calls only inner_N, and each call is short.
for n in range(3):
    exec(f"def inner_{n}():\n for _ in range(150): pass\n"
         f"def middle_{n}(): inner_{n}()\ndef outer_{n}(): middle_{n}()")
OUTERS = [globals()[f"outer_{n}"] for n in range(3)]


def repeat(function, seconds=SECONDS):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        function()


def packs(data=bytes(range(256)) * 256):
    zlib.compress(data)  # the line that packs


def pairs():
    for outer in OUTERS * 100:
        outer()
    packs()


def spin():
    for _ in range(20000):
        pass


class Größe:
    def __init__(self):
        sorted(range(2), key=self.重さ)

    def 重さ(self, item):
        spin()
        return item


def produce():
    for item in range(5):
        spin()
        yield item


def consume():
    sum(produce())


async def awaited():
    await asyncio.sleep(0)
    repeat(spin, SECONDS / 5)


async def awaiting():
    await awaited()


def in_thread():
    repeat(spin, SECONDS / 5)


def in_child():
    repeat(spin, SECONDS / 5)
    os._exit(0)


def shapes():
    repeat(Größe, SECONDS / 5)
    repeat(consume, SECONDS / 5)
    asyncio.run(awaiting())
    if not os.fork():
        in_child()
    os.wait()
    for _ in range(3):
        threading.Thread(target=in_thread).start()


def churn():
    """Each function is freed at once, and the next takes its address."""
    for n in range(10):
        scope = {}
        exec(f"def made_{n}():\n for _ in range(20000): pass", scope)
        CALLERS[n](scope.pop(f"made_{n}"))


CALLERS = [eval(compile("lambda made: made()", f"caller_{n}", "eval")) for n in range(10)]


def descend(depth):
    return descend(depth - 1) if depth else repeat(spin)


def short_nap():
    time.sleep(0.002)


def long_nap():
    time.sleep(0.02)


def naps():
    repeat(spin, 0.2)
    for _ in range(15):
        short_nap()
        long_nap()


def stuck_in_thread():
    threading.Event().wait()


def stuck():
    for _ in range(2):
        threading.Thread(target=stuck_in_thread, daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


def deep():
    sys.setrecursionlimit(5000)
    descend(300)
    descend(1500)


if sys.argv[1] in ("pairs", "churn"):
    print("ready", flush=True)
    repeat(globals()[sys.argv[1]])
else:
    globals()[sys.argv[1]]()
