# Each library comes after those that it uses.
page_libraries = []
foreach name : ['array', 'color', 'dispatch', 'ease', 'format', 'hierarchy', 'interpolate', 'scale',
                'selection', 'timer', 'transition']
  page_libraries += '../../../third_party/d3-@0@/d3-@0@.min.js'.format(name)
endforeach
page_libraries += '../../../third_party/d3-flame-graph/d3-flamegraph.umd.min.js'

# These make one script. Each comes after those whose constants and classes it needs at the start.
page_script = []
foreach name : ['text', 'canvas', 'labels', 'numbers', 'tree', 'threads', 'profile', 'selection',
                'search', 'address', 'branches', 'boxes', 'graph', 'picture', 'timeline',
                'heat_map', 'lanes', 'table', 'functions', 'code', 'waits', 'heap', 'reports',
                'controls', 'main']
  page_script += 'script/@0@.js'.format(name)
endforeach

foreach name, parts : {
  'page_template': ['page.html'],
  'page_style': ['page.css'],
  'page_libraries': page_libraries,
  'page_script': page_script,
}
  generated += custom_target(input: parts, output: name + '.gen.c', capture: true,
    command: [find_program('../../../tools/embed'), name, '@INPUT@'])
endforeach
