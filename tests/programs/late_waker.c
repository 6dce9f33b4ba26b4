/* The main thread reads a pipe, to which another writes after two seconds. Their names are markup.
 */
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

static int ends[2];

/* With this around it, the sleep is an event loop's stall. */
static void turn_idly(void)
{
    struct pollfd never = {.fd = ends[0], .events = POLLIN};
    for (int i = 0; i < 20; i++)
        poll(&never, 1, 1);
}

static void *waker(void *unused)
{
    prctl(PR_SET_NAME, "<img src=x>");
    turn_idly();
    sleep(2);
    turn_idly();
    return write(ends[1], "", 1) == 1 ? unused : ends;
}

__attribute__((noinline)) int await_byte(void) __asm__("\"<img src=y>\"");

int await_byte(void)
{
    char byte = 0;
    return read(ends[0], &byte, 1) == 1;
}

int main(void)
{
    pthread_t thread;
    if (pipe(ends) || pthread_create(&thread, NULL, waker, NULL))
        return 1;
    return !await_byte() || pthread_join(thread, NULL);
}
