#!/usr/bin/python3
"""A small JVM of each version: a stub called by a compiled method, called by an interpreted one."""
import pathlib
import re
import struct

BASE, HEAP, SEGMENT = 0x10000, 0x10200, 0x200
SOURCE = pathlib.Path(__file__).resolve().parents[2] / "src/runtime/jvm/vm_structs.c"
FIELDS = re.findall(r'\{(\w+), "([^"]+)", "([^"]+)"\}', SOURCE.read_text())
STATIC = ("VM_", "CODE_CACHE_", "INTERPRETER_", "CALL_")
# The fields that start with one group's words belong to one object, and each has its own word.
GROUPS = [STATIC, ("BLOB_", "NMETHOD_", "OLD_", "NEW_"), ("ARRAY_",), ("SPACE_",), ("BLOCK_",),
          ("QUEUE_",), ("CODELET_",), ("PC_",), ("METHOD_", "CONST_", "POOL_", "KLASS_"),
          ("SYMBOL_",)]
OFFSETS = {"HEAP_MEMORY": 0, "HEAP_SEGMENT_MAP": 16, "HEAP_SEGMENT_SHIFT": 32}
for group in GROUPS:
    members = dict.fromkeys(name for name, _, _ in FIELDS if name.startswith(group))
    OFFSETS.update({name: 8 * index for index, name in enumerate(members)})


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def fields(**values: int) -> bytes:
    placed = {OFFSETS[name]: value for name, value in values.items()}
    return words(*(placed.get(at, 0) for at in range(0, max(placed) + 8, 8)))


def jvm(version: int, leaf: int) -> bytes:
    memory = bytearray(HEAP - BASE + 3 * SEGMENT)

    def put(address: int, data: bytes) -> int:
        memory[address - BASE:address - BASE + len(data)] = data
        return address

    def add(data: bytes) -> int:
        return put(BASE + len(memory), data + bytes(8 - len(data) % 8))

    symbol = add(fields(SYMBOL_LENGTH=7) + b"a/B+0x1")
    method = BASE + len(memory)
    add(fields(METHOD_CONST=method, CONST_POOL=method, CONST_FLAGS=1, CONST_CODE_SIZE=16,
               CONST_NAME=1, POOL_HOLDER=method, POOL_SOURCE_FILE=1, KLASS_NAME=symbol)
        + words(0, symbol) + b"\x01\xff\x05\x09\x12")
    stub, compiled, interpreter = (HEAP + SEGMENT * index + 0x100 for index in range(3))
    scopes = bytes(byte + (version > 17) for byte in (0, 0, 1, 1, 1, 1, 4, 0))
    tables = add(words(method) + scopes + words(20, 4) + scopes)
    blobs = {stub: b"StubRoutines", compiled: b"nmethod", interpreter: b"Interpreter"}
    for code, name in blobs.items():
        at = code - 0xf8
        put(at - 8, words(1) + fields(
            BLOB_NAME=add(name), BLOB_SIZE=SEGMENT - 8, BLOB_FRAME_COMPLETE=5,
            BLOB_FRAME_WORDS=3 * (code == compiled), NMETHOD_METHOD=method, NMETHOD_STUBS=0x140,
            NMETHOD_PCS=16 if version == 25 else tables + 16 - at, OLD_CODE_BEGIN=code,
            OLD_VERIFIED_ENTRY=code, OLD_METADATA=tables - at, OLD_SCOPES=tables + 8,
            OLD_DEPENDENCIES=tables + 32 - at, NEW_CODE_OFFSET=0xf8, NEW_SCOPES=32,
            NEW_IMMUTABLE=tables, NEW_IMMUTABLE_SIZE=40, NEW_MUTABLE=tables, NEW_MUTABLE_SIZE=8))
    put(stub, bytes.fromhex("55 488bec c9 c3"))
    put(compiled, bytes.fromhex("55 4883ec08 7408 ffc0 75fc 90909090 e800000000 4883c408 5d c3"))
    put(interpreter, fields(CODELET_SIZE=0x80, CODELET_DESCRIPTION=add(b"method entry point"))
        + bytes.fromhex("50 55 488bec" + "90" * 40 + "c9 415d 488be3 41ffe5"))
    heap = add(words(HEAP, HEAP + 3 * SEGMENT, add(bytes(3)), 0, 9))
    statics = add(fields(
        VM_MAJOR_VERSION=version, CODE_CACHE_LOW=HEAP, CODE_CACHE_HIGH=HEAP + 3 * SEGMENT,
        CODE_CACHE_HEAPS=add(words(1, add(words(heap)))), CALL_STUB_RETURN=stub + 4,
        INTERPRETER_CODE=add(words(interpreter, 0x80))))
    entries = b"".join(words(add(kind.encode()), add(field.encode()), 0, name.startswith(STATIC),
                             OFFSETS[name], statics + OFFSETS[name])
                       for name, kind, field in FIELDS)
    sizes = {b"HeapBlock": 8, b"PcDesc": 16, b"ConstMethod": 64, b"ConstantPool": 64}
    types = b"".join(words(add(name), size) for name, size in sizes.items())
    sp = BASE + len(memory)
    fp = sp + 96
    add(words(compiled + 20, 0, fp, interpreter + 50, method + 66, 0, 0, 0, 0, method, 0, fp + 16,
              fp + 16, stub + 4, 0, 0))
    pc, depth = [(stub, 0), (compiled + 5, 8), (compiled + 1, 16), (interpreter + 56, 32)][leaf]
    put(BASE, words(add(entries), 48, 0, 8, 16, 24, 32, 40, add(types), 16, 0, 0, 0, 0, 8, 0)
        + words(0, 0, 0, method, 0, 0, fp, sp + depth, *[0] * 8, pc))
    return bytes(memory)


for release in 17, 21, 25:
    for place in range(4):
        pathlib.Path(f"{release}-{place}").write_bytes(jvm(release, place))
