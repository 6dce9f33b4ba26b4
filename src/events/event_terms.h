/* What may follow an event's name: terms between slashes, and modifiers such as "upp". */
#pragma once

#include "events/pmu.h"

/* Applies a comma-separated list. `pmu` gives further terms and named events, and may be NULL. */
struct error *event_apply_terms(struct event_spec *spec, const struct pmu *pmu, const char *terms,
                                struct arena *arena);

/* Returns how many characters at the start of `text` are modifiers. */
size_t modifiers_length(const char *text);
/* A group's modifiers add to those that its events already have. */
struct error *event_apply_modifiers(struct event_spec *spec, const char *modifiers);

/* A raw event's code, such as "r1a8". */
bool raw_event_parse(const char *text, uint64_t *config);
