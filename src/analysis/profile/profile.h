/*
 * A profile: the samples of one or more recordings, counted by context and call stack.
 *
 *     entry -> context -> event, thread, CPU, time, labels
 *           -> stack   -> its caller's stack, and a site
 *           -> site    -> frames (its function, and those inlined there) -> function -> module
 *
 * Its size follows the distinct stacks, not the samples. It borrows from the sessions that were
 * added, so free it before closing them. Ids and the order of every list depend on how the workers
 * were scheduled, until profile_order is called.
 */
#pragma once

#include "analysis/heap/heap_events.h"
#include "analysis/profile/sample_key.h"
#include "base/measure.h"
#include "session/filter.h"

/* Events of different recordings are one if they have the same name, or count the same. */
struct profile_event {
    const struct event *event;
    uint32_t leader;        /* It is the index of its group's leader, or its own. */
    struct tally total;     /* It covers the chosen times and CPUs, before the other filters. */
    heap_variance variance; /* For an event of the heap, this is the variance of its total. */
    uint64_t latency;       /* It goes with `total`, if parallelism is one of the keys. */
    bool has_stacks;        /* Stacks were both recorded and collected. */
    bool has_user_stacks;   /* They are unwound, by the recorder or from stack bytes. */
    bool has_kernel_chains; /* The kernel made its user stacks by following frame pointers. */
};

/* Modules of different recordings are one if they have the same build id, or else path. */
struct profile_module {
    uint32_t id;
    const struct module *module;
};

enum frame_kind {
    FRAME_USER,
    FRAME_KERNEL,
    FRAME_GENERATED,
    FRAME_INLINED,
    FRAME_UNNAMED,
    FRAME_CUT, /* It is no code, but the outermost frame of a stack whose callers are missing. */
};

/* Returns a word such as "user". */
const char *frame_kind_name(enum frame_kind kind);

/* An address with no name and no known bounds is a function of its own. */
struct profile_function {
    uint32_t id;
    uint8_t kind;   /* It is an enum frame_kind. */
    uint8_t reason; /* It is why there is no name, or why the name is in doubt. */
    bool in_kernel;
    const struct profile_module *module; /* It is NULL for FRAME_CUT. */
    const struct function *symbol;       /* It is NULL if this is inlined, cut or a bare address. */
    const char *text; /* If set, this is the name: there is no symbol, or it is in doubt. */
    uint64_t start;   /* For FRAME_CUT, it is the enum stack_end. */
};

/* Returns the name, or else such as "libc.so.6+0x1234" or a virtual address. It is thread-safe. */
static inline const char *profile_function_name(const struct profile_function *function)
{
    return function->text ? function->text : function_name(function->symbol);
}

/* Compares by name, then by module and address. It returns 0 only for the same function. */
int profile_function_compare(const struct profile_function *a, const struct profile_function *b);

struct profile_frame {
    const struct profile_function *function;
    const char *file; /* It is NULL if unknown, and until profile_add_sources. */
    uint32_t line;
};

/* A code address. */
struct profile_site {
    const struct location *location;     /* It is NULL for FRAME_CUT. */
    struct profile_frame frame;          /* It is that of the function that holds the address. */
    const struct profile_frame *inlined; /* The innermost is first. See profile_add_sources. */
    uint32_t inlined_count;
    bool filtered_out; /* See `keep_filtered_sites`. */
};

/* Index 0 is the innermost frame, and `inlined_count` is the function itself. */
static inline const struct profile_frame *site_frame(const struct profile_site *site,
                                                     uint32_t index)
{
    return index < site->inlined_count ? &site->inlined[index] : &site->frame;
}

/* `location` may be NULL. */
static inline uint64_t location_offset_in_function(const struct location *location)
{
    return location && location->function ? location->address - location->function->start : 0;
}

struct profile_thread {
    const char *comm;   /* Equal names are one pointer. A renamed thread is another thread. */
    int32_t pid, tid;   /* They are -1 without `by_thread`. */
    uint32_t recording; /* It counts in the order of adding, with `by_thread` or `by_recording`. */
};

struct profile_context {
    uint32_t event, thread;
    int32_t cpu;   /* It is -1 without `by_cpu`. */
    uint64_t time; /* It is a multiple of `time_quantum` on the recording's clock, or 0. */
};

/* Several may have the same context, site and stack, until the profile is ordered or decayed. */
struct profile_entry {
    uint32_t context;
    uint32_t site;    /* It is that of the sampled address. */
    uint32_t stack;   /* It starts with that address, or is STACK_EMPTY if the sample has none. */
    uint32_t numbers; /* This counts from 1 through the profile's `numbers`, or is 0 for none. */
    struct tally tally;
};

typedef VEC(struct profile_entry) entry_vec;

enum { PROFILE_MAX_FRAMES = 8192 };

/* What is not asked for is not told apart, which makes the profile smaller and quicker. */
struct profile_options {
    struct filter_spec filter; /* Its strings are borrowed. */
    bool stacks;
    uint32_t max_frames; /* 0 stands for PROFILE_MAX_FRAMES. */
    bool by_thread, by_recording, by_cpu;
    /* One site stands for all of a function's addresses, so its address and lines mean nothing. */
    bool whole_functions;
    /* Addresses or lines will be shown, and not only the inlined functions. */
    bool shows_addresses;
    bool shows_lines;      /* profile_add_lines will follow, so its work may start early. */
    uint64_t time_quantum; /* It is in nanoseconds. With 0, times are not told apart. */
    /* Marks the sites that --dsos and --symbols refuse, and keeps their samples for the callers. */
    bool keep_filtered_sites;
    bool branches;           /* Each branch of a sample counts as one, at the site that it left. */
    bool keep_pmus_apart;    /* Otherwise the copies of an event on a hybrid CPU are one event. */
    bool counts_blocks;      /* A sample of the heap counts as all the blocks that it stands for. */
    bool period_is_weight;   /* The cost of a memory access counts in place of the period. */
    const char *parallelism; /* This lists the levels of parallelism to count, or is NULL. */
    const struct sample_key *keys[SAMPLE_KEYS_MAX];
    unsigned key_count, number_count;
    bool single_samples; /* Each sample is an entry of its own, so that its period is known. */
    const char *events;  /* If set, only these events count. It is not for a live pipe. */
    /* These are regular expressions for functions, as in perf report, or NULL. */
    const char *parent, *ignored_callees;
    /* If set, this also receives each hit that the filters take, with all its fields. */
    hit_visitor *observe;
    void *observer;
    bool needs_parent; /* A sample with no parent is left out. */
};

/* Returns `key_count` if the key is not among them. */
static inline unsigned profile_key_index(const struct profile_options *options,
                                         const struct sample_key *key)
{
    unsigned index = 0;
    while (index < options->key_count && options->keys[index] != key)
        index++;
    return index;
}

/* Only the files of this folder change a profile. */
struct profile {
    struct profile_options options;
    VEC(struct profile_event) events;
    VEC(struct profile_module *) modules;
    VEC(struct profile_function *) functions;
    VEC(struct profile_site) sites;
    struct stack_table stacks; /* Its sites are indices into `sites`. */
    VEC(struct profile_thread) threads;
    VEC(struct profile_context) contexts;
    string_vec labels; /* Each context has `key_count`. Equal texts are one pointer. */
    u64_vec numbers;   /* Each list has `number_count`, one for each key with a number format. */
    entry_vec entries;
    VEC(struct session *) sessions;
    uint64_t lost_samples;
    unsigned workers;
    struct profile_index *index;
};

/* Returns a context's text for each of the options' keys. */
static inline const char *const *profile_labels(const struct profile *profile, uint32_t context)
{
    size_t count = profile->options.key_count;
    return count ? profile->labels.items + context * count : NULL;
}

/* Returns an entry's numbers, each plus 1, or NULL if it has none. */
static inline const uint64_t *entry_numbers(const struct profile *profile,
                                            const struct profile_entry *entry)
{
    size_t count = profile->options.number_count;
    return entry->numbers ? profile->numbers.items + (entry->numbers - 1) * count : NULL;
}

struct error *profile_new(const struct profile_options *options, struct profile **out);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(profile, profile_free)

/* Counts every sample of some recordings. */
struct error *profile_add(struct profile *profile, struct session *const *sessions, size_t count);

/* Finds the lines and inlined functions of the sites that were added since the last call. */
struct error *profile_add_sources(struct profile *profile);
/* Is quicker, but may give a site only its innermost line, as that of its one frame. */
struct error *profile_add_lines(struct profile *profile);

/*
 * Renumbers everything, so that ids and lists are the same for any number of workers: functions by
 * name, contexts by event, thread and time, and entries by context. Nothing can be added
 * afterwards.
 */
struct error *profile_order(struct profile *profile);

/* Keeps `eighths`/8 of the samples, and frees the stacks and threads that have none left. */
struct error *profile_decay(struct profile *profile, unsigned eighths);

/* It tells how many of the samples that the filters took have no name. */
struct unnamed_share {
    uint64_t unnamed, samples;
};

struct unnamed_share profile_unnamed_share(const struct profile *profile);

/* Returns true if over 1% have no name. */
static inline bool unnamed_share_is_notable(struct unnamed_share share)
{
    return share.unnamed > share.samples / 100;
}
