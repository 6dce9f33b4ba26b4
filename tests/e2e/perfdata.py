"""Builds perf.data in every stored form, with no help from locus. The fuzzer's seeds use it too."""
import struct

MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, SWITCH = 1, 2, 3, 4, 7, 9, 10, 14
ATTR, TRACING_DATA, ROUND, AUXTRACE, FEATURE, COMPRESSED, COMPRESSED2 = 64, 66, 68, 71, 80, 81, 83
IP, TID, TIME, ADDR, CALLCHAIN, CPU, PERIOD, RAW, BRANCHES, REGS = (
    1, 2, 4, 8, 0x20, 0x80, 0x100, 0x400, 0x800, 0x1000)
WEIGHT, DATA_SRC, IDENTIFIER = 0x4000, 0x8000, 0x10000
COMMON = IDENTIFIER | IP | TID | TIME | CPU | PERIOD
CALLCHAIN_DEFERRED = 22
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER, CONTEXT_USER_DEFERRED = 2**64 - 128, 2**64 - 512, 2**64 - 640
PID, TEXT = 4190001, 0x400000
TICK_FORMAT = b"""name: tick
ID: 77
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:int count;\toffset:8;\tsize:4;\tsigned:1;
\tfield:char who[8];\toffset:12;\tsize:8;\tsigned:0;

print fmt: "count=%d who=%s", REC->count, REC->who
"""


def zstd_block(data, repeats=None):
    """A block that stores `data` as it is, or its one byte many times."""
    size, kind = (len(data), 0) if repeats is None else (repeats, 1)
    return (size << 3 | kind << 1).to_bytes(3, "little") + data


ZSTD_FRAME = bytes.fromhex("28b52ffd0058")


class Builder:
    """A clock event with stacks, branches, registers and data addresses, and a tracepoint."""

    FLAGS = [(5, 1, 1), (6, 1, 1), (15, 2, 2), (18, 1, 1), (20, 1, 1)]

    def __init__(self, order="<", attr_size=128, tick_format=TICK_FORMAT):
        self.order, self.attr_size, self.tick_format = order, attr_size, tick_format

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def bit_fields(self, *fields):
        """A word of (first bit, width, value); big-endian compilers start from the other end."""
        return sum(value << (first if self.order == "<" else 64 - first - width)
                   for first, width, value in fields)

    def record(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def side(self, kind, body, time, misc=0, tid=PID):
        body += bytes(-len(body) % 8)
        return self.record(kind, body + self.pack("IIQIIQ", PID, tid, time, 0, 0, 1), misc)

    def attr(self, kind, config, fields):
        flags = self.bit_fields(*self.FLAGS)
        attr = self.pack("IIQQQQQ", kind, self.attr_size, config, 1000, fields, 0, flags)
        return (attr + bytes(32) + self.pack("Q", 0x180)).ljust(self.attr_size, b"\0")

    def attrs(self):
        return [self.attr(1, 0, COMMON | ADDR | CALLCHAIN | BRANCHES | REGS | WEIGHT | DATA_SRC),
                self.attr(2, 77, COMMON | RAW)]

    def user_chain(self, number):
        return [CONTEXT_USER, TEXT + 0x10 * number, TEXT + 0x805]

    def clock_sample(self, number, chain=None, mode=USER):
        chain = chain or self.user_chain(number)
        ip = TEXT + 0x10 * number
        branch = self.bit_fields((0, 1, 1), (4, 16, 300), (20, 4, 4))
        body = self.pack("QQIIQQIIQ", 1, ip, PID, PID + 1, 10**9 + number * 1001, 0x5000, 3, 0, 250)
        body += self.pack(f"Q{len(chain)}Q", len(chain), *chain)
        body += self.pack("4Q", 1, TEXT + 0x800, TEXT, branch)
        return self.record(SAMPLE, body + self.pack("5Q", 2, 0x7ffc, ip, 42, 0x142), mode)

    def tick_sample(self):
        body = self.pack("QQIIQIIQ", 2, TEXT, PID, PID, 2 * 10**9, 1, 0, 1)
        return self.record(SAMPLE, body + self.pack("IHHii8s", 20, 77, 0, PID, -5, b"a\x1bb"), USER)

    def records(self, samples=3):
        mapping = self.pack("IIQQQIIQQII", PID, PID, TEXT, 0x100000, 0x1000, 8, 1, 9, 0, 5, 2)
        return [self.side(COMM, self.pack("II", PID, PID) + b"made\0", 1, 0x2000),
                self.side(MMAP2, mapping + b"/no/such/program\0", 2, USER),
                self.side(FORK, self.pack("IIIIQ", PID, PID, PID + 1, PID, 3), 3),
                self.side(SWITCH, b"", 4, 0x6000),
                self.side(LOST, self.pack("QQ", 1, 6), 5),
                *map(self.clock_sample, range(samples)), self.tick_sample(), self.record(ROUND)]

    def tracing_data(self):
        def sized(text):
            return self.pack("Q", len(text)) + text
        data = (b"\x17\x08Dtracing0.5\0" + self.pack("BBI", self.order == ">", 8, 4096)
                + b"header_page\0" + sized(b"\n") + b"header_event\0" + sized(b"\n")
                + self.pack("II", 0, 1) + b"made\0" + self.pack("I", 1) + sized(self.tick_format)
                + self.pack("II", 0, 0))
        return data + bytes(-len(data) % 8)

    def features(self):
        def string(text):
            return self.pack("I12s", 12, text)
        return {3: string(b"somewhere"), 6: string(b"x86_64"), 7: self.pack("II", 8, 4)}

    def compressed(self, records, kind):
        """The stream is cut with no regard for the records in it."""
        plain, pieces = b"".join(records), []
        for start in range(0, len(plain), 100):
            piece = (b"" if start else ZSTD_FRAME) + zstd_block(plain[start:start + 100])
            if kind == COMPRESSED2:
                piece = self.pack("Q", len(piece)) + piece + bytes(-len(piece) % 8)
            pieces.append(self.record(kind, piece))
        return pieces

    def pipe(self, records):
        tracing = self.tracing_data()
        return b"".join([
            self.pack("QQ", 0x32454c4946524550, 16),
            *(self.record(ATTR, attr + self.pack("Q", i + 1))
              for i, attr in enumerate(self.attrs())),
            *(self.record(FEATURE, self.pack("Q", i) + data)
              for i, data in self.features().items()),
            self.record(TRACING_DATA, self.pack("II", len(tracing), 0)), tracing, *records])

    def file(self, records, magic=None, long_bits=64, more_features=None):
        data = b"".join(records)
        features = {1: self.tracing_data(), **self.features(), **(more_features or {})}
        attrs = b"".join(attr + self.pack("QQ", 104 + 8 * i, 8)
                         for i, attr in enumerate(self.attrs()))
        bits = sum(1 << i for i in features)
        bitmap = b"".join(self.pack("Q" if long_bits == 64 else "I", bits >> i & 2**long_bits - 1)
                          for i in range(0, 256, long_bits))
        start = 120 + len(attrs)
        offset, table = start + len(data) + 16 * len(features), b""
        for section in features.values():
            table += self.pack("QQ", offset, len(section))
            offset += len(section)
        return b"".join([
            magic or self.pack("Q", 0x32454c4946524550),
            self.pack("8Q", 104, self.attr_size + 16, 120, len(attrs), start, len(data), 0, 0),
            bitmap, self.pack("QQ", 1, 2), attrs, data, table, *features.values()])


class DeferringBuilder(Builder):
    """The same, with each user call chain in a record of its own."""

    FLAGS = [*Builder.FLAGS, (38, 2, 3)]

    def waiting_sample(self, number, cookie, kernel_frames=()):
        chain = [CONTEXT_KERNEL, *kernel_frames] if kernel_frames else []
        return self.clock_sample(number, [*chain, CONTEXT_USER_DEFERRED, cookie],
                                 KERNEL if kernel_frames else USER)

    def chain(self, cookie, frames, time=3 * 10**9, tid=PID + 1):
        body = self.pack(f"QQ{len(frames)}Q", cookie, len(frames), *frames)
        return self.side(CALLCHAIN_DEFERRED, body, time, USER, tid)

    def records(self, samples=3):
        records = super().records(0)
        for number in range(samples):
            records[-2:-2] = [self.waiting_sample(number, number + 1),
                              self.chain(number + 1, self.user_chain(number)[1:])]
        return records


def forms():
    """The same recording, stored in each way that there is."""
    made = {}
    for name, order in ("little", "<"), ("big", ">"):
        builder = Builder(order)
        records = builder.records()
        made[f"{name}-file"] = builder.file(records)
        made[f"{name}-pipe"] = builder.pipe(records)
        made[f"{name}-32-bit"] = builder.file(records, long_bits=32)
        made[f"{name}-first-magic"] = builder.file(records, magic=b"PERFFILE")
        made[f"{name}-compressed"] = builder.file(builder.compressed(records, COMPRESSED))
        made[f"{name}-compressed2"] = builder.pipe(builder.compressed(records, COMPRESSED2))
        made[f"{name}-small-attr"] = Builder(order, 96).file(records)
        made[f"{name}-large-attr"] = Builder(order, 256).pipe(records)
        builder = DeferringBuilder(order)
        records = builder.records()
        made[f"{name}-deferred"] = builder.file(records)
        made[f"{name}-deferred-pipe"] = builder.pipe(records)
        made[f"{name}-deferred-compressed"] = builder.pipe(builder.compressed(records, COMPRESSED))
    return made
