/* Address spaces against a naive model: an array with one cell for each address. */
#include "machine/location.h"
#include "machine/space.h"

#include "test.h"

enum { ADDRESSES = 200, VERSIONS = 40, MODULES = 4 };

struct model {
    struct space *space;
    struct {
        const struct module *module;
        uint64_t offset;
    } cells[ADDRESSES];
};

static void map_at_random(struct model *model, uint64_t *seed)
{
    static const struct module modules[MODULES];
    uint64_t start = random_below(seed, ADDRESSES);
    uint64_t size = random_below(seed, random_below(seed, 8) ? 10 : ADDRESSES);
    /* A mapping with the very bounds of an old one replaces it in another way. */
    const struct mapping *old = random_below(seed, 3) ? NULL : space_next(model->space, start);
    start = old ? old->start : start;
    size = old ? old->end - old->start : size;
    uint64_t which = random_below(seed, MODULES + 1);
    struct mapping mapping = {start, MIN(start + size, ADDRESSES), random_below(seed, 1000),
                              random_below(seed, 1000),
                              .module = which < MODULES ? &modules[which] : NULL};
    require(space_map(&model->space, &mapping));
    for (uint64_t address = start; address < mapping.end; address++) {
        model->cells[address].module = mapping.module;
        model->cells[address].offset = mapping.offset + address - start;
    }
}

static void assert_agrees(const struct model *model)
{
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct mapping *found = space_find(model->space, address);
        const struct mapping *next = space_next(model->space, address);
        assert_ptr_equal(found ? found->module : NULL, model->cells[address].module);
        if (!found) {
            assert_true(!next || next->start > address);
            continue;
        }
        assert_int_equal(found->offset + address - found->start, model->cells[address].offset);
        assert_ptr_equal(next, found);
    }
}

TEST(forks_and_old_versions_stay_as_they_were)
{
    static struct model models[VERSIONS];
    uint64_t seed = 1;
    for (int step = 0; step < 20000; step++) {
        struct model *model = &models[random_below(&seed, VERSIONS)];
        const struct model *other = &models[random_below(&seed, VERSIONS)];
        if (random_below(&seed, 10)) {
            map_at_random(model, &seed);
        } else if (model != other) {
            space_release(model->space);
            *model = *other;
            space_share(model->space);
        }
        assert_agrees(other);
    }
    for (size_t i = 0; i < VERSIONS; i++) {
        assert_agrees(&models[i]);
        space_release(models[i].space);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(forks_and_old_versions_stay_as_they_were)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
