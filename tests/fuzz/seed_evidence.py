#!/usr/bin/python3
"""The items of an evidence section, one of each kind; see docs/evidence.md."""
import pathlib


def encode(*fields):
    out = b""
    for field in fields:
        if isinstance(field, str):
            out += field.encode() + b"\0"
        elif isinstance(field, bytes):
            out += encode(len(field)) + field
        elif field < 0x80:
            out += bytes([field])
        else:
            out += bytes([field & 0x7f | 0x80]) + encode(field >> 7)
    return out


KEY = "/bin/program", 8, 1, 1234, 0
SYMBOLS = 2, 0x1000, 0x800, 2, "_ZN3app4mainEv", 0x800, 0x400, 10, ""
SEGMENTS = 2, 0, 0, 0x4000, 0x4000, 1, 0x4000, 0x5000, 0x100, 0x9000, 2
ITEMS = {
    "recorder": encode(1, encode(10**18)),
    "kernel": encode(2, encode(0, *SYMBOLS)),
    "file": encode(3, encode(*KEY, 0, 0, 9000, 5, b"0123456789", b"", *SEGMENTS, *SYMBOLS,
                             1, 0x5000, 1, "field")),
    "generated": encode(4, encode(7, 0, 8, 2, 0x408000, 0x800, 5, 1, "a", 0x408000, 64, 9, 0, "")),
    "entry": encode(5, encode(*KEY, 7, 0x402000, 0x2000, 0x1000, 5, 2, 3, 10, 11, 0)),
    "progress": encode(6, encode(20)),
    "more-of-file": encode(7, encode(0, b"", 0, 1, 0x1100, 0x40, 2, "inner", 1, 0x1100, 1, "rule")),
    "more-generated": encode(8, encode(0, 1, 0x408000, 0x400, 15, 1, "b")),
}
for name, item in {**ITEMS, "all": b"".join(ITEMS.values())}.items():
    pathlib.Path(name).write_bytes(item)
