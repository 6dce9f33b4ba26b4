#!/usr/bin/python3
"""Writes the memory of a thread that runs one function, in CPython 3.10, 3.11 and 3.13."""
import pathlib
import struct

BASE, CODE_TYPE = 0x100000, 0x2000
INTERPRETER, THREAD, FRAME, CODE, TEXT, LINES, STACK = 640, 672, 864, 992, 1248, 1344, 1408
ANCHOR = STACK + 80


def write(minor, instruction, words):
    """`words` maps offsets in the memory to values. Two calls of the loop are on the stack."""
    memory = bytearray(STACK + 512)
    words = {CODE: 1, CODE + 8: CODE_TYPE, CODE + 16: 16, CODE + 112: BASE + TEXT,
             TEXT + 16: 4, TEXT + 32: 0x64, TEXT + 40: 0x6B726F77, TEXT + 48: 0x6B726F77,
             LINES + 16: 8, LINES + 32: 0x0000D80102E90080, THREAD + 152: BASE + 4096, **words}
    for offset, value in words.items():
        struct.pack_into("<Q", memory, offset, value)
    calls = struct.pack("<" + "BBH" * 4, 0, 64, 0, 1, 160, instruction, 0, 16, 0, 3, 160, 0)
    pathlib.Path(f"3.{minor}").write_bytes(bytes([minor]) + calls + memory)


write(10, LINES + 34, {
    32: BASE + INTERPRETER, INTERPRETER + 8: BASE + THREAD, THREAD + 24: BASE + FRAME,
    FRAME + 32: BASE + CODE, CODE + 48: BASE + LINES, CODE + 104: BASE + TEXT,
    CODE + 120: BASE + LINES, ANCHOR: BASE + CODE, ANCHOR + 8: BASE + FRAME})

INLINE_CODE = {CODE + 128: BASE + TEXT, CODE + 136: BASE + LINES}
write(11, CODE + 190, {
    **INLINE_CODE, 40: BASE + INTERPRETER, INTERPRETER + 16: BASE + THREAD,
    THREAD + 56: BASE + ANCHOR, ANCHOR + 8: BASE + FRAME, FRAME + 32: BASE + CODE,
    FRAME + 56: BASE + CODE + 188, FRAME + 68: 1,
    STACK + 256: BASE + CODE + 184, STACK + 264: BASE + CODE + 192})

DEBUG_OFFSETS = {0: int.from_bytes(b"xdebugpy", "little"), 40: 632, 64: 0, 72: 8, 168: 8, 184: 72,
                 192: 152, 232: 8, 240: 0, 248: 56, 264: 70, 280: 112, 296: 128, 304: 136, 312: 68,
                 344: 200, 560: 40}
write(13, CODE + 206, {
    **DEBUG_OFFSETS, **INLINE_CODE, 632: BASE + INTERPRETER, INTERPRETER + 8: BASE + THREAD,
    THREAD + 72: BASE + FRAME, FRAME: BASE + CODE, FRAME + 8: BASE + ANCHOR,
    FRAME + 56: BASE + CODE + 204, ANCHOR + 70: 3})
