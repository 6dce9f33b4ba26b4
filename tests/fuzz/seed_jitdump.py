#!/usr/bin/python3
"""A dump with a record of each type, in both byte orders."""
import pathlib
import struct


def dump(order: str) -> bytes:
    def record(kind: int, layout: str, *fields: int | bytes) -> bytes:
        body = struct.pack(order + layout, *fields)
        return struct.pack(order + "IIQ", kind, 16 + len(body), 10 + kind) + body

    return (struct.pack(order + "6I2Q", 0x4A695444, 1, 40, 62, 0, 7, 1, 0)
            + record(2, "QQ QII5s QII2s", 0x1000, 2, 0x1000, 1, 0, b"a.js", 0x1002, 2, 0, b"\xff")
            + record(4, "QQQ8s", 8, 4, 0, b"ruleshdr")
            + record(0, "II4Q2s4s", 7, 7, 0x1000, 0x1000, 4, 1, b"f", b"code")
            + record(1, "II5Q", 7, 7, 0x2000, 0x1000, 0x2000, 4, 1)
            + record(3, ""))


pathlib.Path("little").write_bytes(dump("<"))
pathlib.Path("big").write_bytes(dump(">"))
