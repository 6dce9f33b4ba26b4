/* Applies the records of threads and processes, and finds them by id and time. */
#pragma once

#include "machine/process.h"

struct error *tasks_apply_fork(struct machine *machine, const struct side_record *record,
                               uint64_t time);
struct error *tasks_apply_comm(struct machine *machine, const struct side_record *record,
                               uint64_t time);
struct error *tasks_apply_exit(struct machine *machine, const struct side_record *record,
                               uint64_t time);
struct error *tasks_apply_mmap(struct machine *machine, const struct mmap_record *mmap,
                               uint64_t time);
struct process *process_at(const struct machine *machine, int32_t pid, uint64_t time);
typedef struct error *thread_visitor(void *context, int32_t pid, int32_t tid, const char *comm);
/* Visits the threads that lived at `time`. A thread's `comm` may be NULL. */
struct error *tasks_each_thread(const struct machine *machine, uint64_t time, thread_visitor *visit,
                                void *context);
struct error *tasks_each_process(const struct machine *machine,
                                 struct error *(*visit)(void *context,
                                                        const struct process *process),
                                 void *context);
void tasks_cleanup(struct machine *machine);
