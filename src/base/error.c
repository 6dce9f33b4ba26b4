#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct error no_memory = {ERROR_NO_MEMORY, ENOMEM, "out of memory"};

struct error *error_no_memory(void)
{
    return (struct error *)&no_memory;
}

PRINTF(4, 0)
static struct error *compose(enum error_kind kind, int errno_value, const char *cause,
                             const char *format, va_list arguments)
{
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        return error_no_memory();
    size_t size = strlen(text) + (cause ? strlen(cause) + 2 : 0) + 1;
    struct error *error = malloc(sizeof *error + size);
    if (!error) {
        free(text);
        return error_no_memory();
    }
    char *message = (char *)(error + 1);
    snprintf(message, size, "%s%s%s", text, cause ? ": " : "", cause ? cause : "");
    *error = (struct error){kind, errno_value, message};
    free(text);
    return error;
}

struct error *error_new(enum error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(kind, 0, NULL, format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_errno(int errno_value, const char *format, ...)
{
    char buffer[128];
    const char *cause = strerror_r(errno_value, buffer, sizeof buffer);
    enum error_kind kind = errno_value == ENOMEM ? ERROR_NO_MEMORY : ERROR_SYSTEM;
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(kind, errno_value, cause, format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error =
        compose(cause->kind, cause->errno_value, cause->message, format, arguments);
    va_end(arguments);
    error_free(cause);
    return error;
}

void error_free(struct error *error)
{
    if (error != &no_memory)
        free(error);
}

struct error *error_if_fatal(struct error *error)
{
    if (error && error->kind == ERROR_NO_MEMORY)
        return error;
    error_free(error);
    return NULL;
}
