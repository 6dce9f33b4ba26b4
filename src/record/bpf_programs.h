/* The compiled BPF programs that are loaded now, under the names that kallsyms gives them. */
#pragma once

#include "perfdata/record.h"

typedef struct error *bpf_function_visitor(void *context, const struct ksymbol_record *function);

/* Visits none for a user who may not list them. */
struct error *bpf_functions_each(bpf_function_visitor *visit, void *context);
