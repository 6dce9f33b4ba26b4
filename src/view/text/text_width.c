#include "view/text/text_width.h"

#include <string.h>
#include <wchar.h>

static const uint64_t HIGH_BITS = 0x8080808080808080;

static size_t ascii_prefix(const char *text, size_t size)
{
    size_t at = 0;
    for (uint64_t word = 0; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        if (word & HIGH_BITS)
            break;
    }
    while (at < size && !(text[at] & 0x80))
        at++;
    return at;
}

size_t text_fit(const char *text, size_t size, size_t *columns)
{
    size_t at = ascii_prefix(text, MIN(size, *columns));
    size_t used = at;
    while (at < size) {
        wchar_t character = 0;
        size_t length = mbrtowc(&character, text + at, size - at, &(mbstate_t){0});
        bool valid = length && length <= size - at;
        int width = valid ? wcwidth(character) : 1;
        width = width < 0 ? 1 : width;
        if (used + (size_t)width > *columns)
            break;
        used += (size_t)width;
        at += valid ? length : 1;
    }
    *columns = used;
    return at;
}
