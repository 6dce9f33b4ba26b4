#!/usr/bin/python3
"""A server's answers about two events and three stacks, and a URL."""
import pathlib
import struct


def text(string: str) -> bytes:
    return bytes([len(string)]) + string.encode()


def frame(number: int, symbol: str, inlined: list[str], kind: str, source: int, reason: int,
          address: int) -> bytes:
    return b"".join([struct.pack("<Q", number), text(symbol), bytes([len(inlined)]),
                     *map(text, [*inlined, "app", "/bin/app", "0123", kind]),
                     struct.pack("<BBBQ", source, reason, kind == "kernel", address)])


answers = [
    b"".join(text(name) + struct.pack("<IQBIIQ", 1, config, 12, 1000, 2000, 3)
             for name, config in [("cpu-clock", 0), ("page-faults", 2)]),
    b"".join(text(event) + text("app") + struct.pack("<4Q", 0, stack, 5, 500)
             for event in ["cpu-clock", "page-faults"] for stack in [1, 2, 3]),
    b"".join(struct.pack(f"<QQB{len(frames)}Q", number, sampled, len(frames), *frames)
             for number, sampled, frames in [(1, 2, [1, 2]), (2, 5, [3, 4, 6, 5]), (3, 1, [])]),
    frame(1, "main", [], "file", 2, 0, 0x1000) + frame(2, "_Z1fi", ["g"], "file", 2, 8, 0x2000)
    + frame(3, "", [], "cut", 0, 0, 2) + frame(4, "", [], "file", 0, 3, 0x3000)
    + frame(5, "schedule", [], "kernel", 11, 0, 0)
    + frame(6, "JS:*f a.js:1:2", [], "generated", 8, 0, 0),
]
for choices in 0x02, 0x16, 0x32, 0x2b:
    pathlib.Path(f"answers-{choices}").write_bytes(
        bytes([choices]) + b"".join(struct.pack("<H", len(each)) + each for each in answers))
pathlib.Path("url").write_text("https://[::1]:8443/?database=d&from=2026-03-14&to=-1h&a!=%26")
