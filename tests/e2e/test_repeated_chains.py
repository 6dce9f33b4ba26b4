"""A call chain that comes again is named as of its own time and process."""
import collections
import random
import struct

import pytest

from chosen_addresses import HEADER_ATTR, SAMPLE, USER, record
from made_up import COMM, CONTEXT_USER, MMAP, PLAIN, Program

IP_TID_TIME_CHAIN, SAMPLE_ID_ALL = 0x27, 1 << 18
PIDS = (4000001, 4000002)
PAGES = [0x10000000 + 0x1000 * i for i in range(6)]


def recording(program, seed):
    """Pages are mapped again and again, each time with another function at their first byte."""
    draw = random.Random(seed)
    attr = struct.pack("<IIQQQQQ", 1, 128, 0, 1, IP_TID_TIME_CHAIN, 0, SAMPLE_ID_ALL)
    parts = [b"PERFILE2", struct.pack("<Q", 16), record(HEADER_ATTR, 0, attr.ljust(128, b"\0"))]
    names, stacks = {}, collections.Counter()

    def side(kind, pid, time, body):
        body = struct.pack("<II", pid, pid) + body
        parts.append(record(kind, USER, body + bytes(-len(body) % 8)
                            + struct.pack("<IIQ", pid, pid, time)))

    def map_page(pid, page, time):
        names[pid, page] = name = draw.choice(PLAIN)
        side(MMAP, pid, time, struct.pack("<QQQ", page, 0x1000, program.offsets[name])
             + bytes(program.path) + b"\0")

    for pid in PIDS:
        side(COMM, pid, 1, b"app\0")
        for page in PAGES:
            map_page(pid, page, 1)
    callers = [draw.choices(PAGES, k=draw.randint(1, 12)) for _ in range(5)]
    for time in range(2, 12000, 2):
        pid = draw.choice(PIDS)
        if draw.random() < 0.003:
            map_page(pid, draw.choice(PAGES), time)
        pages = [draw.choice(PAGES), *draw.choice(callers)]
        # With precise sampling, the chain does not start at the sampled address.
        ip = draw.choice([pages[0], draw.choice(PAGES)]) + 4
        chain = [CONTEXT_USER, *(page + 4 for page in pages)]
        parts.append(record(SAMPLE, USER, struct.pack(f"<QIIQQ{len(chain)}Q", ip, pid, pid,
                                                      time + 1, len(chain), *chain)))
        stacks[";".join(["app", *(names[pid, page] for page in reversed(pages))])] += 1
    return b"".join(parts), stacks


@pytest.mark.parametrize("inlines", ["--inline", "--no-inline"])
@pytest.mark.parametrize("command", ["{} -i chains.data", "cat chains.data | {} -i -"])
@pytest.mark.parametrize("seed", range(3))
def test_each_sample_has_the_names_of_its_moment(box, seed, command, inlines):
    data, stacks = recording(Program(box), seed)
    (box.path / "chains.data").write_bytes(data)
    lines = box.sh(command.format(f"$LOCUS export --format folded {inlines}")).stdout.splitlines()
    assert {line.split()[0]: int(line.split()[1]) for line in lines} == stacks
