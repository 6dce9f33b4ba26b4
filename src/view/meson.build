# The sources of this folder that are made while building.
view_generated = []

if 'protobuf' in built_with
  view_generated += custom_target(input: 'pprof.proto', output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
    command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@',
              '@INPUT@'])
endif

# Each library comes after those that it uses.
page_libraries = []
foreach name : ['array', 'color', 'dispatch', 'ease', 'format', 'hierarchy', 'interpolate', 'scale',
                'selection', 'timer', 'transition']
  page_libraries += '../../third_party/d3-@0@/d3-@0@.min.js'.format(name)
endforeach
page_libraries += '../../third_party/d3-flame-graph/d3-flamegraph.umd.min.js'

foreach name, parts : {
  'page_template': ['page/page.html'],
  'page_style': ['page/page.css'],
  'page_libraries': page_libraries,
  'page_script': ['page/text.js', 'page/profile.js', 'page/branches.js', 'page/graph.js',
                  'page/timeline.js', 'page/table.js', 'page/main.js'],
}
  view_generated += custom_target(input: parts, output: name + '.gen.c', capture: true,
    command: [find_program('../../tools/embed'), name, '@INPUT@'])
endforeach
