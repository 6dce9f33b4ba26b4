#include "unwind/rule_text.h"

#include "object/hex.h"

static void write_byte(struct output *out, uint8_t byte)
{
    output_hex(out, byte, 2, '0');
}

static void write_number(struct output *out, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        write_byte(out, (uint8_t)(value | 0x80));
    write_byte(out, (uint8_t)value);
}

static void write_value_rule(struct output *out, const struct value_rule *rule)
{
    write_byte(out, rule->kind);
    write_byte(out, rule->column);
    write_byte(out, rule->source);
    if (!value_rule_has_expression(rule)) {
        write_number(out, (uint64_t)rule->offset << 1 ^ -(uint64_t)(rule->offset < 0));
        return;
    }
    write_number(out, rule->expression_size);
    for (uint32_t i = 0; i < rule->expression_size; i++)
        write_byte(out, rule->expression[i]);
}

void rule_text_write(struct output *out, enum rule_origin origin, const struct frame_rule *rule)
{
    write_byte(out, origin);
    if (!origin_has_rule(origin))
        return;
    write_byte(out, rule->return_column);
    write_byte(out, rule->signal_frame);
    write_value_rule(out, &rule->cfa);
    for (unsigned i = 0; i < rule->saved_count; i++)
        write_value_rule(out, &rule->saved[i]);
}

static bool read_value_rule(struct cursor *in, struct value_rule *out)
{
    *out = (struct value_rule){.kind = cursor_u8(in)};
    out->column = cursor_u8(in);
    out->source = cursor_u8(in);
    uint64_t number = cursor_uleb(in);
    if (value_rule_has_expression(out)) {
        out->expression = cursor_take(in, number);
        out->expression_size = (uint32_t)number;
    } else {
        out->offset = (int64_t)(number >> 1 ^ -(number & 1));
    }
    return !in->overrun && out->kind != VALUE_SAME && out->kind <= VALUE_IS_EXPRESSION &&
           out->column < FRAME_COLUMNS && out->source < FRAME_COLUMNS;
}

static bool read_rule(struct cursor *in, struct frame_rule_buffer *out)
{
    struct frame_rule *rule = &out->rule;
    *rule = (struct frame_rule){.saved = out->saved, .return_column = cursor_u8(in)};
    rule->signal_frame = cursor_u8(in);
    if (rule->return_column >= FRAME_COLUMNS || !read_value_rule(in, &rule->cfa))
        return false;
    while (cursor_left(in))
        if (rule->saved_count == FRAME_COLUMNS ||
            !read_value_rule(in, &out->saved[rule->saved_count++]))
            return false;
    rule->plain_depth = frame_rule_plain_depth(rule);
    return true;
}

struct error *rule_text_read(const char *text, byte_vec *storage, enum rule_origin *origin,
                             struct frame_rule_buffer *out)
{
    for (; *text; text += 2) {
        char pair[] = {text[0], text[1], 0};
        uint64_t byte = 0;
        if (scan_hex(pair, &byte) != pair + 2)
            return NULL;
        TRY_ALLOC(VEC_PUSH(storage, (uint8_t)byte));
    }
    struct cursor in = cursor_over(storage->items, storage->count);
    uint8_t stored = cursor_u8(&in);
    if (!in.overrun && stored <= RULE_NO_CALL && (!origin_has_rule(stored) || read_rule(&in, out)))
        *origin = stored;
    return NULL;
}
