"""Asks locus for the names of chosen addresses, through a recording with one sample at each."""
import struct

BASE = 0x10000000
PID = 4000000
USER, KERNEL = 2, 1
MMAP, SAMPLE, HEADER_ATTR, HEADER_BUILD_ID = 1, 9, 64, 67


def record(kind, mode, body):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, mode, 8 + len(body)) + body


def mapping(path, start=BASE, size=BASE, offset=0, mode=USER):
    pid = PID if mode == USER else -1
    return record(MMAP, mode, struct.pack("<iiQQQ", pid, pid, start, size, offset)
                  + bytes(str(path), "utf-8") + b"\0")


def build_id(path, digits, mode=USER):
    return record(HEADER_BUILD_ID, mode, struct.pack("<i24s", -1, bytes.fromhex(digits))
                  + bytes(str(path), "utf-8") + b"\0")


def write_recording(box, records, addresses, mode=USER):
    software, ip_and_tid = 1, 3
    attr = struct.pack("<IIQQQ", software, 128, 0, 1, ip_and_tid).ljust(128, b"\0")
    samples = [record(SAMPLE, mode, struct.pack("<QII", ip, PID, PID)) for ip in addresses]
    (box.path / "perf.data").write_bytes(b"".join(
        [b"PERFILE2", struct.pack("<Q", 16), record(HEADER_ATTR, 0, attr), *records, *samples]))


def script_names(box, *flags, **options):
    lines = box.locus("script", "-i", "perf.data", "-F", "ip,sym", *flags, **options).stdout
    return [line.split(None, 1)[1].strip() for line in lines.splitlines()]


def file_offsets(box, file, addresses):
    rows = [line.split() for line in box.run("readelf", "-lW", file).stdout.splitlines()]
    loads = [[int(row[i], 16) for i in (1, 2, 4)] for row in rows if row[:1] == ["LOAD"]]
    return [next(address - start + offset for offset, start, size in loads
                 if 0 <= address - start < size) for address in addresses]


def record_file(box, file, addresses, *more_records):
    """Writes a recording that maps all of `file`, with a sample at each of its own addresses."""
    write_recording(box, [*more_records, mapping(box.path / file)],
                    [BASE + offset for offset in file_offsets(box, file, addresses)])


def names_in(box, file, addresses, *flags):
    record_file(box, file, addresses)
    return script_names(box, *flags)


def functions_of(box, file, nm="nm"):
    """The address of each function."""
    rows = [line.split() for line in box.run(*nm.split(), file).stdout.splitlines()]
    return {row[2]: int(row[0], 16) for row in rows if len(row) == 3 and row[1] in "tT"}


def build_id_of(box, file):
    return box.run("readelf", "-n", file).stdout.split("Build ID: ")[1].split()[0]
