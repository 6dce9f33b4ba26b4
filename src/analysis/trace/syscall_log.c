#include "analysis/trace/syscall_log.h"

#include "arch/registers.h"
#include "perfdata/tracepoints/tracepoint_fields.h"

#include <stdio.h>

/* Where an event's payload has what is needed. */
struct syscall_event {
    bool is_known;
    enum syscall_role role;
    struct tep_event *format;
    const struct tep_format_field *number, *values;
};

struct error *syscall_log_role(struct syscall_log *log, const struct event *event,
                               enum syscall_role *out)
{
    if (event->index >= log->roles.count)
        TRY_ALLOC(VEC_RESIZE(&log->roles, event->index + 1));
    struct syscall_event *known = &log->roles.items[event->index];
    if (!known->is_known) {
        TRY(tracepoints_format(log->tracepoints, event, &known->format));
        struct tep_event *format = known->format;
        known->is_known = true;
        if (format &&
            !strncmp(event->name, SYSCALL_STRINGS_PREFIX, strlen(SYSCALL_STRINGS_PREFIX))) {
            known->role = SYSCALL_STRINGS;
        } else if (format && !strcmp(format->system, "raw_syscalls")) {
            bool enters = !strcmp(format->name, "sys_enter");
            known->number = tep_find_field(format, "id");
            known->values = tep_find_field(format, enters ? "args" : "ret");
            if (known->number && known->values)
                known->role = enters ? SYSCALL_ENTRY : SYSCALL_EXIT;
        }
    }
    *out = known->role;
    return NULL;
}

static void call_clear(struct syscall_call *call)
{
    for (unsigned i = 0; i < call->string_count; i++)
        free(call->strings[i].text);
    output_cleanup(&call->argv);
    *call = (struct syscall_call){0};
}

static void totals_cleanup(totals_vec *all)
{
    VEC_EACH (totals, all)
        vec_cleanup(&totals->by_errno);
    vec_cleanup(all);
}

static void thread_free(struct syscall_thread *thread)
{
    call_clear(&thread->call);
    totals_cleanup(&thread->totals);
    free(thread);
}

/* NULL when memory runs out. */
static struct syscall_thread *find_thread(struct syscall_log *log, int32_t tid)
{
    struct syscall_thread *known = table_get_pointer(&log->running, (uint32_t)tid);
    if (known)
        return known;
    AUTO(heap) struct syscall_thread *thread = calloc(1, sizeof *thread);
    if (!thread || !VEC_RESERVE(&log->counted, log->counted.count + 1) ||
        !table_put_pointer(&log->running, (uint32_t)tid, thread))
        return NULL;
    thread->tid = tid;
    if (log->keeps_totals)
        log->counted.items[log->counted.count++] = thread;
    return TAKE(thread);
}

const char *syscall_string_at(const struct syscall_call *call, uint64_t address)
{
    for (unsigned i = 0; i < call->string_count; i++)
        if (call->strings[i].address == address)
            return call->strings[i].text;
    return NULL;
}

/* The probe cannot read the null pointer that ends the list. The environment lies beyond it. */
static void add_argv(struct syscall_call *call, const struct tep_event *format,
                     struct bytes payload)
{
    unsigned count = 0;
    for (const struct tep_format_field *field = format->format.fields; field; field = field->next) {
        if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
            continue;
        struct bytes text = tracepoint_field_bytes(field, payload);
        if (!text.size || (call->argv_goes_on = count++ == SYSCALL_ARGV_MAX))
            return;
        output_bytes(&call->argv, text.data, strnlen((const char *)text.data, text.size));
        output_char(&call->argv, 0);
    }
}

/* A field __NAME_val holds the string that the field NAME points to. */
static struct error *add_strings(struct syscall_call *call, struct tep_event *format,
                                 struct bytes payload)
{
    for (const struct tep_format_field *field = format->format.fields; field; field = field->next) {
        char name[COMM_SIZE];
        size_t length = strlen(field->name), affixes = strlen("___val");
        if (!(field->flags & TEP_FIELD_IS_DYNAMIC) || length <= affixes ||
            call->string_count == SYSCALL_STRINGS_MAX)
            continue;
        snprintf(name, sizeof name, "%.*s", (int)(length - affixes), field->name + strlen("__"));
        uint64_t address = tracepoint_field_number(tep_find_field(format, name), payload);
        struct bytes text = tracepoint_field_bytes(field, payload);
        if (!address || !text.size || syscall_string_at(call, address))
            continue;
        struct syscall_string string = {address, strndup((const char *)text.data, text.size)};
        TRY_ALLOC(string.text);
        call->strings[call->string_count++] = string;
    }
    return NULL;
}

struct error *syscall_log_add(struct syscall_log *log, const struct hit *hit,
                              struct syscall_thread **out)
{
    const struct sample *sample = &hit->sample;
    const struct syscall_event *event = &log->roles.items[sample->event->index];
    struct syscall_thread *thread = *out = find_thread(log, sample->tid);
    TRY_ALLOC(thread);
    struct syscall_call *call = &thread->call;
    strncpy(thread->comm, hit->task.comm, COMM_SIZE - 1);
    /* A call's strings may come just before its entry, or after it. */
    if (call->has_exit || (event->role == SYSCALL_ENTRY && call->has_entry))
        call_clear(call);
    if (event->role == SYSCALL_STRINGS && !strcmp(sample->event->name, SYSCALL_ARGV_EVENT)) {
        call_clear(call);
        add_argv(call, event->format, sample->raw);
        return output_flush(&call->argv);
    }
    if (event->role == SYSCALL_STRINGS)
        return add_strings(call, event->format, sample->raw);

    int64_t number = (int64_t)tracepoint_field_number(event->number, sample->raw);
    enum arch arch = sample->user_registers.abi
                         ? arch_of_registers(log->arch, sample->user_registers.abi)
                         : log->arch;
    const struct syscall *syscall = NULL;
    TRY(syscall_find(&log->names, arch, number, &syscall));
    if (event->role == SYSCALL_ENTRY) {
        call->has_entry = true;
        call->entry_time = sample->time;
        for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
            call->arguments[i] = tracepoint_field_element(
                event->values, sample->raw, i, (size_t)event->values->size / SYSCALL_ARGUMENTS);
    } else {
        /* sigreturn leaves with no number, and exec may leave as another architecture. */
        if (call->has_entry && number >= 0 && arch == call->arch && syscall != call->syscall)
            call_clear(call);
        call->has_exit = true;
        call->exit_time = sample->time;
        call->result = (int64_t)tracepoint_field_number(event->values, sample->raw);
    }
    if (!call->syscall) {
        call->syscall = syscall;
        call->arch = arch;
    }
    return NULL;
}

static struct error *count_errno(struct syscall_totals *totals, int number)
{
    totals->errors++;
    VEC_EACH (known, &totals->by_errno) {
        if (known->number == number) {
            known->count++;
            return NULL;
        }
    }
    TRY_ALLOC(VEC_PUSH(&totals->by_errno, (struct errno_count){number, 1}));
    return NULL;
}

static struct error *count_call(totals_vec *all, const struct syscall_call *call)
{
    size_t index = 0;
    while (index < all->count && all->items[index].syscall != call->syscall)
        index++;
    if (index == all->count)
        TRY_ALLOC(VEC_PUSH(all, (struct syscall_totals){call->syscall}));
    struct syscall_totals *totals = &all->items[index];
    bool is_whole = call->has_entry && call->has_exit;
    series_add(&totals->duration, is_whole ? (double)(call->exit_time - call->entry_time) : 0);
    return syscall_failed(call) ? count_errno(totals, (int)-call->result) : NULL;
}

struct error *syscall_log_count(struct syscall_log *log, struct syscall_thread *thread)
{
    const struct syscall_call *call = &thread->call;
    if (!log->keeps_totals)
        return NULL;
    thread->events += call->has_entry + call->has_exit;
    log->events += call->has_entry + call->has_exit;
    TRY(count_call(&thread->totals, call));
    return count_call(&log->totals, call);
}

void syscall_log_forget(struct syscall_log *log, int32_t tid)
{
    struct syscall_thread *thread = table_get_pointer(&log->running, (uint32_t)tid);
    if (!thread)
        return;
    table_remove(&log->running, (uint32_t)tid);
    if (!log->keeps_totals)
        thread_free(thread);
}

void syscall_log_drop_entries(struct syscall_log *log)
{
    TABLE_EACH (slot, &log->running)
        call_clear(&((struct syscall_thread *)table_slot_pointer(slot))->call);
}

static int compare_threads(const void *first, const void *second)
{
    const struct syscall_thread *const *a = first, *const *b = second;
    return COMPARE((*a)->events, (*b)->events) ?: COMPARE((*a)->tid, (*b)->tid);
}

static int compare_totals(const void *first, const void *second)
{
    const struct syscall_totals *a = first, *b = second;
    return COMPARE(series_sum(&b->duration), series_sum(&a->duration))
               ?: strcmp(a->syscall->name, b->syscall->name);
}

void syscall_log_sort(struct syscall_log *log)
{
    VEC_SORT(&log->counted, compare_threads);
    VEC_SORT(&log->totals, compare_totals);
    VEC_EACH (thread, &log->counted)
        VEC_SORT(&(*thread)->totals, compare_totals);
}

void syscall_log_cleanup(struct syscall_log *log)
{
    VEC_EACH (thread, &log->counted)
        thread_free(*thread);
    if (!log->keeps_totals)
        TABLE_EACH (slot, &log->running)
            thread_free(table_slot_pointer(slot));
    totals_cleanup(&log->totals);
    vec_cleanup(&log->counted);
    table_cleanup(&log->running);
    syscall_table_cleanup(&log->names);
    vec_cleanup(&log->roles);
}
