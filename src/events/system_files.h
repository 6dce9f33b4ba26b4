/* The small files and the directories of /proc, /sys and tracefs. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

/* Parses a whole unsigned number, decimal or 0x hexadecimal. */
bool number_parse(const char *text, uint64_t *value);

/* Reads the first line of the file whose path is formatted. Returns false if it cannot be read. */
bool system_file_line(char *line, size_t size, const char *path_format, ...) PRINTF(3, 4);
/* Returns the number in /proc/sys/kernel/NAME, or `fallback`. */
long kernel_setting(const char *name, long fallback);

/* Appends the names in a directory, sorted, without those that start with a dot. */
struct error *directory_list(const char *path, struct arena *arena, string_vec *names);
/* Appends the names that are numbers, as in /proc. One that is gone or hidden has none. */
struct error *directory_numbers(const char *path, u32_vec *numbers);

/* Compares two items of a string_vec, for sorting. */
int compare_names(const void *a, const void *b);
