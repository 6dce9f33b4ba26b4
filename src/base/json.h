/*
 * Writes JSON into an output, and supplies the commas, colons, quotes and line breaks. In an object
 * each value has a `key`; elsewhere `key` is NULL. A failure sticks to the output.
 */
#pragma once

#include "base/output.h"

/* Start with `{.out = out}`, and optionally `.is_compact`. */
struct json {
    struct output *out;
    bool is_compact; /* No space follows a comma or a colon. */
    bool has_value;  /* The innermost open container is not empty. */
    bool breaks_line;
    unsigned indent;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* A NULL `text` is written as null. */
void json_string(struct json *json, const char *key, const char *text);
void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
/* A value that is not finite is written as null. */
void json_fixed(struct json *json, const char *key, double value, int decimals);
/* Writes a string such as "0x4010", since many readers round numbers above 2^53. */
void json_address(struct json *json, const char *key, uint64_t address);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);
/* Begins a value whose text the caller then writes to `json->out`. */
void json_begin_value(struct json *json, const char *key);

/* Puts the next value or closing bracket on a new line, after `indent` spaces. */
void json_break_line(struct json *json, unsigned indent);
/* Ends a document with a newline. Another may follow. */
void json_end_line(struct json *json);
