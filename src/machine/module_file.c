/* Finds the very file that a module was mapped from, and refuses one that only has its path. */
#include "machine/module_file.h"
#include "base/clock.h"
#include "base/file.h"
#include "machine/naming/kernel_names.h"
#include "machine/procfs.h"
#include "machine/state.h"
#include "machine/vdso.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#define DELETED " (deleted)"
#define STEP(state, ...) note((state)->machine->options.steps, NOTE_INFO, __VA_ARGS__)

/* File times are coarse, and so are estimates of when a mapping was made. */
#define TIME_SLACK (20 * NS_PER_MS)

struct candidate {
    int fd;
    struct stat status;
    struct build_id build_id;
    bool from_symfs;
};

static bool is_same_device(const struct module_state *state, const struct stat *status)
{
    return state->machine->on_this_host && major(status->st_dev) == state->key.major &&
           minor(status->st_dev) == state->key.minor;
}

static bool is_after_mapping(const struct module_state *state, struct timespec time)
{
    struct span mapped;
    const struct machine *machine = state->machine;
    uint64_t when = state->first_mapped ? state->first_mapped : machine->stamp.last_time;
    return wall_clock_bounds(machine, when, &mapped) &&
           timespec_ns(time) > mapped.until + TIME_SLACK;
}

/* perf reads build ids when it ends, so the id of a file replaced meanwhile is the new file's. */
static bool was_replaced_while_recording(const struct module_state *state,
                                         const struct candidate *file)
{
    if (state->evidence || state->mapped_build_id.size || !is_same_device(state, &file->status))
        return false;
    bool same_inode = file_has_inode(file->fd, state->key.inode, state->key.generation);
    struct timespec changed = same_inode ? file->status.st_mtim : file->status.st_ctim;
    return timespec_ns(changed) <= state->machine->stamp.modified &&
           is_after_mapping(state, changed);
}

static const char *objection_without_id(const struct module_state *state,
                                        const struct candidate *file)
{
    const struct file_evidence *seen = state->evidence;
    if (seen && seen->size != (uint64_t)file->status.st_size)
        return "its size differs";
    /* With no id to go by, --symfs is the user's word that these are the files. */
    if (file->from_symfs)
        return NULL;
    if (seen)
        return seen->modified != timespec_ns(file->status.st_mtim) ? "it was modified since" : NULL;
    const struct machine *machine = state->machine;
    bool has_inode = state->key.inode && (machine->header->hostname || machine->options.live);
    if (has_inode && !file_has_inode(file->fd, state->key.inode, state->key.generation))
        return "its inode differs, and the recording has no build id for it";
    if (!has_inode && !machine->on_this_host)
        return "the recording is from another machine, and has no build id for it";
    return is_after_mapping(state, file->status.st_mtim) ? "it was modified since" : NULL;
}

/* Why `file` is not what was mapped, or NULL. */
static const char *objection(const struct module_state *state, const struct candidate *file)
{
    const struct build_id *wanted = &state->module.build_id;
    if (wanted->size && !build_id_matches(wanted, &file->build_id))
        return "its build id differs";
    if (wanted->size)
        return was_replaced_while_recording(state, file) ? "it was replaced while recording" : NULL;
    return objection_without_id(state, file);
}

/* Passes on only an error that must stop the work. */
static struct error *refuse(struct module_state *state, struct error *why, enum reason reason)
{
    if (why->kind == ERROR_NO_MEMORY)
        return why;
    STEP(state, "refused: %s", why->message);
    error_free(why);
    if (state->why_no_elf != REASON_FILE_CHANGED)
        state->why_no_elf = reason;
    return NULL;
}

/* Takes `fd`, which is known to be the mapped file. */
static struct error *adopt(struct module_state *state, int fd, int root_fd)
{
    struct error *error = elf_object_open_member(fd, state->key.path, &state->member, root_fd,
                                                 &state->machine->search, &state->elf);
    return error ? refuse(state, error, REASON_NO_JIT_MAP) : NULL;
}

static struct error *try_path(struct module_state *state, const char *path, bool from_symfs)
{
    AUTO(fd) int fd = -1;
    struct error *error = file_open_regular(path, &fd);
    if (error)
        return refuse(state, error, state->why_no_elf);
    struct candidate file = {.fd = fd, .from_symfs = from_symfs};
    AUTO(fd) int copy = dup(fd);
    if (copy < 0 || fstat(fd, &file.status))
        return refuse(state, error_errno(errno, "%s", path), state->why_no_elf);
    AUTO(elf_object) struct elf_object *elf = NULL;
    error = elf_object_open_member(take_fd(&copy), path, &state->member, -1,
                                   &state->machine->search, &elf);
    if (error)
        return refuse(state, error,
                      state->module.build_id.size ? REASON_FILE_CHANGED : REASON_NO_JIT_MAP);
    file.build_id = *elf_object_build_id(elf);
    const char *why = objection(state, &file);
    if (why)
        return refuse(state, error_new(ERROR_FORMAT, "%s: %s", path, why), REASON_FILE_CHANGED);
    STEP(state, "taken: %s%s", path, state->module.build_id.size ? ", whose build id matches" : "");
    state->elf = TAKE(elf);
    return NULL;
}

static struct error *try_recorded_path(struct module_state *state)
{
    const char *symfs = state->machine->options.symfs;
    AUTO(heap) char *path = NULL;
    int length = asprintf(&path, "%s%s", symfs ? symfs : "", state->key.path);
    if (length < 0) {
        path = NULL;
        return error_no_memory();
    }
    TRY(try_path(state, path, symfs != NULL));
    /* The kernel adds this suffix, but a file's own name may end with it too. */
    size_t stem = (size_t)length - strlen(DELETED);
    bool is_deleted = (size_t)length > strlen(DELETED) && !strcmp(path + stem, DELETED);
    /* A build id that perf took from the path would be that of the replacement. */
    bool can_tell = state->evidence || state->mapped_build_id.size || symfs;
    if (state->elf || !is_deleted || !can_tell)
        return NULL;
    path[stem] = 0;
    return try_path(state, path, symfs != NULL);
}

static struct error *try_build_id(struct module_state *state)
{
    if (state->elf || !state->module.build_id.size)
        return NULL;
    AUTO(elf_object) struct elf_object *elf = NULL;
    TRY(elf_object_find(&state->module.build_id, state->key.path, &state->machine->search, &elf));
    state->elf = TAKE(elf);
    return NULL;
}

static struct error *find_vdso(struct module_state *state)
{
    const struct machine *machine = state->machine;
    const char *release = machine->header->os_release;
    struct bytes image = state->evidence ? state->evidence->image : (struct bytes){0};
    struct utsname host;
    bool certain = image.size || (release && !uname(&host) && !strcmp(host.release, release) &&
                                  machine_arch(machine) == arch_of_host());
    if (!image.size && vdso_is_native(&state->key))
        image = vdso_of_this_process();
    if (image.size) {
        AUTO(elf_object) struct elf_object *elf = NULL;
        struct error *error = elf_object_open_memory(image, VDSO_PATH, &machine->search, &elf);
        if (error)
            return refuse(state, error, REASON_FILE_MISSING);
        const struct build_id *wanted = &state->module.build_id;
        if (wanted->size ? build_id_matches(wanted, elf_object_build_id(elf)) : certain)
            state->elf = TAKE(elf);
        else
            STEP(state, "refused: this kernel's vdso is not the recorded one");
    }
    return try_build_id(state);
}

static struct error *find_file(struct module_state *state)
{
    const struct file_evidence *seen = state->evidence;
    bool is_memfd = !strncmp(state->key.path, "/memfd:", strlen("/memfd:"));
    state->why_no_elf = is_memfd && !seen ? REASON_NO_JIT_MAP : REASON_FILE_MISSING;
    if (state->module.kind == MODULE_VDSO)
        return find_vdso(state);
    if (state->is_anonymous || (seen && seen->state == FILE_IS_OTHER)) {
        STEP(state, "%s is not an ELF file", state->key.path);
        state->why_no_elf = REASON_NO_JIT_MAP;
        return NULL;
    }
    if (seen && (seen->state == FILE_WAS_CHANGED || file_evidence_is_rewritten(seen))) {
        STEP(state, "%s was overwritten before the recorder could read it", state->key.path);
        state->why_no_elf = REASON_FILE_CHANGED;
        return NULL;
    }
    if (seen && seen->fd >= 0)
        return adopt(state, dup(seen->fd), seen->root_fd);
    int fd = state->machine->options.live ? procfs_open_mapped(&state->last_mapping) : -1;
    if (fd >= 0)
        return adopt(state, fd, -1);
    TRY(try_recorded_path(state));
    return try_build_id(state);
}

struct error *module_find_file(struct module_state *state)
{
    if (LIKELY(atomic_load_explicit(&state->is_searched, memory_order_acquire)))
        return NULL;
    HOLD(&state->file_lock);
    if (!atomic_load(&state->is_searched))
        TRY(find_file(state));
    atomic_store(&state->is_searched, true);
    return NULL;
}

/* Leaves `*fd` at -1 if there is no such file. */
static struct error *open_recorded_path(const struct machine *machine, const char *recorded,
                                        int *fd)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", machine->options.symfs ?: "", recorded);
    struct error *error = file_open_regular(path, fd);
    if (error)
        note(machine->options.steps, NOTE_INFO, "refused: %s", error->message);
    return error_if_fatal(error);
}

struct error *module_elf(const struct module *module, struct elf_object **out, uint64_t *bias)
{
    struct module_state *state = state_of(module);
    *out = NULL;
    *bias = 0;
    if (module->kind == MODULE_KERNEL || module->kind == MODULE_KERNEL_MODULE) {
        const struct kernel_module *which =
            module->kind == MODULE_KERNEL ? NULL : &state->kernel_module;
        struct kernel *kernel = NULL;
        TRY(kernel_of(state->machine, &kernel));
        return kernel_elf(kernel, which, out, bias);
    }
    if (module->kind != MODULE_FILE && module->kind != MODULE_VDSO)
        return NULL;
    TRY(module_find_file(state));
    *out = state->elf;
    return NULL;
}

static bool is_named_like_archive(const char *path)
{
    static const char extensions[][5] = {".apk", ".zip", ".jar", ".aar", ".whl"};
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT_OF(extensions); i++)
        if (extension[1] == extensions[i][1] && !strcmp(extension, extensions[i]))
            return true;
    return false;
}

struct error *module_find_member(struct machine *machine, const struct mmap_record *mmap,
                                 struct zip_member *out)
{
    /* Opening every mapped file this early would slow all reports. */
    if (!mmap->offset || !is_named_like_archive(mmap->path))
        return NULL;
    AUTO(fd) int fd = -1;
    TRY(open_recorded_path(machine, mmap->path, &fd));
    HOLD(&machine->lock);
    return fd < 0 ? NULL : zip_find_elf_in_file(fd, mmap->offset, &machine->arena, out);
}

struct error *module_open_growing(const struct module_state *state, int *fd)
{
    const struct naming_options *options = &state->machine->options;
    *fd = state->evidence && state->evidence->fd >= 0 ? dup(state->evidence->fd) : -1;
    if (*fd < 0 && options->live)
        *fd = procfs_open_mapped(&state->last_mapping);
    return *fd >= 0 ? NULL : open_recorded_path(state->machine, state->key.path, fd);
}

struct error *module_open_unchanged(struct module_state *state, int *fd)
{
    TRY(module_open_growing(state, fd));
    struct candidate file = {.fd = *fd, .from_symfs = state->machine->options.symfs != NULL};
    if (*fd >= 0 && (fstat(*fd, &file.status) || objection_without_id(state, &file)))
        close(take_fd(fd));
    return NULL;
}
