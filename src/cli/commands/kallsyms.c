/* locus kallsyms: looks up symbols of the running kernel. */
#include "object/kallsyms.h"

#include "base/file.h"
#include "cli/command.h"

#include <inttypes.h>
#include <stdio.h>

#define KALLSYMS "/proc/kallsyms"

enum { KALLSYMS_LIMIT = 1 << 30 };

static const struct option_spec kallsyms_specs[] = {
    {'v', "verbose", OPTION_COUNT, 0, NULL, "say more"},
    {0},
};

/* A line is "ADDRESS TYPE NAME", and for a module's symbol a tab and "[MODULE]". */
static const char *find_line(const char *text, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = text; length && (at = strstr(at + 1, name));)
        if (at - text > 3 && at[-1] == ' ' && at[-3] == ' ' && strchr("\t\n", at[length]))
            return (const char *)memrchr(text, '\n', (size_t)(at - text)) ?: text;
    return NULL;
}

static struct error *put_symbol(struct kallsyms *list, const char *line, struct output *out)
{
    char *rest = NULL;
    uint64_t address = strtoull(line, &rest, 16);
    char module[64] = "";
    sscanf(rest + strcspn(rest, "\t\n"), "%*1[\t][%63[^]]", module);
    struct symbol symbol = {0};
    TRY(kallsyms_find(list, *module ? module : NULL, address, false, &symbol));
    uint64_t end = address + symbol.size;
    output_printf(out, ": [%s] [%s] %#" PRIx64 "-%#" PRIx64 " (%#" PRIx64 "-%#" PRIx64 ")\n",
                  *module ? module : "kernel", *module ? module : "kernel.kallsyms", address, end,
                  address, end);
    return NULL;
}

static struct error *run(struct invocation *invocation)
{
    if (!invocation->argc)
        return error_new(ERROR_USAGE, "name the symbols to look up");
    int fd = -1;
    AUTO(kallsyms) struct kallsyms *list = NULL;
    TRY(file_open_regular(KALLSYMS, &fd));
    TRY(kallsyms_open(fd, KALLSYMS, true, &list));
    if (kallsyms_is_hidden(list))
        return error_new(ERROR_PERMISSION, "the kernel hides its addresses from this user.\n"
                                           "Run as root, with kernel.kptr_restrict below 2");
    AUTO(vec) byte_vec text = {0};
    TRY(file_read(KALLSYMS, KALLSYMS_LIMIT, &text));
    AUTO(output) struct output out = output_to(STDOUT_FILENO, "standard output");
    for (int i = 0; i < invocation->argc; i++) {
        const char *line = find_line((const char *)text.items, invocation->argv[i]);
        output_printable(&out, invocation->argv[i]);
        if (line)
            TRY(put_symbol(list, line, &out));
        else
            output_string(&out, ": not found\n");
    }
    return output_flush(&out);
}

static const struct command kallsyms_command = {
    .name = "kallsyms",
    .summary = "Look up symbols of the running kernel",
    .usage = "SYMBOL...",
    .description = "Prints the module and the range of addresses of each symbol.",
    .examples = "locus kallsyms schedule",
    .groups = (const struct option_group[]){{"Options", kallsyms_specs}, {0}},
    .options_size = sizeof(int),
    .run = run,
};
REGISTER_COMMAND(kallsyms_command);
