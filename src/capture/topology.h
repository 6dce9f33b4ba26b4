/* This machine's sockets, cores and NUMA nodes, as the contents of perf.data's feature sections. */
#pragma once

#include "base/error.h"
#include "base/output.h"

/* Appends nothing if sysfs describes none of the CPUs. */
struct error *topology_describe_cpus(uint32_t cpu_count, struct output *out);
struct error *topology_describe_nodes(struct output *out);
