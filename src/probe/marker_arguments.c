#include "probe/marker_arguments.h"

#include "arch/registers.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

enum { OPERAND_SIZE = 256, FETCH_SIZE = 64 };

/* "SIZE@TEXT", where a negative size means signed. */
struct operand {
    long size;
    char text[OPERAND_SIZE];
};

/* Arm's operands hold blanks, inside brackets. */
static bool nth_operand(const char *at, unsigned index, struct operand *out)
{
    for (;; index--) {
        at += strspn(at, " ");
        size_t length = strcspn(at, " [");
        if (at[length] == '[')
            length += strcspn(at + length, "]");
        length += strcspn(at + length, " ");
        if (!length)
            return false;
        if (!index) {
            const char *mark = memchr(at, '@', length);
            const char *text = mark ? mark + 1 : at;
            out->size = mark ? strtol(at, NULL, 10) : (long)sizeof(uint64_t);
            snprintf(out->text, sizeof out->text, "%.*s", (int)(at + length - text), text);
            return true;
        }
        at += length;
    }
}

/* The whole register of which `name` is the low part: "ax" for "eax" and "al", "x1" for "w1". */
static const char *whole_register(enum arch arch, const char *name, size_t length)
{
    char whole[8] = "";
    if (length < 2 || length >= sizeof whole)
        return NULL;
    if (arch == ARCH_AARCH64)
        snprintf(whole, sizeof whole, "%c%.*s", *name == 'w' ? 'x' : *name, (int)length - 1,
                 name + 1);
    else if (*name == 'r' && isdigit((unsigned char)name[1]))
        snprintf(whole, sizeof whole, "r%.*s", (int)strspn(name + 1, "0123456789") & 3, name + 1);
    else if (length == 2 && name[1] == 'l')
        snprintf(whole, sizeof whole, "%cx", *name);
    else
        snprintf(whole, sizeof whole, "%.2s", name + (length == 3 && strchr("er", *name)));
    const struct register_file *file = register_file_of(arch);
    for (unsigned i = 0; i < file->count; i++)
        if (file->registers[i].probe_name && !strcmp(file->registers[i].probe_name, whole))
            return file->registers[i].probe_name;
    return NULL;
}

/* "NAME(%rip)", "NAME+8(%rip)" or "8+NAME(%rip)". */
static bool translate_static(struct probe_target *target, uint64_t site, char *text, char *fetch)
{
    char *name = text;
    int64_t addend = strtoll(text, &name, 0);
    name += *name == '+';
    char *end = name + strcspn(name, "+-(");
    uint64_t address = (uint64_t)addend + (uint64_t)strtoll(end, NULL, 0), offset = 0;
    *end = '\0';
    struct symbol symbol = {0};
    error_free(elf_object_symbol_named(target->finder.object, name, &symbol));
    if (!symbol.source || !probe_target_offset_of(target, site, &offset))
        return false;
    snprintf(fetch, FETCH_SIZE, "@+%" PRId64, (int64_t)(symbol.start + address - site + offset));
    return true;
}

/* x86: "%edi", "$5", "-8(%rbp)". Arm: "x0", "5", "[sp, 16]". */
static bool translate(struct probe_target *target, uint64_t site, char *text, char *fetch)
{
    if (strstr(text, "(%rip)"))
        return translate_static(target, site, text, fetch);
    char *at = text + (*text == '$'), *end = NULL;
    int64_t number = strtoll(at, &end, 0);
    if (end > at && !*end && (*text == '$' || target->arch == ARCH_AARCH64))
        return snprintf(fetch, FETCH_SIZE, "\\%" PRId64, number) > 0;
    bool in_memory = *end == '(' || *end == '[';
    at = end + in_memory;
    at += *at == '%';
    size_t length = strcspn(at, ",)]");
    const char *name = whole_register(target->arch, at, length);
    at += length;
    if (*at == ',' && target->arch == ARCH_AARCH64)
        number = strtoll(at + strspn(at, ", #"), &at, 0);
    if (!name || (*at && (!strchr(")]", *at) || at[1])))
        return false;
    if (in_memory)
        return snprintf(fetch, FETCH_SIZE, "%+" PRId64 "(%%%s)", number, name) > 0;
    return snprintf(fetch, FETCH_SIZE, "%%%s", name) > 0;
}

static bool fetch_of(struct probe_target *target, const struct probe_point *point, unsigned index,
                     char *fetch)
{
    struct operand operand;
    return nth_operand(point->marker->arguments, index, &operand) &&
           translate(target, point->address, operand.text, fetch);
}

static unsigned long size_of(const struct operand *operand)
{
    return operand->size < 0 ? -(unsigned long)operand->size : (unsigned long)operand->size;
}

unsigned marker_argument_number(const char *expression)
{
    char *end = NULL;
    if (strncmp(expression, "arg", strlen("arg")) != 0)
        return 0;
    unsigned long number = strtoul(expression + strlen("arg"), &end, 10);
    return *end || number > PROBE_ARGUMENTS_MAX ? 0 : (unsigned)number;
}

struct error *marker_argument_write(struct probe_target *target, const struct probe_point *point,
                                    unsigned number, const char *type, struct output *text)
{
    struct operand operand;
    char fetch[FETCH_SIZE];
    if (!nth_operand(point->marker->arguments, number - 1, &operand))
        return error_new(ERROR_USAGE, "%s has no arg%u", point->name, number);
    if (!fetch_of(target, point, number - 1, fetch))
        return error_new(ERROR_UNSUPPORTED, "a probe cannot read arg%u of %s, which is %s", number,
                         point->name, operand.text);
    /* The kernel reads a string only from memory, so the pointer must be followed. */
    output_printf(text, type && strstr(type, "string") ? "+0(%s):" : "%s:", fetch);
    if (type && type[1])
        output_string(text, type);
    else
        output_printf(text, "%c%lu",
                      type               ? *type
                      : operand.size < 0 ? 's'
                                         : 'u',
                      size_of(&operand) * CHAR_BIT);
    return NULL;
}

struct error *marker_arguments_write(struct probe_target *target, const struct probe_point *points,
                                     size_t count, struct output *texts, struct output *names)
{
    struct operand first;
    for (unsigned index = 0;
         index < PROBE_ARGUMENTS_MAX && nth_operand(points->marker->arguments, index, &first);
         index++) {
        char fetch[FETCH_SIZE];
        unsigned long size = size_of(&first);
        bool is_readable = size <= sizeof(uint64_t) && __builtin_popcountl(size) == 1;
        for (size_t i = 0; i < count; i++)
            is_readable &= fetch_of(target, &points[i], index, fetch);
        if (!is_readable) {
            note(target->notes, NOTE_WARNING,
                 "arg%u of %s is left out: a probe cannot read an operand such as %s.", index + 1,
                 points->name, first.text);
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            output_printf(&texts[i], " arg%u=", index + 1);
            TRY(marker_argument_write(target, &points[i], index + 1, NULL, &texts[i]));
        }
        output_printf(names, " arg%u", index + 1);
    }
    return NULL;
}
