/* SDT markers: one at two sites, and one that runs only while something listens. */
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define SEMAPHORE __attribute__((section(".probes"))) volatile unsigned short
SEMAPHORE shop_sale_semaphore, shop_audit_semaphore;
long stock = 900;

int main(int argc, char **argv)
{
    for (int i = 0; i < 2 * argc; i++)
        STAP_PROBE3(shop, sale, -i, stock, 7);
    STAP_PROBE3(shop, sale, argc, stock, 8);
    if (shop_audit_semaphore)
        STAP_PROBE1(shop, audit, argv[1] != 0);
    return 0;
}
