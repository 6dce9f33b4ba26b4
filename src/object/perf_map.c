/* /tmp/perf-PID.map: a line of "START SIZE NAME" for each piece of code, the numbers in hex. */
#include "object/hex.h"
#include "object/jit.h"

static const char byte_order_mark[] = "\xef\xbb\xbf";

/* `end` is the line's NUL. */
static bool parse_line(char *at, char *end, struct jit_entry *entry)
{
    while (end > at && end[-1] == '\r')
        *--end = 0;
    if (*at == byte_order_mark[0] && !strncmp(at, byte_order_mark, strlen(byte_order_mark)))
        at += strlen(byte_order_mark);
    at = scan_hex_field(skip_blanks(at), &entry->start);
    at = at ? scan_hex_field(at, &entry->size) : NULL;
    if (!at || at == end || !entry->size || entry->size > UINT64_MAX - entry->start)
        return false;
    /* Names are C strings, and cutting one at a NUL could make it another's. */
    for (char *nul = at + strlen(at); nul < end; nul += strlen(nul))
        *nul = '?';
    entry->name = at;
    return true;
}

struct error *perf_map_parse(struct bytes text, struct arena *arena, jit_entry_vec *entries)
{
    char *at = arena_text(arena, (const char *)text.data, text.size);
    TRY_ALLOC(at);
    /* A carriage return may be part of a name, unless nothing else ends the lines. */
    int separator = memchr(at, '\n', text.size) ? '\n' : '\r';
    for (char *end = at + text.size; at < end;) {
        char *line_end = memchr(at, separator, (size_t)(end - at));
        line_end = line_end ? line_end : end;
        *line_end = 0;
        struct jit_entry entry = {0};
        if (parse_line(at, line_end, &entry))
            TRY_ALLOC(VEC_PUSH(entries, entry));
        at = line_end + 1;
    }
    return NULL;
}
