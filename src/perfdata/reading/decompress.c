#include "perfdata/reading/decompress.h"

#include "perfdata/format.h"

#include <zstd.h>
#include <zstd_errors.h>

struct error *decompressor_new(struct decompressor **out)
{
    AUTO(heap) struct decompressor *decompressor = calloc(1, sizeof *decompressor);
    TRY_ALLOC(decompressor);
    TRY_ALLOC(decompressor->stream = ZSTD_createDCtx());
    *out = TAKE(decompressor);
    return NULL;
}

void decompressor_free(struct decompressor *decompressor)
{
    if (!decompressor)
        return;
    ZSTD_freeDCtx(decompressor->stream);
    vec_cleanup(&decompressor->input);
    vec_cleanup(&decompressor->output);
    free(decompressor);
}

struct error *decompressor_feed(struct decompressor *decompressor, struct bytes input)
{
    decompressor->input.count = decompressor->input_used = 0;
    TRY_ALLOC(VEC_APPEND(&decompressor->input, input.data, input.size));
    decompressor->total_in += input.size;
    decompressor->busy = input.size > 0;
    return NULL;
}

struct error *decompressor_run(struct decompressor *decompressor, size_t size)
{
    byte_vec *output = &decompressor->output;
    TRY_ALLOC(VEC_RESERVE(output, output->count + size));
    ZSTD_inBuffer in = {decompressor->input.items, decompressor->input.count,
                        decompressor->input_used};
    ZSTD_outBuffer out = {output->items + output->count, size, 0};
    size_t status = ZSTD_decompressStream(decompressor->stream, &out, &in);
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        return error_no_memory();
    if (ZSTD_isError(status))
        return error_new(ERROR_FORMAT, "%s", ZSTD_getErrorName(status));
    output->count += out.pos;
    decompressor->input_used = in.pos;
    decompressor->busy = in.pos < in.size || out.pos == out.size;
    decompressor->total_out += out.pos;
    if (decompressor->total_out > FREE_EXPANSION + decompressor->total_in * LIMIT_EXPANSION)
        return error_new(ERROR_LIMIT, "its compressed records expand over %d times, the limit",
                         LIMIT_EXPANSION);
    return NULL;
}
