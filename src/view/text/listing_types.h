/* Data types with the samples of their fields, as text. */
#pragma once

#include "analysis/annotate/type_heat.h"

/* Leaves out the types with less than `percent_limit` of all the samples. */
void type_heat_print(const struct type_heat *heat, double percent_limit, struct output *out);
