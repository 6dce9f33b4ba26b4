"""Recordings whose every sample is chosen, so that a report's numbers are known exactly."""
import dataclasses
import random
import struct

from chosen_addresses import (HEADER_ATTR, SAMPLE, USER, build_id, build_id_of, file_offsets,
                              functions_of, record)

MMAP, LOST, COMM, FEATURE = 1, 2, 3, 80
CPU_TOPOLOGY = 13
SAMPLE_TYPE = 0x100a7 | 0x100  # identifier, ip, tid, time, callchain, cpu, period
BRANCH_STACK = 0x800
CONTEXT_USER = 2**64 - 512
SECOND = 10**9
PLAIN = ["alpha", "beta", "delta", "omega", "main"]
WIDE, HOSTILE = "計算する", "evil\033[2J|name"
THREADS = {4000001: (4000001, "one"), 4000002: (4000001, "two"), 4000003: (4000003, "two")}
EVENTS = {"cpu-clock": 0, "page-faults": 2}


@dataclasses.dataclass
class Sample:
    stack: tuple  # outermost first; names, or addresses
    period: int = 1
    tid: int = 4000001
    time: int = SECOND
    cpu: int = 0
    event: str = "cpu-clock"
    branches: tuple = ()  # each (from, to, flags)

    @property
    def comm(self):
        return THREADS[self.tid][1]


def random_samples(seed, count):
    """Few functions, so that recursion and shared paths abound."""
    draw = random.Random(seed)
    return [Sample(tuple(draw.choices(PLAIN, [8, 4, 2, 1, 1], k=draw.randint(1, 6))),
                   period=draw.randint(1, 999), tid=draw.choice(list(THREADS)),
                   time=SECOND + i * SECOND // count, cpu=draw.randrange(3))
            for i in range(count)]


class Program:
    def __init__(self, box, name="names"):
        self.box = box
        self.path = box.cc("report_names.c", name, "-O0", "-Wl,--build-id")
        functions = functions_of(box, name)
        self.offsets = dict(zip(functions, file_offsets(box, name, functions.values())))

    def write(self, name, samples, base=0x10000000, path=None, lost=0, sockets=()):
        def address(frame):
            return frame if isinstance(frame, int) else base + self.offsets[frame] + 4

        def side(kind, body):
            return record(kind, USER, body + bytes(-len(body) % 8))

        has_branches = any(sample.branches for sample in samples)
        path = path or self.path
        parts = [b"PERFILE2", struct.pack("<Q", 16)]
        for config in EVENTS.values():
            attr = struct.pack("<IIQQQ", 1, 128, config, 1,
                               SAMPLE_TYPE | BRANCH_STACK * has_branches).ljust(128, b"\0")
            parts.append(record(HEADER_ATTR, 0, attr + struct.pack("<Q", config + 1)))
        parts.append(build_id(path, build_id_of(self.box, self.path)))
        if sockets:
            lists = b"".join(struct.pack("<I8s", 8, cpus.encode()) for cpus in sockets)
            parts.append(side(FEATURE, struct.pack("<QI", CPU_TOPOLOGY, len(sockets)) + lists))
        for tid, (pid, comm) in THREADS.items():
            parts.append(side(COMM, struct.pack("<II", pid, tid) + comm.encode() + b"\0"))
            parts.append(side(MMAP, struct.pack("<IIQQQ", pid, pid, base, 1 << 20, 0)
                              + bytes(path) + b"\0"))
        if lost:
            parts.append(side(LOST, struct.pack("<QQ", 1, lost)))
        for sample in samples:
            chain = [CONTEXT_USER, *map(address, reversed(sample.stack))]
            body = struct.pack(f"<QQIIQQQQ{len(chain)}Q", EVENTS[sample.event] + 1, chain[1],
                               THREADS[sample.tid][0], sample.tid, sample.time, sample.cpu,
                               sample.period, len(chain), *chain)
            if has_branches:
                body += struct.pack("<Q", len(sample.branches)) + b"".join(
                    struct.pack("<QQQ", address(source), address(target), flags)
                    for source, target, flags in sample.branches)
            parts.append(record(SAMPLE, USER, body))
        (self.box.path / name).write_bytes(b"".join(parts))
        return name
