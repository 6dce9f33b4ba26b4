/* Narrows rows to one processor socket. The rows must have a CPU column. */
#pragma once

#include "analysis/report/rows.h"

/* Gives the list of the CPUs of a row's socket, such as "0-3,8". The recording owns it. */
struct error *row_socket(const struct rows *rows, uint32_t row, const char **cpus);

/* Leaves only the rows of these CPUs in `shown`, and in the totals if shares are relative. */
struct error *socket_narrow_rows(struct rows *rows, const char *cpus);
