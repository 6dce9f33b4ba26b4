#include "events/pmu.h"

#include "base/output.h"
#include "events/system_files.h"
#include "events/target.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>

enum { CONFIG_BITS = 64 };

static struct error *add_pmu(const char *devices, const char *name, struct arena *arena,
                             pmu_vec *pmus)
{
    struct pmu pmu = {.name = name, .directory = arena_printf(arena, "%s/%s", devices, name)};
    TRY_ALLOC(pmu.directory);
    char line[SYSFS_LINE_SIZE];
    uint64_t type = 0;
    if (!system_file_line(line, sizeof line, "%s/type", pmu.directory) ||
        !number_parse(line, &type))
        return NULL;
    pmu.type = (uint32_t)type;
    bool serves_some_cores = system_file_line(line, sizeof line, "%s/cpus", pmu.directory);
    pmu.is_core = serves_some_cores || strcmp(name, "cpu") == 0;
    if (serves_some_cores || system_file_line(line, sizeof line, "%s/cpumask", pmu.directory))
        TRY_ALLOC(pmu.cpus = arena_string(arena, line));
    TRY_ALLOC(VEC_PUSH(pmus, pmu));
    return NULL;
}

struct error *pmus_list(const struct event_sources *sources, struct arena *arena, pmu_vec *pmus)
{
    const char *sysfs = sources && sources->sysfs ? sources->sysfs : "/sys";
    const char *devices = arena_printf(arena, "%s/bus/event_source/devices", sysfs);
    TRY_ALLOC(devices);
    if (access(devices, R_OK) != 0)
        return NULL;
    AUTO(vec) string_vec names = {0};
    TRY(directory_list(devices, arena, &names));
    VEC_EACH (name, &names)
        TRY(add_pmu(devices, *name, arena, pmus));
    return NULL;
}

static bool name_matches(const char *name, const char *pattern)
{
    if (fnmatch(pattern, name, 0) == 0)
        return true;
    size_t length = strlen(pattern);
    if (!length || isdigit((unsigned char)pattern[length - 1]) ||
        strncmp(name, pattern, length) != 0)
        return false;
    uint64_t instance = 0;
    return number_parse(name + length + (name[length] == '_'), &instance);
}

bool pmu_matches(const struct pmu *pmu, const char *pattern)
{
    static const char prefix[] = "uncore_";
    return name_matches(pmu->name, pattern) || (strncmp(pmu->name, prefix, strlen(prefix)) == 0 &&
                                                name_matches(pmu->name + strlen(prefix), pattern));
}

bool pmu_read_event(const struct pmu *pmu, const char *name, const char *suffix,
                    char text[SYSFS_LINE_SIZE])
{
    return *name && *name != '.' && !strchr(name, '/') &&
           system_file_line(text, SYSFS_LINE_SIZE, "%s/events/%s%s", pmu->directory, name, suffix);
}

static bool read_format(const struct pmu *pmu, const char *name, char text[SYSFS_LINE_SIZE])
{
    return *name && *name != '.' && !strchr(name, '/') &&
           system_file_line(text, SYSFS_LINE_SIZE, "%s/format/%s", pmu->directory, name);
}

bool pmu_has_field(const struct pmu *pmu, const char *name)
{
    char format[SYSFS_LINE_SIZE];
    return read_format(pmu, name, format);
}

__u64 *attr_config_field(struct perf_event_attr *attr, const char *name)
{
    if (strcmp(name, "config") == 0)
        return &attr->config;
    if (strcmp(name, "config1") == 0)
        return &attr->config1;
    return strcmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

struct error *pmu_set_field(const struct pmu *pmu, const char *name, uint64_t value,
                            struct perf_event_attr *attr)
{
    char format[SYSFS_LINE_SIZE]; /* such as "config:0-7,32-35" */
    if (!read_format(pmu, name, format))
        return pmu_unknown_term(pmu, name);
    char *bit_list = format;
    __u64 *field = attr_config_field(attr, strsep(&bit_list, ":"));
    if (!field || !bit_list)
        return error_new(ERROR_UNSUPPORTED, "%s keeps %s in %s, which locus cannot set", pmu->name,
                         name, format);
    AUTO(vec) u32_vec bits = {0};
    struct error *error = cpu_list_parse(bit_list, &bits);
    if (error || !bits.count || VEC_LAST(&bits) >= CONFIG_BITS) {
        error_free(error);
        return error_new(ERROR_FORMAT, "%s/format/%s is not a list of bits", pmu->directory, name);
    }
    if (bits.count < CONFIG_BITS && value >> bits.count)
        return error_new(ERROR_USAGE, "%s=%#" PRIx64 " is too large; the most is %#" PRIx64, name,
                         value, (UINT64_C(1) << bits.count) - 1);
    for (size_t i = 0; i < bits.count; i++)
        *field = (*field & ~(UINT64_C(1) << bits.items[i])) | (value >> i & 1) << bits.items[i];
    return NULL;
}

struct error *pmu_unknown_term(const struct pmu *pmu, const char *name)
{
    AUTO(arena) struct arena arena = {0};
    AUTO(vec) string_vec fields = {0};
    const char *directory = arena_printf(&arena, "%s/format", pmu->directory);
    TRY_ALLOC(directory);
    error_free(directory_list(directory, &arena, &fields));
    AUTO(output) struct output known = {0};
    VEC_EACH (field, &fields)
        output_printf(&known, "%s, ", *field);
    output_string(&known, "config, config1, config2");
    TRY_ALLOC(output_text(&known));
    return error_new(
        ERROR_USAGE,
        "%s has no event or term '%s'.\nIts terms are %s; `locus list` shows its events", pmu->name,
        name, output_text(&known));
}
