/* The recorder's map of live blocks against a naive model: an array with an owner for each word. */
#include "record/heap/block_map.h"

#include "test.h"

enum { WORD = 8, WORDS = 2048, BASE = 1 << 20, STEPS = 3000 };

static struct error *add_released(void *total, UNUSED const struct live_block *whole,
                                  uint64_t value)
{
    *(uint64_t *)total += value;
    return NULL;
}

static void assert_owners(const struct block_map *map, const uint64_t *owners, uint64_t *seed)
{
    for (int i = 0; i < 20; i++) {
        uint64_t offset = random_below(seed, (uint64_t)WORDS * WORD);
        const struct live_block *found = block_map_find(map, BASE + offset);
        assert_int_equal(found ? found->allocated : 0, owners[offset / WORD]);
    }
}

static void blocks_are_found_by_any_address(UNUSED void **state)
{
    AUTO(block_map) struct block_map map = {0};
    uint64_t owners[WORDS] = {0}, seed = 1, released = 0;
    const struct release_listener listener = {add_released, &released};
    for (uint64_t time = 1; time <= STEPS; time++) {
        uint64_t first = random_below(&seed, WORDS), owner = owners[first];
        if (owner) {
            while (first && owners[first - 1] == owner)
                first--;
            /* A release that began before the block was allocated is an earlier block's. */
            require(!block_map_free(&map, BASE + first * WORD, owner - 1, &listener));
            assert_non_null(block_map_find(&map, BASE + first * WORD));
            require(!block_map_free(&map, BASE + first * WORD, time, &listener));
            for (; first < WORDS && owners[first] == owner; first++)
                owners[first] = 0;
        } else {
            uint64_t end = first, limit = first + 1 + random_below(&seed, time % 2 ? 8 : 700);
            for (; end < MIN(limit, WORDS) && !owners[end]; end++)
                owners[end] = time;
            struct live_block block = {BASE + first * WORD, (end - first) * WORD, false, time};
            require(!block_map_add(&map, block, &listener));
        }
        assert_owners(&map, owners, &seed);
    }
    assert_true(map.blocks.count < STEPS / 4);
}

static void mappings_split_and_lose_no_byte(UNUSED void **state)
{
    AUTO(block_map) struct block_map map = {0};
    uint64_t owners[WORDS] = {0}, seed = 2, added = 0, released = 0;
    const struct release_listener listener = {add_released, &released, .divides_value = true};
    for (uint64_t time = 1; time <= STEPS; time++) {
        uint64_t first = random_below(&seed, WORDS), count = 1 + random_below(&seed, 100);
        count = MIN(count, WORDS - first);
        struct live_block range = {BASE + first * WORD, count * WORD, false, time,
                                   random_below(&seed, 1000003)};
        bool maps = random_below(&seed, 2);
        require(maps ? !block_map_add_mapping(&map, range, &listener)
                     : !block_map_unmap(&map, range.start, range.size, time, &listener));
        added += maps ? range.value : 0;
        for (uint64_t i = first; i < first + count; i++)
            owners[i] = maps ? time : 0;
        assert_owners(&map, owners, &seed);
    }
    require(!block_map_release_all(&map, &listener));
    assert_int_equal(released, added);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_found_by_any_address),
        cmocka_unit_test(mappings_split_and_lose_no_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
