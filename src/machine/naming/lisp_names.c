/*
 * Names code in a mapped Lisp heap image, for recordings whose recorder did not read the process.
 */
#include "machine/attachment.h"
#include "machine/module_file.h"
#include "machine/modules.h"
#include "machine/naming/file_names.h"
#include "object/lisp/image.h"

struct attached_image {
    struct lisp_image *image; /* This is NULL for any other file. */
};

static struct error *open_image(const struct module *module, void **out)
{
    AUTO(heap) struct attached_image *attached = calloc(1, sizeof *attached);
    TRY_ALLOC(attached);
    AUTO(fd) int fd = -1;
    AUTO(file_view) struct file_view file = {0};
    TRY(module_open_unchanged(state_of(module), &fd));
    if (fd >= 0)
        TRY(error_if_fatal(file_view_of_fd(&file, fd, module->path)));
    TRY(lisp_image_open(&file, &attached->image));
    *out = TAKE(attached);
    return NULL;
}

static void close_image(void *attachment)
{
    struct attached_image *attached = attachment;
    lisp_image_cleanup(&attached->image);
    free(attached);
}

struct error *file_lisp_symbol(struct answer *out)
{
    static const struct attachment_type type = {ATTACH_LISP, open_image, close_image};
    if (out->reason != REASON_NO_JIT_MAP || out->module->kind != MODULE_FILE)
        return NULL;
    const struct file_evidence *evidence = state_of(out->module)->evidence;
    const struct symbol *carried = evidence ? symbols_find(&evidence->symbols, out->offset) : NULL;
    if (carried && carried->source == SOURCE_LISP_IMAGE) {
        out->symbol = *carried;
    } else {
        void *attachment = NULL;
        TRY(module_attachment(out->module, &type, &attachment));
        struct lisp_image *image = ((struct attached_image *)attachment)->image;
        if (image)
            TRY(lisp_image_symbol(image, out->offset, &out->symbol));
    }
    if (out->symbol.source == SOURCE_LISP_IMAGE)
        out->reason = REASON_NONE;
    return NULL;
}
