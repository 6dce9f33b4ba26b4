# The library runs inside other programs, so it takes no sanitizer and links only to the C library.
# It counts on tail calls, which need optimization.
heap_library = shared_module('locus-heap',
  'channel.c', 'interpose.c', 'next.c', 'python_frames.c', 'sampled_set.c', 'stack_copy.c', 
  'tracker.c', '../runtime/cpython/layouts.c',
  include_directories: includes, gnu_symbol_visibility: 'hidden',
  c_args: ['-ftls-model=initial-exec', '-fasynchronous-unwind-tables', '-fno-sanitize=all',
    '-U_FORTIFY_SOURCE', cc.get_supported_arguments('-mprfchw')],
  link_args: ['-Wl,-z,now', '-Wl,-Bsymbolic-functions'],
  dependencies: [dependency('threads'), cc.find_library('dl', required: false)],
  override_options: ['b_sanitize=none', 'b_coverage=false', 'optimization=2'],
  install: true, install_dir: get_option('libdir') / 'locus')
