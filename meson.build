project('locus', 'c', version: '0.1.0', license: 'MIT', meson_version: '>= 0.61',
  default_options: ['c_std=gnu17', 'buildtype=debugoptimized', 'warning_level=2', 'werror=true'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64',
  '-DLOCUS_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wno-missing-field-initializers',
  '-fno-omit-frame-pointer', language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

dependencies = [dependency('threads'), cc.find_library('m'), cc.find_library('iberty'),
  cc.find_library('Zydis')]
foreach name : ['libelf', 'libdw', 'libzstd', 'liblzma', 'zlib', 'capstone', 'libtraceevent',
                'libtracefs', 'ncursesw', 'libprotobuf-c', 'libseccomp']
  dependencies += dependency(name, include_type: 'system')
endforeach

list_sources = find_program('tools/list-sources')
includes = include_directories('src', 'include')
library_folders = ['src/base', 'src/arch', 'src/perfdata', 'src/object', 'src/debuginfo',
  'src/machine', 'src/unwind', 'src/profile', 'src/capture', 'src/view']

core = static_library('locus-core',
  run_command(list_sources, library_folders, check: true).stdout().split(),
  include_directories: includes, dependencies: dependencies, gnu_symbol_visibility: 'hidden')
core_dep = declare_dependency(link_with: core, include_directories: includes,
  dependencies: dependencies)

locus = executable('locus', run_command(list_sources, 'src/cli', check: true).stdout().split(),
  dependencies: core_dep, install: true)

if meson.can_run_host_binaries()
  meson.add_install_script(find_program('python3'), '-B', files('tools/manual/install.py'), locus,
    get_option('mandir'), get_option('datadir'))
endif

fs = import('fs')
cmocka = dependency('cmocka', required: false)
if cmocka.found()
  unit_tests = []
  extra_sources = {'test_options': ['src/cli/options.c', 'src/cli/suggest.c']}
  foreach source : run_command(list_sources, 'tests/unit', check: true).stdout().split()
    name = fs.stem(source)
    unit_tests += executable(name, source, extra_sources.get(name, []),
      dependencies: [core_dep, cmocka], build_by_default: false)
  endforeach
  if unit_tests.length() > 0
    alias_target('unit-tests', unit_tests)
  endif
endif

if get_option('fuzz')
  foreach source : run_command(list_sources, 'tests/fuzz', check: true).stdout().split()
    executable(fs.stem(source), source, dependencies: core_dep, link_args: '-fsanitize=fuzzer',
      build_by_default: false)
  endforeach
endif
