/* A mapped file that shrinks ends the command with a message, not with SIGBUS. */
#include "base/file.h"
#include "cli/signals.h"
#include "test.h"

#include <sys/wait.h>

enum { FILE_SIZE = 1 << 20 };

static int read_after_shrinking(const char *path)
{
    signals_install();
    struct file_view view;
    if (file_view_open(&view, path) || truncate(path, 0))
        return 0;
    return *(const volatile uint8_t *)&view.data[FILE_SIZE - 1];
}

TEST(a_file_that_shrinks_is_named)
{
    char path[] = "/tmp/locus-shrinks-XXXXXX";
    AUTO(fd) int file = mkstemp(path);
    int errors[2];
    require(file >= 0 && !ftruncate(file, FILE_SIZE) && !pipe(errors));
    pid_t child = fork();
    if (!child) {
        dup2(errors[1], STDERR_FILENO);
        _exit(read_after_shrinking(path));
    }
    close(errors[1]);
    AUTO(vec) byte_vec message = {0};
    assert_ok(file_read_fd(errors[0], "the child's errors", FILE_SIZE, &message));
    close(errors[0]);
    int status = 0;
    waitpid(child, &status, 0);
    unlink(path);

    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == EXIT_FAILURE);
    assert_non_null(strstr((const char *)message.items, path));
    assert_non_null(strstr((const char *)message.items, "shrank"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_file_that_shrinks_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
