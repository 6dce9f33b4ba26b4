#include "base/json.h"

#include <math.h>

static void put_line_break(struct json *json)
{
    output_char(json->out, '\n');
    output_repeat(json->out, ' ', json->indent);
    json->breaks_line = false;
}

void json_begin_value(struct json *json, const char *key)
{
    if (json->has_value)
        output_bytes(json->out, ", ", json->is_compact || json->breaks_line ? 1 : 2);
    if (json->breaks_line)
        put_line_break(json);
    json->has_value = true;
    if (!key)
        return;
    output_json_string(json->out, key);
    output_bytes(json->out, ": ", json->is_compact ? 1 : 2);
}

static void begin_container(struct json *json, const char *key, char bracket)
{
    json_begin_value(json, key);
    output_char(json->out, bracket);
    json->has_value = false;
}

static void end_container(struct json *json, char bracket)
{
    if (json->breaks_line)
        put_line_break(json);
    output_char(json->out, bracket);
    json->has_value = true;
}

void json_begin_object(struct json *json, const char *key)
{
    begin_container(json, key, '{');
}

void json_end_object(struct json *json)
{
    end_container(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    begin_container(json, key, '[');
}

void json_end_array(struct json *json)
{
    end_container(json, ']');
}

void json_null(struct json *json, const char *key)
{
    json_begin_value(json, key);
    output_string(json->out, "null");
}

void json_string(struct json *json, const char *key, const char *text)
{
    if (!text) {
        json_null(json, key);
        return;
    }
    json_begin_value(json, key);
    output_json_string(json->out, text);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
    json_begin_value(json, key);
    output_decimal(json->out, value, 0, ' ');
}

void json_signed(struct json *json, const char *key, int64_t value)
{
    json_begin_value(json, key);
    if (value < 0)
        output_char(json->out, '-');
    output_decimal(json->out, value < 0 ? -(uint64_t)value : (uint64_t)value, 0, ' ');
}

void json_fixed(struct json *json, const char *key, double value, int decimals)
{
    if (!isfinite(value)) {
        json_null(json, key);
        return;
    }
    json_begin_value(json, key);
    output_fixed(json->out, value, 0, (unsigned)decimals);
}

void json_address(struct json *json, const char *key, uint64_t address)
{
    json_begin_value(json, key);
    output_string(json->out, "\"0x");
    output_hex(json->out, address, 0, ' ');
    output_char(json->out, '"');
}

void json_bool(struct json *json, const char *key, bool value)
{
    json_begin_value(json, key);
    output_string(json->out, value ? "true" : "false");
}

void json_break_line(struct json *json, unsigned indent)
{
    json->breaks_line = true;
    json->indent = indent;
}

void json_end_line(struct json *json)
{
    output_char(json->out, '\n');
    json->has_value = false;
}
