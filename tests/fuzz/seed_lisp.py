#!/usr/bin/python3
"""A heap with each kind of SBCL's code objects, a callback, and a function of Clozure CL's."""
import pathlib
import struct

BASE = 0x10000
heap = bytearray(128)


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def add(data: bytes, tag: int) -> int:
    address = BASE + len(heap)
    heap.extend(data + bytes(-len(data) % 16))
    return address + tag


def vector(widetag: int, data: bytes) -> int:
    return add(words(widetag, 2 * len(data) // (8 if widetag == 0x89 else 1)) + data, 15)


def instance(*slots: int) -> int:
    return add(words(1 << 32 | len(slots) << 10 | 0x39, *slots), 3)


def code(info: int, entries: int) -> int:
    text = words(0, 0, 6 << 8 | 0x41, 0) + bytes.fromhex("8f4508 488bec ffd0 c9f8c3").ljust(24)
    trailer = struct.pack("<IHH", 16, entries << 5, 8)
    return add(words(12 << 32 | 0x35, 32, info, 0) + text + trailer, 64)


nil = add(words(BASE + 135, BASE + 135), 7)
string = vector(0xe1, b"SYS:A;B")
instance(vector(0xe1, b"KEYWORD"), 2, *[nil] * 11)
symbol = add(words(0x2d, 0, 0, 0, 0, 1 << 48 | string), 15)
name = add(words(symbol, add(words(string, add(words(2, nil), 7)), 7)), 7)
source = instance(string)
packed = bytes([8, 79, 1, 0, 1, 0, 1, 1, 6, 1, 65, 1, 66, 16, 0, 48, 32, 0, 0, 1, 0, 22, 0, 0])
size = len(packed)
stored = bytes([size, 0x28, 0xb5, 0x2f, 0xfd, 0x20, size, size << 3 | 1, 0, 0]) + packed
routine = add(words(2, add(words(80, 0), 7)), 7)
places = [
    code(instance(name, source, instance(name, 0, 0, 0, 0, 0, 2 * (16 | 48 << 8), nil)), 1),
    code(instance(symbol, source, nil, nil, vector(0x9d, packed), name), 1) + 6,
    code(instance(symbol, source, nil, nil, vector(0xbd, stored), vector(0x89, words(name))), 1),
    code(instance(0, 0, 0, 0, vector(0x89, words(0, 0, symbol, routine))), 0),
    vector(0x9d, bytes.fromhex("4883ec10 55 488bec ffd0 488be5 5d 4883c410 c3")) + 11,
]
ccl_name = add(words(0x1300b, add(words(0x715, add(words(0x1c9, 65), 13)), 14)), 3)
ccl_code = bytes.fromhex("03000000000000 4c8d2df9ffffff 55 4889e5 4c8d2d000000")
places.append(add(words(0x595) + ccl_code + words(ccl_name, 0), 23))
heap[:64] = words(0x5342434c, 0xf15, 7, 1, len(heap) // 8, 0, BASE, 1)
sp = add(words(places[0] + 8, BASE + len(heap) + 24, places[1] + 2, 0, places[2] + 8), 0)
for index, pc in enumerate(places):
    pathlib.Path(str(index)).write_bytes(heap + words(*[0] * 6, sp + 8, sp, *[0] * 8, pc))
