#include "probe/probe_description.h"

#include "debuginfo/die.h"
#include "debuginfo/probes/probe_host.h"

#include <inttypes.h>

/* Takes `path`, which is NULL for the kernel. A file that has gone leaves `is_open` false. */
static void switch_target(struct probe_describer *describer, char *path)
{
    bool is_same = path && describer->path ? !strcmp(path, describer->path)
                                           : !path && describer->target.is_kernel;
    if (is_same) {
        free(path);
        return;
    }
    probe_describer_cleanup(describer);
    describer->options.path = describer->path = path;
    struct error *error = probe_target_open(&describer->target, &describer->options);
    describer->is_open = !error;
    error_free(error);
}

/* "FUNC:LINE", in the innermost function that holds the line. Writes nothing if none does. */
static struct error *write_line(struct probe_target *target, uint64_t address, const char *suffix,
                                struct output *out)
{
    AUTO(vec) die_vec scopes = {0};
    const char *file = NULL;
    uint32_t line = 0;
    TRY(line_of_site(&target->finder, address, &file, &line));
    TRY(debuginfo_scopes_at(target->finder.info, address, &scopes));
    uint64_t entry = 0;
    if (scopes.count && die_entry_address(scopes.items, &entry) && entry == address) {
        scopes.count = 1;
        file = die_file(scopes.items, DW_AT_decl_file);
    }
    for (size_t i = scopes.count; file && i-- > 0;) {
        uint64_t first = 0;
        const char *name = die_name(&scopes.items[i]);
        if (!name || !die_unsigned(&scopes.items[i], DW_AT_decl_line, &first) ||
            (entry != address && first > line))
            continue;
        output_string(out, name);
        if (entry != address && line > first)
            output_printf(out, ":%" PRIu64, line - first);
        output_printf(out, "%s@%s", suffix, basename(file));
        break;
    }
    return NULL;
}

static struct error *write_address(struct probe_target *target, uint64_t address,
                                   const char *suffix, struct output *out)
{
    size_t before = out->size;
    if (target->finder.info)
        TRY(write_line(target, address, suffix, out));
    if (out->size > before)
        return NULL;
    const char *place = probe_target_place_name(target, address);
    TRY_ALLOC(place);
    const char *plus = strrchr(place, '+');
    size_t length = plus && !strcmp(plus, "+0") ? (size_t)(plus - place) : strlen(place);
    output_printf(out, "%.*s%s", (int)length, place, suffix);
    return NULL;
}

static struct error *write_place(struct probe_describer *describer,
                                 const struct defined_probe *probe, struct output *out)
{
    struct probe_target *target = &describer->target;
    const char *suffix = probe->is_return ? "%return" : "";
    const char *colon = probe->is_kernel ? NULL : strrchr(probe->place, ':');
    uint64_t address = 0;
    if (colon) {
        char *path = strndup(probe->place, (size_t)(colon - probe->place));
        TRY_ALLOC(path);
        switch_target(describer, path);
        uint64_t offset = strtoull(colon + 1, NULL, 0);
        if (describer->is_open && probe_target_address_of(target, offset, &address))
            TRY(write_address(target, address, suffix, out));
        else
            output_printf(out, "0x%" PRIx64 "%s", offset, suffix);
        output_printf(out, " in %s", describer->path);
        return NULL;
    }
    if (!strncmp(probe->place, "_text+", strlen("_text+"))) {
        switch_target(describer, NULL);
        const struct probe_symbol *text = probe_target_symbol_named(target, "_text");
        address = strtoull(probe->place + strlen("_text+"), NULL, 0);
        if (text && text->address)
            return write_address(target, text->address + address, suffix, out);
    }
    output_printf(out, "%s%s", probe->place, suffix);
    return NULL;
}

struct error *probe_describe(struct probe_describer *describer, const struct defined_probe *probe,
                             struct output *out)
{
    output_string(out, "on ");
    TRY(write_place(describer, probe, out));
    const char *at = probe->arguments + strspn(probe->arguments, " ");
    if (*at)
        output_string(out, " with");
    for (; *at; at += strspn(at, " ")) {
        output_printf(out, " %.*s", (int)strcspn(at, "= "), at);
        at += strcspn(at, " ");
    }
    return NULL;
}

void probe_describer_cleanup(struct probe_describer *describer)
{
    probe_target_cleanup(&describer->target);
    free(describer->path);
}
