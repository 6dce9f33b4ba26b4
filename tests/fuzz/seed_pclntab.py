#!/usr/bin/python3
"""A table of one function in each of Go's layouts."""
import pathlib
import struct

TABLES = {
    "1.2": struct.pack("<IHBBQ 3Q QI8s", 0xFFFFFFFB, 0, 1, 8, 1,
                       0x1000, 40, 0x1040, 0x1000, 52, b"main.f"),
    "1.16": struct.pack("<IHBB7Q 8s 3Q QI", 0xFFFFFFFA, 0, 1, 8, 1, 0, 64, 0, 0, 0, 72,
                        b"main.f", 0x1000, 24, 0x1040, 0x1000, 0),
    "1.20": struct.pack("<IHBB8Q 8s 3I II", 0xFFFFFFF1, 0, 1, 8, 1, 0, 0x1000, 72, 0, 0, 0, 80,
                        b"main.f", 0, 12, 0x40, 0, 0),
}
for version, table in TABLES.items():
    pathlib.Path(version).write_bytes(table)
