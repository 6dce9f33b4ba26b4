#include "api/common.h"

#include <errno.h>

enum { OPTIONS_SIZE_MAX = 4096, KNOWN_FLAGS = LOCUS_NO_DEMANGLE | LOCUS_STRICT | LOCUS_ANY_OWNER };

const char *locus_version(void)
{
    return LOCUS_VERSION;
}

const char *locus_error_message(const struct locus_error *error)
{
    return ((const struct error *)error)->message;
}

int locus_error_code(const struct locus_error *error)
{
    static const int codes[] = {
        [ERROR_NO_MEMORY] = ENOMEM, [ERROR_SYSTEM] = EIO,          [ERROR_FORMAT] = EBADMSG,
        [ERROR_USAGE] = EINVAL,     [ERROR_UNSUPPORTED] = ENOTSUP, [ERROR_PERMISSION] = EACCES,
        [ERROR_NOT_FOUND] = ENOENT, [ERROR_LIMIT] = EFBIG,
    };
    const struct error *inner = (const struct error *)error;
    return inner->errno_value ? inner->errno_value : codes[inner->kind];
}

void locus_error_free(struct locus_error *error)
{
    error_free((struct error *)error);
}

struct error *copy_sized_options(void *ours, size_t our_size, const void *theirs)
{
    if (!theirs)
        return NULL;
    size_t size = *(const size_t *)theirs;
    if (size < sizeof size || size > OPTIONS_SIZE_MAX)
        return error_new(ERROR_USAGE, "the options' size is %zu; set it to their sizeof", size);
    for (size_t i = our_size; i < size; i++)
        if (((const uint8_t *)theirs)[i])
            return error_new(ERROR_UNSUPPORTED, "an option is newer than liblocus " LOCUS_VERSION);
    memcpy(ours, theirs, MIN(size, our_size));
    return NULL;
}

static void relay_message(void *context, enum note_level level, const char *text)
{
    const struct warning_relay *relay = context;
    if (level == NOTE_WARNING && relay->warn)
        relay->warn(relay->context, text);
}

void warning_relay_init(struct warning_relay *relay, locus_warning_handler *warn, void *context)
{
    *relay = (struct warning_relay){{.message = relay_message, .context = relay}, warn, context};
}

struct error *settings_init(struct settings *settings, const struct locus_options *options)
{
    struct locus_options given = {0};
    TRY(copy_sized_options(&given, sizeof given, options));
    if (given.flags & ~(uint64_t)KNOWN_FLAGS)
        return error_new(ERROR_UNSUPPORTED, "a flag is newer than liblocus " LOCUS_VERSION);
    const char **strings[] = {&given.symfs, &given.kallsyms, &given.vmlinux,
                              &given.debuginfod_urls};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        if (*strings[i])
            TRY_ALLOC(*strings[i] = arena_string(&settings->strings, *strings[i]));
    warning_relay_init(&settings->relay, given.warn, given.warn_context);
    settings->flags = given.flags;
    settings->naming = (struct naming_options){.symfs = given.symfs,
                                               .kallsyms = given.kallsyms,
                                               .vmlinux = given.vmlinux,
                                               .debuginfod_urls = given.debuginfod_urls,
                                               .no_demangle = given.flags & LOCUS_NO_DEMANGLE,
                                               .notes = &settings->relay.notes};
    return NULL;
}

void settings_cleanup(struct settings *settings)
{
    arena_cleanup(&settings->strings);
}

struct error *resolve_for_caller(struct resolver *resolver, const struct moment *moment,
                                 enum privilege privilege, enum locus_address_kind kind,
                                 uint64_t address, const struct locus_location **out)
{
    static const enum address_kind kinds[] = {[LOCUS_ADDRESS_CODE] = ADDRESS_CODE,
                                              [LOCUS_ADDRESS_RETURN] = ADDRESS_RETURN,
                                              [LOCUS_ADDRESS_DATA] = ADDRESS_DATA};
    if ((unsigned)kind >= COUNT_OF(kinds))
        return error_new(ERROR_USAGE, "%d is not a kind of address", kind);
    const struct location *location = NULL;
    TRY(resolve(resolver, moment, privilege, kinds[kind], address, &location));
    *out = public_location(location);
    return NULL;
}
