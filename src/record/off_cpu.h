/*
 * Blocked time without BPF. The kernel samples a thread's stack each time that it leaves a CPU.
 * We hold that sample until the thread is back, and write it with the time between as its period.
 */
#pragma once

#include "events/event_list.h"

#define OFF_CPU_EVENT_NAME "offcpu-time"

/* Appends the event that off-CPU time is made from. */
struct error *off_cpu_add_event(struct event_list *events, const struct call_graph *chosen);
