if 'bpf' in built_with
  # The kernel's headers for this architecture may be in a directory of its own, as on Debian.
  multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
  walk_object = custom_target(input: 'walk.bpf.c', output: 'walk.bpf.o', depfile: 'walk.bpf.d',
    command: [bpf_clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-ffreestanding', '-Wall',
              '-Werror', '-fdebug-compilation-dir=.', '-MD', '-MF', '@DEPFILE@',
              '-I@SOURCE_ROOT@/src', '-idirafter', '/usr/include' / multiarch,
              '-idirafter', libbpf.get_variable('includedir'),
              '-c', '@INPUT@', '-o', '@OUTPUT@'])
  generated += custom_target(input: walk_object, output: 'walk_object.gen.h', capture: true,
    command: [find_program('../../../tools/embed'), 'python_walk_object', '@INPUT@'])
endif
