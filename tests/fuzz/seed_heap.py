#!/usr/bin/python3
"""A ring with a message of each kind."""
import pathlib
import struct

BLOCK, BLOCK_AND_STACK, SAMPLE, FREE, UNMAP = range(5)
MAPPING = 8
NOW = 2**64 - 1


def message(kind: int, size: int, time: int, address: int, extra: int | bytes) -> bytes:
    body = extra if isinstance(extra, bytes) else b""
    return struct.pack("=4Q", size << 4 | kind, time, address,
                       len(extra) if isinstance(extra, bytes) else extra) + body


sample = struct.pack("=If", 7, 1.0) + bytes(34 * 8 + 16)
pathlib.Path("ring").write_bytes(
    message(BLOCK, 600, 10, 0x1000, 0x400000)
    + message(BLOCK_AND_STACK, 24, 20, 0x2000, bytes(64))
    + message(BLOCK | MAPPING, 8192, 30, 0x1000, 0x400000)
    + message(SAMPLE, 600, 40, 0x1000, sample)
    + message(SAMPLE | MAPPING, 8192, 50, 0x1000, sample)
    + message(FREE, 0, 300, 0x1000, NOW)
    + message(UNMAP, 256, 500, 0x1100, 450))
