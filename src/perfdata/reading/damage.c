/* What is said of a recording that is not whole, or that holds what we do not read. */
#include "perfdata/format.h"
#include "perfdata/reading/reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void damage_to_records(struct recording *recording, const char *format, ...)
{
    if (recording->records_lost)
        return;
    recording->records_lost = true;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(recording->damage, sizeof recording->damage, format, arguments);
    va_end(arguments);
}

void damage_at(struct recording *recording, const char *what, uint64_t offset)
{
    damage_to_records(recording, "is damaged: %s at offset %" PRIu64, what, offset);
}

void damage_by_cut(struct recording *recording, uint64_t offset)
{
    damage_to_records(recording, "is cut short: it ends inside a record at offset %" PRIu64,
                      offset);
}

void damage_to_header(struct recording *recording, const char *format, ...)
{
    if (*recording->damage)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(recording->damage, sizeof recording->damage, format, arguments);
    va_end(arguments);
}

struct error *damage_from_error(struct recording *recording, struct error *error)
{
    if (!error || error->kind == ERROR_NO_MEMORY)
        return error;
    if (error->kind != ERROR_FORMAT)
        return error_wrap(error, "%s", recording->name);
    recording->is_garbled = true;
    damage_to_header(recording, "is not whole: %s", error->message);
    error_free(error);
    return NULL;
}

static void note_skipped(const struct recording *recording)
{
    char parts[3][96] = {{0}};
    if (recording->unknown_records)
        snprintf(parts[0], sizeof parts[0], ", %" PRIu64 " records of unknown types (such as %u)",
                 recording->unknown_records, recording->unknown_type);
    unsigned features = 0;
    VEC_EACH (feature, &recording->catalog.header.features)
        features += !feature_name(feature->id) && !feature->contents.size;
    if (features)
        snprintf(parts[1], sizeof parts[1], ", %u unknown feature section%s", features,
                 features == 1 ? "" : "s");
    if (recording->aux_bytes)
        snprintf(parts[2], sizeof parts[2], ", %" PRIu64 " bytes of hardware trace (AUX data)",
                 recording->aux_bytes);
    char list[sizeof parts];
    if (snprintf(list, sizeof list, "%s%s%s", parts[0], parts[1], parts[2]) > 0)
        note(recording->notes, NOTE_INFO, "%s: skipped%s.", recording->name, list + 1);
}

void damage_report_late(const struct recording *recording, uint64_t offset)
{
    if (!atomic_exchange((atomic_bool *)&recording->damage_reported, true))
        note(recording->notes, NOTE_WARNING,
             "%s is damaged: a checksum is wrong at offset %" PRIu64 ".\nLeaving out the samples "
             "there, and at any other damage. `locus repair` writes a copy without them.",
             recording->name, offset);
}

struct error *damage_report(struct recording *recording)
{
    const char *name = recording->name;
    char damage[2 * DAMAGE_TEXT_SIZE];
    if (recording->pass.skipped)
        snprintf(damage, sizeof damage, "%s, and %" PRIu64 " bytes of its data cannot be read",
                 recording->damage, recording->pass.skipped);
    else
        snprintf(damage, sizeof damage, "%s", recording->damage);
    uint64_t samples = recording->pass.samples;
    if (*damage && recording->strict)
        return error_new(ERROR_FORMAT, "%s %s, and --strict was given", name, damage);
    bool holds_counts = header_feature(&recording->catalog.header, FEATURE_STAT).data;
    if (recording->records_lost && !samples && !holds_counts)
        return error_new(ERROR_FORMAT, "%s %s, and holds no whole sample", name, damage);
    if (!recording->end_reported)
        note_skipped(recording);
    if (!recording->end_reported && recording->unfinished && !*damage)
        note(recording->notes, NOTE_INFO,
             "%s was not finished by its recorder, so it may lack its last second%s.", name,
             recording->catalog.header.journal.size
                 ? ""
                 : ", and its names come from this machine's files");
    recording->end_reported = true;
    if (*damage && !atomic_exchange(&recording->damage_reported, true))
        note(recording->notes, NOTE_WARNING, "%s %s.\nUsing %s %" PRIu64 " whole sample%s.%s", name,
             damage, recording->records_lost ? "its" : "all its", samples, samples == 1 ? "" : "s",
             recording->repairing ? "" : " `locus repair` writes a copy that other tools accept.");
    return NULL;
}
