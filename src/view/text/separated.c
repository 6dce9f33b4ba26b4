#include "view/text/separated.h"

void separated_name(struct output *out, const char *name, const char *separator)
{
    AUTO(output) struct output printable = {0};
    char first = name[strspn(name, " ")];
    if (first && strchr("=+-@\"", first))
        output_char(&printable, '\'');
    output_printable(&printable, name);
    const char *text = output_text(&printable);
    if (!text) {
        out->failure = printable.failure;
        return;
    }
    for (const char *found = NULL; *separator && (found = strstr(text, separator));
         text = found + strlen(separator)) {
        output_bytes(out, text, (size_t)(found - text));
        output_char(out, strchr(separator, '.') ? '_' : '.');
    }
    output_string(out, text);
}
