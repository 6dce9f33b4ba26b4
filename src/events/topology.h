/* This machine's sockets, cores and NUMA nodes, as the contents of perf.data's feature sections. */
#pragma once

#include "base/error.h"
#include "base/output.h"

enum topology_level { TOPOLOGY_SOCKET, TOPOLOGY_DIE, TOPOLOGY_CORE };

/* The number of the CPU's socket, die or core; -1 if the kernel does not know it. */
int32_t topology_id(uint32_t cpu, enum topology_level level);

/* Appends nothing if sysfs describes none of the CPUs. */
struct error *topology_describe_cpus(uint32_t cpu_count, struct output *out);
struct error *topology_describe_nodes(struct output *out);
