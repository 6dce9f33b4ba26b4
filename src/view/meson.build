# The sources of this folder that are made while building.
view_generated = []

if 'protobuf' in built_with
  view_generated += custom_target(input: 'pprof.proto', output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
    command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@',
              '@INPUT@'])
endif
