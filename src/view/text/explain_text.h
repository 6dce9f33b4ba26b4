/* The output of `locus explain`. */
#pragma once

#include "analysis/explain/address_search.h"
#include "analysis/explain/unnamed.h"

void explain_summary_text(struct output *out, const struct unnamed *unnamed);
void explain_summary_json(struct output *out, const struct unnamed *unnamed);

struct explanation {
    struct address_context context;
    string_vec steps;
    const struct location *location;
};

void explain_address_text(struct output *out, const struct explanation *explanation);
void explain_address_json(struct output *out, const struct explanation *explanation);
