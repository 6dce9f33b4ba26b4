#!/usr/bin/python3
import pathlib
import struct

ENTRIES = {
    "plain": b"/app\0" + struct.pack("<IQIQI", 2, 16, 1, 16, 64) + b"hot\0" + bytes(8),
    "message": b"\x0a\x04/app\x10\x02\x18\x10\x22\x09\x08\x10\x10\x40\x1a\x03hot\x32\x02\x08\x10",
}
for name, entry in ENTRIES.items():
    pathlib.Path(name).write_bytes(struct.pack("<I", len(entry)) + entry)
