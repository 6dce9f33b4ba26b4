/*
 * Since version 6.15, `perf record --off-cpu` puts a wait's thread, length and call chain in the
 * raw data of a bpf-output sample. The reader turns these into ordinary samples, as older perfs
 * wrote.
 */
#pragma once

#include "perfdata/catalog.h"
#include "perfdata/recording.h"

/* Gives such events the attr of the converted samples. Returns whether there are any. */
bool off_cpu_adopt_events(struct catalog *catalog);
/* Converts the block's samples of those events. It is thread-safe. */
struct error *off_cpu_convert(const struct catalog *catalog, struct block *block);
