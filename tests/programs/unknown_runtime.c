/* Exports HotSpot's tables for a version that does not exist, and spins in generated code. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

struct entry {
    const char *type, *field, *type_string;
    uint64_t is_static;
    const void *address;
};

static const int version = 99;
static void (*spin)(void);
static const struct entry entries[] = {
    {"Abstract_VM_Version", "_vm_major_version", "int", 1, &version},
    {"StubRoutines", "_call_stub_return_address", "address", 1, &spin},
    {NULL},
};

const struct entry *gHotSpotVMStructs = entries;
uint64_t gHotSpotVMStructEntryArrayStride = sizeof(struct entry),
         gHotSpotVMStructEntryTypeNameOffset = offsetof(struct entry, type),
         gHotSpotVMStructEntryFieldNameOffset = offsetof(struct entry, field),
         gHotSpotVMStructEntryTypeStringOffset = offsetof(struct entry, type_string),
         gHotSpotVMStructEntryIsStaticOffset = offsetof(struct entry, is_static),
         gHotSpotVMStructEntryAddressOffset = offsetof(struct entry, address);

/* It also passes for an SBCL, whose heap would then be of another layout. */
#ifdef AS_SBCL
const char *sbcl_runtime, *lisp_package_vector;
#endif

int main(void)
{
    enum { SIZE = 4096, CLD = 0xfc, RET = 0xc3 };
    uint8_t *code =
        mmap(NULL, SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(code, CLD, SIZE);
    code[SIZE - 1] = RET;
    memcpy(&spin, &code, sizeof spin);
    while (clock() < CLOCKS_PER_SEC / 3)
        for (int i = 0; i < 100; i++)
            spin();
    return 0;
}
