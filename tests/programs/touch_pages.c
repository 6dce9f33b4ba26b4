/* touch_pages COUNT [wait]: takes a page fault on each of COUNT pages, perhaps after reading a
 * byte. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    size_t page = (size_t)getpagesize(), size = strtoul(argv[1], NULL, 10) * page;
    char byte = 0;
    if (argc > 2 && read(STDIN_FILENO, &byte, 1) < 0)
        return 1;
    volatile char *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += page)
        pages[offset] = 1;
    return 0;
}
