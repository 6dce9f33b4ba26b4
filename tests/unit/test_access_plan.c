/* Inferring an address from the registers after an instruction: by example, and against the CPU. */
#include "test.h"

#include "arch/access_plan.h"
#include "object/function_flows.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

enum { START = 0x1000, BIAS = 0x500000, ZERO_FLAG = 0x40 };

/* Register N holds (N + 1) << 16, and the code is loaded at BIAS. */
#define VALUE(number) (((uint64_t)(number) + 1) << 16)
#define CODE(text) ((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})

struct answer {
    enum inference inference;
    uint64_t address;
    struct arrival arrival;
};

static struct answer ask(enum arch arch, struct bytes code, unsigned offset, uint64_t flags)
{
    AUTO(code_flow) struct code_flow flow = {0};
    assert_ok(code_flow_decode(arch, code, START, &flow));
    struct access_plan made = access_plan_before(&flow, START + offset), plan;
    AUTO(output) struct output text = {0};
    access_plan_format(&made, &text);
    require(output_text(&text) && access_plan_parse(text.data, &plan));

    struct sampled_state state = {.pc = BIAS + START + offset, .known = UINT64_MAX};
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        state.values[number] = VALUE(number);
    state.values[LOAD_BIAS] = state.pc;
    if (arch == ARCH_X86_64)
        state.values[X86_FLAGS] = flags;
    struct answer answer = {0};
    unsigned way = 0;
    answer.inference = access_plan_apply(&plan, &state, &way, &answer.address);
    answer.arrival = plan.arrivals[way];
    return answer;
}

/* The sample is at the last byte, a nop or a ret. */
static struct answer x86(struct bytes code)
{
    return ask(ARCH_X86_64, code, (unsigned)code.size - 1, 0);
}

static void assert_found(struct answer answer, uint64_t address, unsigned size, bool writes)
{
    assert_int_equal(answer.inference, INFERENCE_FOUND);
    assert_int_equal(answer.address, address);
    assert_int_equal(answer.arrival.memory.size, size);
    assert_int_equal(answer.arrival.memory.writes, writes);
}

TEST(plain_operands_give_their_address)
{
    /* lock addq $1,8(%rdi) */
    assert_found(x86(CODE("\xf0\x48\x83\x47\x08\x01\xc3")), VALUE(X86_DI) + 8, 8, true);
    /* mov -4(%rdi,%rsi,4),%eax */
    assert_found(x86(CODE("\x8b\x44\xb7\xfc\xc3")), VALUE(X86_DI) + 4 * VALUE(X86_SI) - 4, 4,
                 false);
    /* mov %rax,0x100(%rip) */
    assert_found(x86(CODE("\x48\x89\x05\x00\x01\x00\x00\xc3")), BIAS + START + 7 + 0x100, 8, true);
    /* push %rbx, and pop %rbx */
    assert_found(x86(CODE("\x53\xc3")), VALUE(X86_SP), 8, true);
    assert_found(x86(CODE("\x5b\xc3")), VALUE(X86_SP) - 8, 8, false);
}

TEST(what_only_looks_like_an_access_is_none)
{
    /* lea 8(%rdi),%rax; nopl 0(%rax); prefetcht0 (%rdi); call *(%rax) */
    assert_int_equal(x86(CODE("\x48\x8d\x47\x08\xc3")).inference, INFERENCE_NO_ACCESS);
    assert_int_equal(x86(CODE("\x0f\x1f\x40\x00\xc3")).inference, INFERENCE_NO_ACCESS);
    assert_int_equal(x86(CODE("\x0f\x18\x0f\xc3")).inference, INFERENCE_NO_ACCESS);
    assert_int_equal(x86(CODE("\xff\x10\xc3")).inference, INFERENCE_NO_ACCESS);
    /* movl $0x078b0000,%eax ends with the bytes of a load. */
    assert_int_equal(x86(CODE("\xb8\x00\x00\x8b\x07\xc3")).inference, INFERENCE_NO_ACCESS);
}

TEST(an_overwritten_register_is_traced_only_if_its_value_lives_on)
{
    /* mov 8(%rax),%rax, alone and after mov %rbx,%rax or mov %rax,%rbx */
    assert_int_equal(x86(CODE("\x48\x8b\x40\x08\xc3")).inference, INFERENCE_OVERWRITTEN);
    assert_found(x86(CODE("\x48\x89\xd8\x48\x8b\x40\x08\xc3")), VALUE(X86_BX) + 8, 8, false);
    assert_found(x86(CODE("\x48\x89\xc3\x48\x8b\x40\x08\xc3")), VALUE(X86_BX) + 8, 8, false);
    /* The same with xor %ebx,%ebx in between, and with the load as a loop's head. */
    assert_int_equal(x86(CODE("\x48\x89\xd8\x31\xdb\x48\x8b\x40\x08\xc3")).inference,
                     INFERENCE_OVERWRITTEN);
    assert_int_equal(ask(ARCH_X86_64, CODE("\x48\x89\xd8\x48\x8b\x40\x08\xeb\xfa"), 7, 0).inference,
                     INFERENCE_OVERWRITTEN);
    /* movslq %esi,%rax; mov (%rdi,%rax,8),%rax */
    assert_found(x86(CODE("\x48\x63\xc6\x48\x8b\x04\xc7\xc3")), VALUE(X86_DI) + 8 * VALUE(X86_SI),
                 8, false);
}

TEST(a_branch_target_is_traced_only_if_the_flags_rule_the_branch_out)
{
    /* je 1f; mov %eax,(%rdi); 1: ret */
    struct bytes skip = CODE("\x74\x02\x89\x07\xc3");
    assert_found(ask(ARCH_X86_64, skip, 4, 0), VALUE(X86_DI), 4, true);
    assert_int_equal(ask(ARCH_X86_64, skip, 4, ZERO_FLAG).inference, INFERENCE_BRANCH_TARGET);
    /* The same with jmp. */
    assert_int_equal(x86(CODE("\xeb\x02\x89\x07\xc3")).inference, INFERENCE_BRANCH_TARGET);
}

TEST(a_branch_target_is_traced_if_a_tested_register_rules_the_other_way_out)
{
    /* test %esi,%esi; jne 1f; nop; jmp 2f; 1: mov %eax,(%rdi); 2: ret. The register is not 0. */
    assert_found(x86(CODE("\x85\xf6\x75\x03\x90\xeb\x02\x89\x07\xc3")), VALUE(X86_DI), 4, true);
    /* The same with je, and with inc %esi for the nop. */
    assert_int_equal(x86(CODE("\x85\xf6\x74\x03\x90\xeb\x02\x89\x07\xc3")).inference,
                     INFERENCE_NO_ACCESS);
    assert_int_equal(x86(CODE("\x85\xf6\x75\x04\xff\xc6\xeb\x02\x89\x07\xc3")).inference,
                     INFERENCE_BRANCH_TARGET);
}

TEST(odd_code_is_undetermined)
{
    /* rep stosb, at it and after it; bt %eax,(%rdi) */
    assert_int_equal(ask(ARCH_X86_64, CODE("\x8b\x07\xf3\xaa"), 2, 0).inference,
                     INFERENCE_IRREGULAR);
    assert_int_equal(x86(CODE("\xf3\xaa\xc3")).inference, INFERENCE_IRREGULAR);
    assert_int_equal(x86(CODE("\x0f\xa3\x07\xc3")).inference, INFERENCE_IRREGULAR);
    /* mov %fs:-8,%eax */
    assert_int_equal(x86(CODE("\x64\x8b\x04\x25\xf8\xff\xff\xff\xc3")).inference,
                     INFERENCE_THREAD_LOCAL);
    /* A sample within an instruction, a jump into one, and bytes that are none. */
    assert_int_equal(ask(ARCH_X86_64, CODE("\x8b\x07\xc3"), 1, 0).inference, INFERENCE_NO_CODE);
    assert_int_equal(x86(CODE("\xeb\x01\x8b\x07\xc3")).inference, INFERENCE_NO_CODE);
    assert_int_equal(x86(CODE("\x06\x8b\x07\xc3")).inference, INFERENCE_NO_CODE);
    assert_int_equal(ask(ARCH_S390X, CODE("\x07\xfe"), 0, 0).inference, INFERENCE_UNSUPPORTED);
}

TEST(a_load_that_is_stored_back_is_an_update)
{
    /* mov (%rdi),%eax; inc %eax; mov %eax,(%rdi), and then with inc %rdi in the middle */
    assert_true(ask(ARCH_X86_64, CODE("\x8b\x07\xff\xc0\x89\x07"), 2, 0).arrival.is_updating);
    assert_false(ask(ARCH_X86_64, CODE("\x8b\x07\x48\xff\xc7\x89\x07"), 2, 0).arrival.is_updating);
}

/* The sample is at a ret after the instruction. */
static struct answer aarch64(uint32_t word)
{
    const uint32_t words[] = {htole32(word), htole32(0xd65f03c0)};
    return ask(ARCH_AARCH64, (struct bytes){(const uint8_t *)words, sizeof words}, sizeof word, 0);
}

TEST(aarch64_operands_give_their_address)
{
    assert_found(aarch64(0xf9400420), VALUE(1) + 8, 8, false); /* ldr x0, [x1, 8] */
    assert_found(aarch64(0xb862d820), VALUE(1) + 4 * VALUE(2), 4,
                 false);                                            /* ldr w0, [x1, w2, sxtw 2] */
    assert_found(aarch64(0xf8008420), VALUE(1) - 8, 8, true);       /* str x0, [x1], 8 */
    assert_found(aarch64(0xa9bf7bfd), VALUE(AARCH64_SP), 16, true); /* stp x29, x30, [sp, -16]! */
    assert_found(aarch64(0x3dc00420), VALUE(1) + 16, 16, false);    /* ldr q0, [x1, 16] */
    assert_found(aarch64(0xf8e00020), VALUE(1), 8, true);           /* ldaddal x0, x0, [x1] */
    assert_found(aarch64(0xc8e0fc41), VALUE(2), 8, true);           /* casal x0, x1, [x2] */
    assert_int_equal(aarch64(0xf9400000).inference, INFERENCE_OVERWRITTEN); /* ldr x0, [x0] */
    assert_int_equal(aarch64(0xf9800000).inference, INFERENCE_NO_ACCESS);   /* prfm */
}

#if defined(__x86_64__)

enum { STEPS = 20000, OBJECTS_MAX = 8 };

static int compare_texts(const void *first, const void *second)
{
    return strcmp(first, second);
}

/* The C library has jump tables, computed gotos, cold parts and hand-written assembly. */
static void run_varied_code(void)
{
    for (uint64_t seed = 1;;) {
        char texts[8][48];
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            snprintf(texts[i], sizeof texts[i], "%5.2f %x %-3s",
                     (double)random_below(&seed, 999) / 7, (unsigned)i, i ? "a" : "bc");
        qsort(texts, COUNT_OF(texts), sizeof texts[0], compare_texts);
        seed += (uint64_t)strtod(texts[0], NULL);
    }
}

static struct sampled_state state_of(pid_t child)
{
    struct user_regs_struct r;
    require(ptrace(PTRACE_GETREGS, child, NULL, &r) == 0);
    return (struct sampled_state){r.rip,
                                  UINT64_MAX,
                                  {r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip,
                                   r.eflags, [X86_R8] = r.r8, r.r9, r.r10, r.r11, r.r12, r.r13,
                                   r.r14, r.r15, [LOAD_BIAS] = r.rip}};
}

/* An instruction, and the registers before it. */
struct step {
    struct sampled_state state;
    const struct code_flow *flow; /* NULL if its function is unknown */
    const struct effect *effect;
    uint64_t bias;
};

struct objects {
    const struct link_map *maps[OBJECTS_MAX];
    struct function_flows flows[OBJECTS_MAX];
};

static struct step step_at(struct objects *objects, struct sampled_state state)
{
    static const struct search_paths search;
    struct step step = {state};
    Dl_info info;
    struct link_map *map = NULL;
    require(dladdr1((void *)(uintptr_t)state.pc, &info, (void **)&map, RTLD_DL_LINKMAP));
    size_t i = 0, index = 0;
    while (i < OBJECTS_MAX - 1 && objects->maps[i] && objects->maps[i] != map)
        i++;
    if (!objects->maps[i])
        assert_ok(elf_object_open(*map->l_name ? map->l_name : "/proc/self/exe", &search,
                                  &objects->flows[i].object));
    objects->maps[i] = map;
    step.bias = map->l_addr;
    assert_ok(function_flows_find(&objects->flows[i], state.pc - step.bias, &step.flow));
    if (step.flow && code_flow_find(step.flow, state.pc - step.bias, &index))
        step.effect = &step.flow->instructions.items[index];
    return step;
}

static uint64_t evaluate(const struct step *step, const struct register_sum *sum)
{
    uint64_t index = sum->index == NO_REGISTER ? 0 : step->state.values[sum->index];
    if (sum->extension)
        index = sum->extension == EXTEND_SIGNED_32 ? (uint64_t)(int32_t)index : (uint32_t)index;
    uint64_t base = sum->base == NO_REGISTER ? 0
                    : sum->base == LOAD_BIAS ? step->bias
                                             : step->state.values[sum->base];
    return base + index * (uint64_t)(int64_t)sum->scale + sum->displacement;
}

static void check_effect(pid_t child, const struct step *step, const struct sampled_state *after)
{
    const struct effect *effect = step->effect;
    if (effect->control == CONTROL_BRANCH && effect->condition != CONDITION_UNKNOWN) {
        bool taken = x86_conditions_met(after->values[X86_FLAGS]) >> effect->condition & 1;
        assert_int_equal(after->pc,
                         taken ? effect->target + step->bias : step->state.pc + effect->length);
    }
    if (effect->control != CONTROL_NEXT)
        return;
    for (int number = 0; number < GENERAL_REGISTERS; number++)
        if (number != X86_IP && number != X86_FLAGS && !(effect->written >> number & 1))
            assert_int_equal(after->values[number], step->state.values[number]);
    if (effect->comparison.size)
        assert_int_equal(
            x86_conditions_met(after->values[X86_FLAGS]),
            x86_conditions_after(&effect->comparison, after->values[effect->comparison.number]));
    if (effect->defined != NO_REGISTER)
        assert_int_equal(after->values[effect->defined], evaluate(step, &effect->definition));
    if (effect->loaded != NO_REGISTER && !effect->memory.thread_relative)
        assert_int_equal(after->values[effect->loaded],
                         ptrace(PTRACE_PEEKDATA, child, evaluate(step, &effect->operand), NULL));
}

/* `steps` are the newest first. */
static enum inference check_inference(const struct step steps[3])
{
    struct access_plan plan = access_plan_before(steps[0].flow, steps[0].effect->address);
    unsigned way = 0;
    uint64_t address = 0;
    enum inference inference = access_plan_apply(&plan, &steps[0].state, &way, &address);
    const struct effect *last = steps[1].effect;
    if (inference == INFERENCE_NO_ACCESS && last)
        assert_true(last->control != CONTROL_NEXT || !effect_uses_memory(last));
    if (inference != INFERENCE_FOUND)
        return inference;
    require(last);
    const struct step *user = &steps[last->control == CONTROL_BRANCH ? 2 : 1];
    assert_int_equal(steps[0].state.pc + (uint64_t)plan.arrivals[way].distance, user->state.pc);
    assert_int_equal(address, evaluate(user, &user->effect->operand));
    return inference;
}

TEST(no_address_is_wrong_while_stepping_through_real_code)
{
    pid_t child = fork();
    if (!child) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL))
            _exit(0);
        raise(SIGSTOP);
        run_varied_code();
    }
    int status = 0;
    if (waitpid(child, &status, 0) != child || !WIFSTOPPED(status))
        skip(); /* ptrace is not allowed here */
    require(ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_EXITKILL) == 0);
    struct objects objects = {0};
    struct step steps[3] = {0};
    unsigned counts[INFERENCE_COUNT] = {0};
    for (unsigned i = 0; i < STEPS; i++) {
        memmove(steps + 1, steps, 2 * sizeof steps[0]);
        steps[0] = step_at(&objects, state_of(child));
        if (steps[1].effect)
            check_effect(child, &steps[1], &steps[0].state);
        if (steps[0].effect && i > 1)
            counts[check_inference(steps)]++;
        require(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) == 0);
        require(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
    }
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    assert_true(counts[INFERENCE_FOUND] > STEPS / 10);
    for (size_t i = 0; i < OBJECTS_MAX && objects.maps[i]; i++) {
        function_flows_cleanup(&objects.flows[i]);
        elf_object_close(objects.flows[i].object);
    }
}

#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_operands_give_their_address),
        cmocka_unit_test(what_only_looks_like_an_access_is_none),
        cmocka_unit_test(an_overwritten_register_is_traced_only_if_its_value_lives_on),
        cmocka_unit_test(a_branch_target_is_traced_only_if_the_flags_rule_the_branch_out),
        cmocka_unit_test(a_branch_target_is_traced_if_a_tested_register_rules_the_other_way_out),
        cmocka_unit_test(odd_code_is_undetermined),
        cmocka_unit_test(a_load_that_is_stored_back_is_an_update),
        cmocka_unit_test(aarch64_operands_give_their_address),
#if defined(__x86_64__)
        cmocka_unit_test(no_address_is_wrong_while_stepping_through_real_code),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
