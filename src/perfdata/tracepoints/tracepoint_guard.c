#include "perfdata/tracepoints/tracepoint_guard.h"

#include <ctype.h>
#include <event-parse.h>
#include <stdio.h>

enum { BRACKETS_MAX = 128, WIDTH_DIGITS_MAX = 4 };

/* The parser recurses for each bracket and operator, and a comma ends those of its own bracket. */
static bool nests_too_deeply(const char *at, const char *end)
{
    size_t at_opening[BRACKETS_MAX + 1] = {0};
    size_t brackets = 0;
    size_t depth = 0;
    for (char quote = 0; at < end && brackets < BRACKETS_MAX && depth < LIMIT_FORMAT_NESTING;
         at++) {
        if (quote && *at == '\\' && at + 1 < end)
            at++;
        else if (quote || *at == '"' || *at == '\'')
            quote = (char)(quote ? quote * (*at != quote) : *at);
        else if (*at == '(' || *at == '{' || *at == '[')
            at_opening[++brackets] = ++depth;
        else if (brackets && (*at == ')' || *at == '}' || *at == ']'))
            depth = at_opening[brackets--];
        else if (*at == ',')
            depth = at_opening[brackets];
        else if (*at != '_' && ispunct((unsigned char)*at))
            depth++;
    }
    return at < end;
}

static bool has_huge_width(const char *at, const char *end)
{
    size_t digits = 0;
    for (bool converting = false; at < end && digits <= WIDTH_DIGITS_MAX; at++) {
        digits = converting && isdigit((unsigned char)*at) ? digits + 1 : 0;
        converting = *at == '%' || (converting && *at && (digits || strchr("#-+ .*hlLzZ", *at)));
    }
    return at < end;
}

size_t guard_format_text(struct bytes text)
{
    static const char key[] = "print fmt";
    if (!text.size)
        return 0;
    const char *start = (const char *)text.data;
    const char *end = start + text.size;
    const char *print = memmem(start, text.size, key, strlen(key));
    if (print && (nests_too_deeply(print, end) || has_huge_width(print, end)))
        return (size_t)(print - start);
    return text.size;
}

/* Turns `length` into `length & LIMIT_PRINTED_LENGTH`. The library frees the new nodes. */
static struct error *bound(struct tep_print_arg *length)
{
    if (!length)
        return NULL;
    char digits[16];
    snprintf(digits, sizeof digits, "%d", LIMIT_PRINTED_LENGTH);
    AUTO(heap) struct tep_print_arg *left = malloc(sizeof *left);
    AUTO(heap) struct tep_print_arg *right = malloc(sizeof *right);
    AUTO(heap) char *mask = strdup(digits);
    AUTO(heap) char *sign = strdup("&");
    TRY_ALLOC(left && right && mask && sign);
    *left = *length;
    left->next = NULL;
    *right = (struct tep_print_arg){.type = TEP_PRINT_ATOM, .atom = {TAKE(mask)}};
    length->type = TEP_PRINT_OP;
    length->op =
        (struct tep_print_arg_op){.op = TAKE(sign), .left = TAKE(left), .right = TAKE(right)};
    return NULL;
}

/* Arrays are printed only as an argument, or as a branch of a conditional that is one. */
static struct error *bound_arrays(struct tep_print_arg *argument)
{
    for (; argument && argument->type == TEP_PRINT_OP; argument = argument->op.right)
        TRY(bound_arrays(argument->op.left));
    if (!argument)
        return NULL;
    if (argument->type == TEP_PRINT_HEX || argument->type == TEP_PRINT_HEX_STR)
        return bound(argument->hex.size);
    return argument->type == TEP_PRINT_INT_ARRAY ? bound(argument->int_array.count) : NULL;
}

/* Each * of a conversion takes its width from an argument. */
static struct error *bound_widths(const char *format, struct tep_print_arg *argument)
{
    for (const char *at = format; argument && (at = strchr(at, '%'));) {
        for (at++; argument && *at && strchr("#-+ .*hlLzZ0123456789", *at); at++) {
            if (*at != '*')
                continue;
            TRY(bound(argument));
            argument = argument->next;
        }
        if (*at == '%')
            at++;
        else if (argument)
            argument = argument->next;
    }
    return NULL;
}

static bool fields_fit_a_record(const struct tep_format_field *field)
{
    for (; field; field = field->next)
        if (field->offset < 0 || field->offset > RECORD_SIZE_MAX || field->size < 0 ||
            field->size > RECORD_SIZE_MAX)
            return false;
    return true;
}

struct error *guard_parsed_format(struct tep_event *event, bool *usable)
{
    *usable = fields_fit_a_record(event->format.common_fields) &&
              fields_fit_a_record(event->format.fields);
    if (!event->print_fmt.format || (event->flags & TEP_EVENT_FL_FAILED))
        return NULL;
    for (struct tep_print_arg *argument = event->print_fmt.args; argument;
         argument = argument->next)
        TRY(bound_arrays(argument));
    return bound_widths(event->print_fmt.format, event->print_fmt.args);
}
