/* Finds a sample in a function that reports show as [unnamed@0x1130]. */
#pragma once

#include "analysis/explain/address_search.h"

/*
 * The query's address is the function's start. Takes the sample nearest the query's time, or the
 * first. Refuses if several objects have such a function and the query names none of them.
 */
struct error *unnamed_search(struct session *session, const struct address_query *query,
                             struct address_context *out);
