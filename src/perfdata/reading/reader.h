/* The inside of a recording, shared by the files that read it. */
#pragma once

#include "base/file.h"
#include "perfdata/catalog.h"
#include "perfdata/reading/deferred.h"
#include "perfdata/reading/mapped_blocks.h"
#include "perfdata/recording.h"

#include <stdatomic.h>

struct decompressor;

/*
 * A file or a pipe. A recording has one, unless it is a directory, as `perf record --threads`
 * makes. Then offsets count through all its files, one after another.
 */
struct part {
    uint64_t base, size; /* of the whole file */
    uint64_t start, end; /* of its records; the end is UINT64_MAX in a live pipe */
    int fd;
};

/* One pass over the records. */
struct pass {
    size_t part;
    uint64_t position, end; /* within that part */
    uint64_t blocks, samples;
    uint64_t skipped; /* This many bytes were damaged. */
    bool ended;
    bool has_lost_side_band; /* Damage since the last block may have held side-band records. */
    bool is_at_garbage, expects_segment, takes_summaries;
    struct decompressor *decompressor; /* NULL until a compressed record is met */
};

enum { DAMAGE_TEXT_SIZE = 320 };

struct recording {
    struct catalog catalog;
    const char *name;
    const struct notes *notes;
    bool strict, repairing;

    VEC(struct part) parts;
    bool seekable, is_spooled;
    bool is_opening; /* and may yet have to be copied, if it is a pipe */
    size_t map_window;
    struct file_view mapped; /* the start of the first part, or nothing */

    struct pass pass;
    struct read_ahead ahead;
    struct loaded_segments *loaded; /* It is NULL until workers load some ahead of a first pass. */
    uint64_t blocks_learnt;         /* how many, from the first, have been added to the catalog */
    bool compressed;                /* It has a zstd stream that runs through many blocks. */
    bool has_checksums;             /* Its header says that all its records are in segments. */
    bool rebuilds_header;
    byte_vec unread;  /* of a live pipe: bytes that arrived, and are in no block yet */
    byte_vec leading; /* of a live pipe: the records that recording_open went through */
    byte_vec opening; /* of a live pipe: every byte that arrived while `is_opening` */
    byte_vec scratch;

    bool joins_chains, knows_chains, converts_waits;
    struct deferred_chains deferred;

    char damage[DAMAGE_TEXT_SIZE]; /* the worst that is wrong with it; empty if nothing is */
    bool records_lost, end_reported;
    atomic_bool damage_reported;
    bool is_garbled; /* part of its header is there but wrong, so the rest may be too */
    bool unfinished; /* whole, but its recorder never wrote the final features */
    uint64_t unknown_records, aux_bytes;
    uint32_t unknown_type; /* the first */
};

/* Opens the file or pipe, and reads what comes before the records. */
struct error *source_open(struct recording *recording, const struct recording_options *options);
/* Reads fewer than `size` bytes only at the end of the file. It is thread-safe. */
struct error *source_read_at(const struct recording *recording, uint64_t offset, void *buffer,
                             size_t size, size_t *got);
/* Waits for some bytes of a live pipe; none at its end. */
struct error *source_read_some(struct recording *recording, void *buffer, size_t size, size_t *got);
/* Shows the next `size` bytes of the pass until the next call. There are fewer only at its end. */
struct error *source_peek(struct recording *recording, size_t size, struct bytes *out);
/* Moves the pass over bytes that source_peek has shown. */
void source_advance(struct recording *recording, size_t size);
/* Copies all of a live pipe that is being opened to an unlinked file, which takes its place. */
struct error *source_spool(struct recording *recording);

/* Reads the events and features of the file format. */
struct error *file_header_read(struct recording *recording);
/* Does without the start of the file, by finding the features at its end. */
struct error *file_header_rebuild(struct recording *recording);

/* Reads the next records, perhaps none, and sets `pass.ended` after the last. */
struct error *block_read(struct recording *recording, struct block *block);

void loaded_segments_free(struct loaded_segments *loaded);

/* Turns the samples that newer perfs store in parts into ordinary ones. */
struct error *block_convert(const struct recording *recording, struct block *block);

/* Moves the pass from garbage to the next sound segment or record, or to its end. */
struct error *resync(struct recording *recording);
/* Returns whether a record next to garbage seems whole. `nearby_time` is a sound time, or 0. */
bool record_is_credible(const struct recording *recording, const struct perf_event_header *record,
                        uint64_t nearby_time);

/* These note damage. Lost records outrank a damaged header, and else the first report stands. */
void damage_to_records(struct recording *recording, const char *format, ...) PRINTF(2, 3);
void damage_at(struct recording *recording, const char *what, uint64_t offset);
void damage_by_cut(struct recording *recording, uint64_t offset);
void damage_to_header(struct recording *recording, const char *format, ...) PRINTF(2, 3);
/* Turns an ERROR_FORMAT from the catalog into damage, and adds the file's name to other errors. */
struct error *damage_from_error(struct recording *recording, struct error *error);
/* Warns once of a wrong checksum in a block that the first pass skimmed. It is thread-safe. */
void damage_report_late(const struct recording *recording, uint64_t offset);
/* At the end of a pass: warns of damage and of what was skipped, or fails. */
struct error *damage_report(struct recording *recording);
