/* The events that `trace` opens, and the filters that keep it from tracing itself. */
#pragma once

#include "analysis/trace/trace_stream.h"
#include "base/notes.h"
#include "events/event_list.h"
#include "events/target.h"

/*
 * Moves the items of an -e list that name system calls into `choice`. `*rest` is the list of the
 * others, perhaps empty. Strings go in `arena`.
 */
struct error *syscall_choice_take(struct syscall_choice *choice, struct arena *arena,
                                  const char *text, const char **rest);

/* Appends raw_syscalls' two events and, `with_strings`, those that read the calls' strings.
 * The kernel then also passes the calls that tell what the chosen ones' descriptors refer to. */
struct error *trace_add_syscalls(struct event_list *list, const struct syscall_choice *choice,
                                 bool with_strings, const struct event_sources *sources,
                                 const struct notes *notes);

/* Reads what the descriptors of the target's processes refer to now. */
struct error *trace_read_descriptors(const struct target *target, struct descriptors *descriptors);

/* A tracepoint gives the ids of the first pid namespace, which may not be this process's. */
bool pid_namespace_is_first(void);
/* Has the kernel drop the tracepoint hits of all threads of these processes. */
struct error *trace_exclude_processes(struct event_list *list, const u32_vec *pids);
/* The ancestor that serves the terminal at `fd`, such as sshd or tmux; 0 if there is none. */
pid_t terminal_server(int fd);
