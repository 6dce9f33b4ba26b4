#include "runtime/cpython/version.h"

#include "base/cursor.h"

static struct cursor file_at(const struct runtime_image *image, uint64_t address)
{
    struct bytes bytes = elf_object_bytes_at(image->elf, address - image->bias);
    return cursor_over(bytes.data, bytes.size);
}

/* Py_Version came with 3.11. An older version is told by a function that it was first to have. */
static struct error *find_minor(const struct runtime_image *image, uint32_t *minor)
{
    static const char *const first_in[] = {[6] = "_PyEval_EvalFrameDefault",
                                           [7] = "PyContext_New",
                                           [8] = "PyConfig_Read",
                                           [9] = "PyFrame_GetCode",
                                           [10] = "Py_NewRef"};
    uint64_t address = 0;
    TRY(runtime_image_symbol(image, "Py_Version", &address));
    if (address) {
        struct cursor in = file_at(image, address);
        *minor = cursor_u32(&in) >> 16 & UINT8_MAX;
        return NULL;
    }
    for (uint32_t i = COUNT_OF(first_in) - 1; first_in[i] && !address; i--) {
        *minor = i;
        TRY(runtime_image_symbol(image, first_in[i], &address));
    }
    return NULL;
}

struct error *python_identify(const struct runtime_image *image, struct python *out,
                              const char **refusal)
{
    uint32_t minor = 0;
    uint64_t trace_refs = 0;
    TRY(find_minor(image, &minor));
    TRY(runtime_image_symbol(image, "_PyRuntime", &out->runtime));
    TRY(runtime_image_symbol(image, "PyCode_Type", &out->code_type));
    TRY(runtime_image_symbol(image, "_Py_ForgetReference", &trace_refs));
    *refusal = python_layout_of(minor, elf_object_bytes_at(image->elf, out->runtime - image->bias),
                                &out->layout);
    if (elf_object_arch(image->elf) != ARCH_X86_64)
        *refusal = "not for x86-64";
    else if (!out->runtime || !out->code_type)
        *refusal = *refusal ?: "without its exported symbols";
    else if (trace_refs && minor < FIRST_WITH_DEBUG_OFFSETS)
        *refusal = "built with Py_TRACE_REFS"; /* Every object then has a longer header. */
    return NULL;
}
