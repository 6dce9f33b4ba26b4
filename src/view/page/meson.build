# Each library comes after those that it uses.
page_libraries = []
foreach name : ['array', 'color', 'dispatch', 'ease', 'format', 'hierarchy', 'interpolate', 'scale',
                'selection', 'timer', 'transition']
  page_libraries += '../../../third_party/d3-@0@/d3-@0@.min.js'.format(name)
endforeach
page_libraries += '../../../third_party/d3-flame-graph/d3-flamegraph.umd.min.js'

foreach name, parts : {
  'page_template': ['page.html'],
  'page_style': ['page.css'],
  'page_libraries': page_libraries,
  'page_script': ['text.js', 'profile.js', 'branches.js', 'graph.js',
                  'timeline.js', 'table.js', 'main.js'],
}
  generated += custom_target(input: parts, output: name + '.gen.c', capture: true,
    command: [find_program('../../../tools/embed'), name, '@INPUT@'])
endforeach
