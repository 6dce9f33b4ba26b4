/*
 * The times in which side-band records were lost, so that a mapping may have been replaced unseen.
 * A mapping that is older than the end of a gap is in doubt from its start, until a later record
 * repeats it.
 */
#pragma once

#include "machine/machine.h"

/* The recorder describes a gap in a record of this kind, whose time is the gap's start. */
enum { EXTENSION_GAP = 3 };

struct error *gap_encode(struct span gap, byte_vec *records);

/* A zeroed one is at the start of a recording. */
struct damage_watch {
    struct span last_block;
    bool is_pending;
};

/*
 * Call it for each block in turn, with the range of its times; `earliest` is above `latest` if it
 * has none. After damage, it appends the record of a gap.
 */
struct error *gap_encode_damage(struct damage_watch *watch, bool follows_damage, uint64_t earliest,
                                uint64_t latest, byte_vec *records);

struct error *gaps_apply_extension(struct machine *machine, const struct extension_record *record);
/*
 * perf keeps samples and side-band records in one buffer, so its LOST records may stand for either.
 */
struct error *gaps_apply_lost(struct machine *machine, uint64_t time);

/* Call it before the process maps `mapping`. It notes where code takes the place of other code. */
struct error *gaps_note_mapping(const struct machine *machine, struct process *process,
                                const struct mapping *mapping);

enum mapping_trust {
    MAPPING_CERTAIN,
    MAPPING_DOUBTED, /* Nothing suggests that it was replaced. */
    MAPPING_UNKNOWN, /* The process is known to put other code there. */
};

/* Judges the mapping that the records have at that moment, and narrows `valid` to match. */
enum mapping_trust gaps_judge(const struct machine *machine, const struct moment *moment,
                              const struct mapping *mapping, struct span *valid);
/* Returns whether gaps_judge can give anything but MAPPING_CERTAIN in this process. */
bool gaps_affect(const struct machine *machine, const struct process *process);
