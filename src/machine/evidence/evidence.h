/*
 * What the recorder learned beyond the kernel's records, and the names that its samples touched.
 * It is stored in a section of the recording; docs/evidence.md has the layout.
 */
#pragma once

#include "base/arena.h"
#include "base/output.h"
#include "base/table.h"
#include "object/elf_object.h"
#include "object/jit.h"
#include "perfdata/record.h"

/* A file as a mapping's record names it. A generation of 0 is unknown. */
struct file_key {
    const char *path;
    uint32_t major, minor;
    uint64_t inode, generation;
};

static inline struct file_key file_key_of(const struct mmap_record *mmap)
{
    return (struct file_key){mmap->path, mmap->major, mmap->minor, mmap->inode, mmap->generation};
}

/* Returns whether a mapping with this path is memory that no file on a disk backs. */
bool is_anonymous_path(const char *path);
/* Private memory that prctl has named. Only /proc shows the name; no record has it. */
bool is_named_region_path(const char *path);
bool is_jitdump_path(const char *path);

uint64_t file_key_hash(const struct file_key *key);
bool file_key_matches(const struct file_key *a, const struct file_key *b);

/* Sorted by start, and the larger first. */
typedef VEC(struct symbol) symbol_vec;

/* Sorts the symbols and drops repeats. */
void symbols_sort(symbol_vec *symbols);
/* Returns the innermost symbol that covers `address`, or NULL. */
const struct symbol *symbols_find(const symbol_vec *symbols, uint64_t address);

struct annotation {
    uint64_t address;
    uint32_t kind;
    const char *text;
};

/* Stored in recordings: add only at the end. */
enum file_state { FILE_IS_ELF, FILE_IS_OTHER, FILE_WAS_CHANGED, FILE_STATE_COUNT };

/* One content of one file. Rewriting a file in place makes another. */
struct file_evidence {
    struct file_key key;
    uint64_t since; /* Mappings made from this time on hold this content. */
    enum file_state state;
    uint64_t size, modified;
    struct build_id build_id;
    VEC(struct segment) segments;
    symbol_vec symbols;
    VEC(struct annotation) annotations; /* They are sorted by address and kind. */
    struct bytes image;                 /* This is the whole of a vdso. */
    struct zip_member member;           /* If the file is an archive, this is the ELF file in it. */
    struct file_evidence *earlier;      /* It has the same key. */
    struct file_evidence *earlier_build; /* It has the same path and build id. */
    /* Only while recording: the content, and the root of its container (borrowed); or -1. */
    int fd, root_fd;
    bool is_copy;     /* Nobody can write over a copy. */
    bool pins_mount;  /* A descriptor keeps a file system busy that someone may want to unmount. */
    bool is_released; /* So the descriptors have been closed. */
    uint64_t checked_at; /* The file was last seen with this content then. */
    uint64_t needed_at;  /* It was last mapped then, by its build id, when the file had changed. */
};

void file_evidence_sort(struct file_evidence *file);
/* Returns whether the content that is held has been written over since it was mapped. */
bool file_evidence_is_rewritten(const struct file_evidence *file);

/* The `since` of entries that were there before the recording began, so in a known order. */
enum { SINCE_BEFORE_RECORDING = 1 };

/* The code that one process announced in one way. */
struct jit_evidence {
    int32_t pid;
    uint64_t alive_at; /* This tells apart the processes that had this pid. */
    enum symbol_source source;
    jit_entry_vec entries;
    struct jit_evidence *earlier; /* It has the same pid. */
    /* The rest is used only while recording. */
    struct arena names;
    uint64_t ended_at;    /* No entry follows this time. It is 0 until then. */
    size_t journal_place; /* This is 1 + its index in the journal, or 0. */
    size_t journaled;     /* The journal has so many of its entries. */
};

enum { PROBE_COUNT = 4, PROBE_SIZE = 64 };

/* This is a mapping in a snapshot of /proc/PID/maps. No record may have announced it. */
struct maps_entry {
    struct mmap_record mmap;
    uint64_t absent_at;             /* It was last seen not to be there then, or this is 0. */
    uint64_t read_from, read_until; /* The snapshot was taken between these times. */
    bool is_copy; /* It is anonymous, but has the code of the file that it replaced. */
    bool needed;  /* The recorder has found it worth storing. */
    bool has_probes;
    uint8_t probes[PROBE_COUNT * PROBE_SIZE]; /* only while recording: some of its bytes
                                                 (maps_entry_probe_address) */
};

static inline uint64_t maps_entry_probe_address(const struct mmap_record *mmap, unsigned index)
{
    return mmap->start + mmap->size / PROBE_COUNT * index;
}

/* A zeroed one is empty. */
struct evidence {
    struct arena arena;
    struct arena increment_arena; /* It holds the texts that the next increment takes. */
    byte_vec decoded;             /* The strings of a decoded section point into this. */
    VEC(struct file_evidence *) files;
    VEC(struct jit_evidence *) jits;
    VEC(struct maps_entry) maps_entries;
    symbol_vec kernel_symbols;
    enum reason kernel_reason; /* This is why the recorder had no kernel names. */
    uint64_t ended_at;         /* This is on the wall clock. */
    /* Of a journal: later mappings may hold other contents, and later code have other names. */
    bool is_partial;
    uint64_t known_until;
    struct table files_by_hash, files_by_build, jits_by_pid;
    size_t files_indexed_by_build;
    /* Only while recording, these count the descriptors and the bytes of the copies. */
    size_t held_files;
    uint64_t copied_bytes;
};

static inline bool evidence_knows_time(const struct evidence *evidence, uint64_t time)
{
    return !evidence->is_partial || time <= evidence->known_until;
}

/* These copy the key's path. Returns NULL when memory runs out. */
struct file_evidence *evidence_add_file(struct evidence *evidence, const struct file_key *key,
                                        uint64_t since);
struct jit_evidence *evidence_add_jit(struct evidence *evidence, int32_t pid, uint64_t alive_at,
                                      enum symbol_source source);

/* Frees the generated code that has no more entries and had none since `time`. */
void evidence_drop_jits_before(struct evidence *evidence, uint64_t time);

/* Returns the content that a mapping made at `time` from `offset` in this file holds, or NULL. */
struct file_evidence *evidence_file_at(const struct evidence *evidence, const struct file_key *key,
                                       uint64_t offset, uint64_t time);
static inline struct file_evidence *evidence_file(const struct evidence *evidence,
                                                  const struct file_key *key, uint64_t time)
{
    return evidence_file_at(evidence, key, 0, time);
}
/*
 * This is the same for a record, which may have a build id in place of an inode. If the content at
 * `time` is not known, another with that build id is given.
 */
struct error *evidence_of_mapping(struct evidence *evidence, const struct mmap_record *mmap,
                                  uint64_t time, struct file_evidence **out);
/* Of the process that had `pid` for the times in [from, until), or NULL. */
struct jit_evidence *evidence_jit(const struct evidence *evidence, int32_t pid, uint64_t from,
                                  uint64_t until, enum symbol_source source);

/* Returns whether the file is known to have had this very content at `time`. */
bool evidence_proves_content(const struct evidence *evidence, const struct file_evidence *file,
                             uint64_t time);

void evidence_cleanup(struct evidence *evidence);

struct error *evidence_encode(const struct evidence *evidence, byte_vec *section);
struct error *evidence_decode(struct bytes section, struct evidence *evidence);

/* How many of each the journal has dealt with. */
struct journal_marks {
    size_t files, jits;
};

/* Appends to `items` the entries of generated code that the journal lacks. */
struct error *evidence_put_new_entries(struct evidence *evidence, struct journal_marks *marks,
                                       struct output *items);
/*
 * Makes the journal's next increment from `items`, the files past `marks`, the needed snapshot
 * entries, and all symbols, segments and annotations, which it removes. With nothing new it makes
 * none, unless it `must`.
 */
struct error *evidence_take_increment(struct evidence *evidence, struct journal_marks *marks,
                                      bool must, struct output *items, byte_vec *increment);
/* Joins the increments. One that is cut short or fails its checksum is the journal's end. */
struct error *evidence_decode_journal(struct bytes journal, struct evidence *evidence);
