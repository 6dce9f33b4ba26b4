import time


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


while time.process_time() < 1:
    fib(20)
