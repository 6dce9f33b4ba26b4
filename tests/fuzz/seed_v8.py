#!/usr/bin/env python3
"""Small heaps as V8 12.4 and 13.6 lay them out, with the types and offsets of fuzz_v8.c."""
import pathlib
import struct

START = 1 << 20
BYTECODE, CODE, MAP, SCOPE_INFO, SCRIPT, SHARED, STREAM, WEAK_LIST, OTHER = (
    129, 130, 133, 134, 135, 136, 137, 139, 140)


class Heap:
    def __init__(self):
        self.memory = bytearray(32)
        self.maps = {MAP: START + 33}
        self.memory += struct.pack("<QII", self.maps[MAP], 0, MAP)

    def add(self, kind, *words, tail=b""):
        if kind not in self.maps:
            self.maps[kind] = self.add(MAP, kind << 32)
        self.memory += bytes(-len(self.memory) % 32)
        address = START + len(self.memory) + 1
        self.memory += struct.pack(f"<{1 + len(words)}Q", self.maps[kind], *words) + tail
        return address

    def set(self, address, value):
        struct.pack_into("<Q", self.memory, address - START, value)

    def string(self, text, wide=False):
        return self.add(32 if wide else 40, len(text) << 32,
                        tail=text.encode("utf-16-le" if wide else "ascii"))

    def bytes(self, data):
        return self.add(OTHER, len(data) << 32, tail=data)

    def array(self, *words, kind=OTHER):
        return self.add(kind, len(words) << 32, *words)


def seed(name, kind, has_function):
    heap = Heap()
    path = heap.add(41, 6 << 32, heap.string("/a/"), heap.string("b.数", wide=True))
    script = heap.add(SCRIPT, heap.string("a\nb\r\nc\n"), path, *[0] * 9)
    scope = heap.add(SCOPE_INFO, 0x5000 << 32, 0, 0, heap.string("f"), 0, 0, 2 << 32)
    bytecode = heap.add(BYTECODE, 8 << 32, 0, heap.bytes(b"\2\x0c"), 0, 0, 0, 0,
                        tail=b"\0\5\5\5" * 2)
    shared = heap.add(SHARED, bytecode, scope, 0, script)
    heap.set(script - 1 + 88, heap.array(shared | 2))
    function = heap.add(OTHER, 0, 0, shared)
    if kind == 10:
        data, positions = bytecode, heap.bytes(b"\1\2\x20\2")
    else:
        inlinings = heap.bytes(struct.pack("<QQ", 4, 0))
        literals = heap.array(shared | 2)
        data = heap.array(script, 0, literals, 0, 0, 0, shared, inlinings)
        positions = heap.bytes(b"\2\x8c\x80\x80\x80\x10")
    if kind == 11:
        translations = heap.bytes(b"\x0e\0\2\2\1\0\0\0\0" b"\x0e\x09\2\2\x2e")
        data = heap.array(translations, 0, heap.array(bytecode), literals, *[0] * 9, 9 << 32)
        positions = heap.bytes(b"")
    code = heap.add(CODE, data, positions, 0, 0, 0,
                    *([kind << 32, 16] if kind == 11 else [16 << 32 | kind]))
    instructions = b"\x90\x90\x90\x90\x41\x5a\x41\x52\xff\xe1"
    safepoints = struct.pack("<4I4B", 0, 1, 0x91, 0, 5, 1, 9, 0)
    start = heap.add(STREAM, code, 0, 0, tail=instructions.ljust(16) + safepoints) + 31
    heap.set(code - 1 + 40, start)
    # The page's header is the input's first words, so `pc` also leads to the isolate's Heap.
    root = heap.add(OTHER, heap.array(1 << 32, script | 2, kind=WEAK_LIST), 0) + 15
    metadata = heap.add(STREAM, code, 0, root) - 1
    struct.pack_into("<4Q", heap.memory, 0, 3 if kind == 11 else 2,
                     start + 4 if has_function else metadata, bytecode,
                     function if has_function else 0)
    pathlib.Path(name).write_bytes(heap.memory)


seed("optimised", 12, True)
seed("maglev", 11, True)
seed("baseline", 10, True)
seed("searched", 10, False)
