/*
 * locus writes records in segments. A segment is a header, which perf skips, and then pieces that
 * each have a checksum. A piece is either whole records or one COMPRESSED record. The pieces of a
 * compressed segment form one zstd frame, so every segment can be read without the others.
 */
#pragma once

#include "base/cursor.h"
#include "base/output.h"
#include "perfdata/recording.h"

enum {
    SEGMENT_RECORDS_MAX = 248 << 10, /* With its header, a segment fits in a block's buffer. */
    SEGMENT_PIECES_MAX = 128,
};

enum segment_flag {
    SEGMENT_IS_COMPRESSED = 1,
    SEGMENT_HAS_ONLY_SAMPLES = 2, /* All have a time, and only FINISHED_ROUND is among them. */
    SEGMENT_HAS_KERNEL_SAMPLES = 4,
};

struct segment_piece {
    uint32_t size, checksum;
};

struct segment {
    size_t header_size;
    uint32_t flags;
    uint32_t records_size;
    uint32_t samples; /* This and the times are set only with SEGMENT_HAS_ONLY_SAMPLES. */
    uint64_t earliest, latest;
    size_t piece_count;
    struct segment_piece pieces[SEGMENT_PIECES_MAX];
};

/* Returns the size of the header and the pieces together. */
size_t segment_size(const struct segment *segment);

/* Returns whether the record at `in` claims to be a segment's header. It may be damaged. */
bool segment_starts_at(struct cursor in);
/* Reads the header at `in`. Returns false unless it is whole and sound. */
bool segment_decode(struct cursor in, struct segment *segment);

struct segment_check {
    bool is_sound[SEGMENT_PIECES_MAX];
    size_t lost_size;   /* Damage makes this many of the stored bytes useless. */
    size_t first_fault; /* This is an offset from the end of the header. */
};

/* Compares the pieces in `body` with their checksums. A piece that is cut short is not damaged. */
void segment_verify(const struct segment *segment, struct bytes body, struct segment_check *check);
/*
 * Puts the contents of the usable pieces in the block's buffer, decompressed. The last record may
 * be partial. A frame that zstd rejects is an ERROR_FORMAT.
 */
struct error *segment_extract(const struct segment *segment, struct bytes body,
                              const struct segment_check *check, struct block *block);

struct segment_encoder {
    struct ZSTD_CCtx_s *compressor; /* This is NULL for plain segments. */
    const struct recording *events; /* It finds the samples' times, or is NULL for no summary. */
};

/* Appends one segment that holds `records`, which are at most SEGMENT_RECORDS_MAX bytes. */
struct error *segment_encode(const struct segment_encoder *encoder, struct bytes records,
                             struct output *out);
/*
 * Shortens the segments in `stored` to the pieces within `limit` bytes, and returns their new size.
 * It rewrites the header of the last one in place, and sets `*header` to that.
 */
size_t segments_shorten(uint8_t *stored, size_t size, size_t limit, struct bytes *header);
