/* Reading perf.data, a file or a pipe, as blocks of records. */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "perfdata/header.h"

struct recording;

struct recording_options {
    const char *path; /* "-" is standard input; with use_fd, only a name for messages */
    bool use_fd;
    int fd;         /* stays the caller's */
    bool spool;     /* first copy a pipe to an unlinked file, so that it can be rewound */
    bool strict;    /* damage is an error, not a warning */
    bool force;     /* accept a file that is neither this user's nor root's */
    bool repairing; /* a warning of damage need not recommend a repair */
    bool as_stored; /* leave deferred call chains and raw off-CPU samples as they are */

    /*
     * If not 0, the file is mapped rather than read, and about this much of it at a time counts as
     * the process's memory. If the file then shrinks, the caller gets SIGBUS.
     */
    size_t map_window;
    const struct notes *notes;
};

/*
 * For a pipe, this reads the leading records that describe the events. If they defer call chains,
 * it spools the pipe.
 */
struct error *recording_open(const struct recording_options *options, struct recording **out);
/*
 * Makes a recording with no records that knows the events of `header`, to decode a ring's records
 * with.
 */
struct error *recording_of_events(const struct recording_header *header, struct recording **out);
void recording_close(struct recording *recording);
DEFINE_CLEANUP(recording, recording_close)

const char *recording_name(const struct recording *recording);
/* In the pipe format it grows as blocks are read. An event never moves. */
const struct recording_header *recording_header(const struct recording *recording);

/* Reads a recording in the pipe format to its end, since any record may add to its header. */
struct error *recording_read_whole_header(struct recording *recording);

/* These are samples that follow each other in a block, and each has a time. */
struct sample_run {
    size_t size, count;
    uint64_t earliest, latest;
    bool has_kernel_samples;
    uint32_t offset;
};
typedef VEC(struct sample_run) sample_run_vec;

struct block_place {
    uint64_t offset, size;        /* in the file */
    uint64_t records_size;        /* in a block, before deferred call chains are joined */
    bool plain;                   /* until then, the block is the bytes of the file */
    bool was_skimmed;             /* Its checksums are verified when it is reread. */
    uint16_t segment_header_size; /* If it is a segment, its header ends at `offset`. */
};

/*
 * Whole records, decompressed, in host byte order and each aligned to 8 bytes, without the payloads
 * that follow AUXTRACE and HEADER_TRACING_DATA. Reusing a block reuses its buffer. Of the
 * recorder's own records (types from 64) only the header is put in host order. Samples have their
 * deferred user frames, and the records that brought those remain.
 */
struct block {
    struct bytes records; /* in `buffer`, or in the recording's mapping */
    struct block_place place;
    sample_run_vec sample_runs; /* Those that are known; see block_sample_run. */
    bool follows_damage;        /* Side-band records may be missing before or among its records. */
    byte_vec buffer;
    /* These serve the next segment too, since making a zstd context is slow in a VM. */
    byte_vec stored, frame;
    struct ZSTD_DCtx_s *decompressor;
};

void block_cleanup(struct block *block);

/*
 * Returns the run at `offset`, which is empty if that record is in none. Ask for each record that
 * is in no earlier run, in order, with `*runs_taken` starting at 0.
 */
struct sample_run block_sample_run(const struct recording *recording, const struct block *block,
                                   size_t offset, size_t *runs_taken);
/* Returns whether the block's records stay where they are, and in memory, until the close. */
bool block_is_lasting(const struct recording *recording, const struct block *block);

/*
 * Reads up to about 256 KiB of records, or what has arrived of a live pipe. The block is empty at
 * the end. Damaged records are left out, with one warning however often the recording is rewound.
 */
struct error *recording_next_block(struct recording *recording, struct block *block);
/*
 * Does the same for a first pass that needs only the number and the times of samples. A segment
 * with nothing but samples and rounds may be left unread. Then `records.data` is NULL, one run
 * describes all `records.size` bytes, and any damage is reported when the block is reread.
 */
struct error *recording_skim_block(struct recording *recording, struct block *block);

/* Lets so many threads read ahead of the caller. At first there is only the caller. */
void recording_set_workers(struct recording *recording, unsigned workers);

/* Returns false for a pipe that was not spooled. After a rewind, the same blocks come again. */
bool recording_can_rewind(const struct recording *recording);
struct error *recording_rewind(struct recording *recording);

/*
 * If it was spooled, a new descriptor of the copy, from which it can be opened again. Otherwise -1.
 * The copy's date is 0, since a pipe has none.
 */
struct error *recording_share_spool(const struct recording *recording, int *fd);

/* This is known once every block has been read. It is false for live pipes and perf's -z. */
bool recording_can_reread(const struct recording *recording);
/* Returns whether it makes samples of perf's raw off-CPU data, which lie out of their order. */
bool recording_converts_waits(const struct recording *recording);
/* Reads an earlier block again. It is thread-safe. */
struct error *recording_reread_block(const struct recording *recording, struct block_place place,
                                     struct block *block);
/*
 * Stops the mapping from counting as memory, up to `distance` bytes before a block. It works only
 * if it is called for each block. What was released can still be read. It is thread-safe.
 */
void recording_release_before(const struct recording *recording, const struct block *block,
                              size_t distance);

/* Returns where the data ends in the file, or 0 if that is unknown. */
uint64_t recording_data_end(const struct recording *recording);

/*
 * Returns the bytes that a record of a block takes in the file, with any payload that follows it.
 */
uint64_t record_stored_size(const struct recording *recording,
                            const struct perf_event_header *record);
