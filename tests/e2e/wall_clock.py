"""Moves a recording to another time of the wall clock."""
import struct

SAMPLE_TIME, CLOCK_DATA, CHECKSUMS = 21, 29, 235
FEATURE_BITS = slice(72, 104)


def started_at(recording: bytes, seconds: int) -> bytes:
    """The copy has no checksums, which would have the change undone as damage."""
    data = bytearray(recording)
    table = sum(struct.unpack_from("<QQ", data, 40))
    features = int.from_bytes(data[FEATURE_BITS], "little")

    def entry(feature: int) -> int:
        return table + 16 * (features % (1 << feature)).bit_count()

    section, = struct.unpack_from("<Q", data, entry(CLOCK_DATA))
    times, = struct.unpack_from("<Q", data, entry(SAMPLE_TIME))
    first_sample, = struct.unpack_from("<Q", data, times)
    struct.pack_into("<QQ", data, section + 8, seconds * 10**9, first_sample)
    data[entry(CHECKSUMS):entry(256) - 16] = data[entry(CHECKSUMS + 1):entry(256)]
    data[FEATURE_BITS] = (features & ~(1 << CHECKSUMS)).to_bytes(32, "little")
    return bytes(data)
