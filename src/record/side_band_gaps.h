/*
 * Notices when the kernel may have dropped side-band records, and says so in the recording. After
 * such a gap, each thread that is sampled is described afresh from /proc, with its mappings.
 */
#pragma once

#include "record/intake.h"
#include "record/rings.h"

/* A zeroed one has seen no gap. */
struct side_band_gaps {
    bool has_any;
    struct table threads, processes; /* These have been described since the last gap. */
};

/* Drains a ring that holds side-band records into the intake. */
struct error *side_band_drain(struct side_band_gaps *gaps, struct rings *rings, struct ring *ring,
                              struct intake *intake);
/* Call it when a batch is full, before it is submitted. */
struct error *side_band_refresh(struct side_band_gaps *gaps, struct intake *intake);
void side_band_gaps_cleanup(struct side_band_gaps *gaps);
