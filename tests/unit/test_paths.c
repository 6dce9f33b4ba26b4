/* Pruning a tree of paths keeps every total that it promises to. */
#include "analysis/profile/counting.h"
#include "analysis/profile/paths.h"
#include "test.h"

enum { FUNCTIONS = 6, ENTRIES = 3000, DEEPEST = 12, LIMIT = 800 };

struct sums {
    struct tally own[FUNCTIONS], below_root[FUNCTIONS + 1];
};

static struct sums sum_up(const struct paths *paths)
{
    struct sums sums = {0};
    AUTO(vec) tally_vec of_node = {0};
    assert_null(paths_sum(paths, ALL_EVENTS, ALL_RECORDINGS, &of_node));
    for (size_t i = 1; i < of_node.count; i++)
        if (of_node.items[i].samples)
            tally_add(&sums.own[paths->nodes.items[i].site], of_node.items[i]);
    paths_add_callees(paths, &of_node);
    for (size_t i = 1; i < of_node.count; i++)
        if (!paths->nodes.items[i].caller)
            tally_add(&sums.below_root[paths->nodes.items[i].site], of_node.items[i]);
    return sums;
}

static void fill_at_random(struct paths *paths, entry_vec *entries, unsigned seed)
{
    assert_true(VEC_RESIZE(&paths->nodes, 1) && VEC_RESIZE(&paths->frames.all, FUNCTIONS));
    for (int i = 0; i < ENTRIES; i++) {
        uint32_t node = 0;
        for (int depth = 1 + rand_r(&seed) % DEEPEST; depth; depth--)
            assert_true(stack_table_enter(&paths->nodes, rand_r(&seed) % FUNCTIONS, &node));
        struct tally tally = {1 + rand_r(&seed) % 3, rand_r(&seed)};
        assert_true(VEC_PUSH(&paths->of_entry, node) &&
                    VEC_PUSH(entries, (struct profile_entry){.tally = tally}));
    }
}

static void pruning_keeps_own_samples_and_wide_frames(UNUSED void **state)
{
    for (unsigned seed = 1; seed <= 20; seed++) {
        struct profile profile = {.contexts = {&(struct profile_context){0}, 1}};
        AUTO(paths) struct paths paths = {.profile = &profile};
        fill_at_random(&paths, &profile.entries, seed);
        struct sums before = sum_up(&paths);
        size_t count = paths.nodes.count;

        assert_null(paths_prune(&paths, count));
        assert_false(paths.other);
        assert_null(paths_prune(&paths, LIMIT));
        assert_string_equal(paths.frames.all.items[paths.other - 1].name, "[other]");
        assert_in_range(paths.nodes.count, FUNCTIONS, count / 4);
        struct sums after = sum_up(&paths);
        assert_memory_equal(&before, &after, sizeof before);
        vec_cleanup(&profile.entries);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(pruning_keeps_own_samples_and_wide_frames)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
