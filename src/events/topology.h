/* This machine's sockets, cores and NUMA nodes, as the contents of perf.data's feature sections. */
#pragma once

#include "base/error.h"
#include "base/output.h"
#include "perfdata/header.h"

/* Appends nothing if sysfs describes none of the CPUs. */
struct error *topology_describe_cpus(uint32_t cpu_count, struct output *out);
struct error *topology_describe_nodes(struct output *out);

struct cpu_place {
    uint32_t socket, die, core, node;
};
typedef VEC(struct cpu_place) cpu_place_vec;

/* Gives the place of each CPU, by its number, from those sections. What they do not say is 0. */
struct error *topology_read_places(const struct recording_header *header, cpu_place_vec *places);
