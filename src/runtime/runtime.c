#include "runtime/runtime.h"

#include <stdarg.h>
#include <stdio.h>

struct error *runtime_image_symbol(const struct runtime_image *image, const char *name,
                                   uint64_t *address)
{
    struct symbol symbol;
    TRY(elf_object_symbol_named(image->elf, name, &symbol));
    *address = symbol.source ? symbol.start + image->bias : 0;
    return NULL;
}

struct error *runtime_refuse(struct runtime_process *process, const struct runtime *runtime,
                             enum reason reason, const char *format, ...)
{
    char detail[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    return runtime_names_notify(
        process->names, process->serial,
        &(struct runtime_notice){process->pid, reason, runtime->name, detail});
}
