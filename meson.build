project('locus', 'c', version: '0.1.0', license: 'MIT', meson_version: '>= 0.61',
  default_options: ['c_std=gnu17', 'buildtype=debugoptimized', 'warning_level=2'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64',
  '-DLOCUS_VERSION="@0@"'.format(meson.project_version()),
  '-DLOCUS_LIBDIR="@0@"'.format(get_option('libdir')),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wno-missing-field-initializers',
  '-fno-omit-frame-pointer', language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

dependencies = [dependency('threads'), cc.find_library('m'), cc.find_library('dl', required: false),
  cc.find_library('iberty'), cc.find_library('Zydis')]
foreach name : ['libelf', 'libdw', 'libzstd', 'liblzma', 'zlib', 'libdeflate', 'libtraceevent',
                'libtracefs']
  dependencies += dependency(name, include_type: 'system')
endforeach
# On x86, xxHash's library picks the widest vectors at run time. Elsewhere its header is enough.
xxhash = cc.find_library('xxhash', required: false)
if xxhash.found() and cc.has_function('XXH3_64bits_dispatch', dependencies: xxhash,
                                      prefix: '#include <xxh_x86dispatch.h>')
  dependencies += declare_dependency(dependencies: xxhash, compile_args: '-DHAVE_XXH_DISPATCH')
endif

built_with = []
built_without = []
foreach feature, name : {'capstone': 'capstone', 'curl': 'libcurl', 'ncurses': 'ncursesw',
                         'protobuf': 'libprotobuf-c', 'seccomp': 'libseccomp'}
  optional = dependency(name, include_type: 'system', required: get_option(feature))
  # Loading Capstone or libcurl takes milliseconds, so they are loaded only when needed.
  is_linked = feature not in ['capstone', 'curl']
  dependencies += optional.partial_dependency(compile_args: true, includes: true,
    link_args: is_linked, links: is_linked)
  built_with += optional.found() ? [feature] : []
  built_without += optional.found() ? [] : [feature]
endforeach
# libbpf is loaded only when a Python process is recorded, and clang compiles the program for it.
libbpf = dependency('libbpf', version: '>= 1.0', include_type: 'system', required: get_option('bpf'))
bpf_clang = find_program('clang', native: true, required: get_option('bpf'))
if libbpf.found() and bpf_clang.found() and host_machine.cpu_family() == 'x86_64'
  dependencies += libbpf.partial_dependency(compile_args: true, includes: true)
  built_with += 'bpf'
else
  built_without += 'bpf'
endif
features = configuration_data()
features.set_quoted('LOCUS_BUILT_WITH', ' '.join(built_with))
features.set_quoted('LOCUS_BUILT_WITHOUT', ' '.join(built_without))
configure_file(output: 'features.gen.h', configuration: features)

# Of NAME.c and NAME_without_FEATURE.c, this lists the one that suits the build.
list_sources = [find_program('tools/list-sources'), '--without', ' '.join(built_without)]
includes = include_directories('src', 'include')
library_folders = ['src/base', 'src/arch', 'src/perfdata', 'src/object', 'src/debuginfo',
  'src/machine', 'src/unwind', 'src/session', 'src/analysis', 'src/fleet', 'src/rewrite',
  'src/events', 'src/probe', 'src/runtime', 'src/record', 'src/api', 'src/view']

# Each of these folders adds the sources that it makes while building.
generated = []
subdir('src/runtime/cpython')
subdir('src/preload')
subdir('src/view/export')
subdir('src/view/page')
core = static_library('locus-core', generated,
  run_command(list_sources, library_folders, check: true).stdout().split(),
  include_directories: includes, dependencies: dependencies, gnu_symbol_visibility: 'hidden')
core_dep = declare_dependency(link_with: core, include_directories: includes,
  dependencies: dependencies)

locus = executable('locus', run_command(list_sources, 'src/cli', check: true).stdout().split(),
  dependencies: core_dep, link_depends: heap_library, install: true)

# The linker takes from the archive only what these need.
liblocus = shared_library('locus', version: '0.1.0', install: true,
  objects: core.extract_objects(run_command(list_sources, 'src/api', check: true).stdout().split()),
  dependencies: core_dep, link_depends: 'src/api/liblocus.map',
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'src/api/liblocus.map')
install_headers('include/locus/locus.h', subdir: 'locus')
import('pkgconfig').generate(name: 'locus', filebase: 'locus', libraries: ['-L${libdir}', '-llocus'],
  description: 'Read perf.data, name addresses, and record from inside a program')

if meson.can_run_host_binaries()
  meson.add_install_script(find_program('python3'), '-B', files('tools/manual/install.py'),
    locus.full_path(), get_option('mandir'), get_option('datadir'))
endif

# Writes recordings of memory accesses, for tests and benchmarks on machines that cannot sample them.
executable('synthetic-accesses', 'bench/synthetic_accesses.c', dependencies: core_dep)
executable('walk', 'bench/walk.c')
executable('hot-functions', 'examples/hot_functions.c', include_directories: includes,
  link_with: liblocus)
executable('replay-rings', 'bench/replay_rings.c', dependencies: core_dep)

fs = import('fs')
cmocka = dependency('cmocka', required: false)
if cmocka.found()
  failing_allocator = declare_dependency(sources: 'tests/support/failing_allocator.c',
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray,' +
      '--wrap=aligned_alloc,--wrap=strdup,--wrap=strndup')
  test_programs = [executable('locus-failing', objects: locus.extract_all_objects(recursive: false),
    dependencies: [core_dep, failing_allocator], build_by_default: false)]
  extras = {
    'test_allocation': failing_allocator,
    'test_options': declare_dependency(sources: ['src/cli/options.c', 'src/cli/perf_flags.c',
                                                 'src/cli/suggest.c']),
    'test_signals': declare_dependency(sources: 'src/cli/signals.c'),
  }
  foreach source : run_command(list_sources, 'tests/unit', check: true).stdout().split()
    name = fs.stem(source)
    test_programs += executable(name, source, dependencies: [core_dep, cmocka, extras.get(name, [])],
      build_by_default: false)
  endforeach
  alias_target('test-programs', test_programs)
endif

if get_option('fuzz')
  foreach source : run_command(list_sources, 'tests/fuzz', check: true).stdout().split()
    executable(fs.stem(source), source, dependencies: core_dep, link_args: '-fsanitize=fuzzer',
      build_by_default: false)
  endforeach
endif
