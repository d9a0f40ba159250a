interpreter = import('python').find_installation(get_option('python'), pure: false)
interpreter_dep = interpreter.dependency(include_type: 'system', required: false)
if not interpreter_dep.found() or not cpp.has_header('Python.h', dependencies: interpreter_dep)
  error('the Python package needs the headers of Python @0@ (on Debian, python3-dev)'.format(interpreter.language_version()))
endif
pybind11_dep = dependency('pybind11', version: '>=2.10', include_type: 'system', required: false)
if not pybind11_dep.found()
  error('the Python package needs pybind11 2.10 or later (on Debian, pybind11-dev)')
endif

native_deps = [fxpart_static_dep, interpreter_dep, pybind11_dep]
# Only these run once for each node. The rest is slow to optimize and gains nothing by it.
conversion = static_library(
  'conversion',
  'native/live.cpp',
  'native/live_converter.cpp',
  'native/live_edges.cpp',
  'native/live_excerpt.cpp',
  'native/live_objects.cpp',
  'native/live_partitions.cpp',
  'native/live_sources.cpp',
  'native/session.cpp',
  cpp_args: '-DNDEBUG',
  dependencies: native_deps,
  gnu_symbol_visibility: 'inlineshidden',
  override_options: get_option('optimization') == '2' ? ['optimization=3'] : [],
  pic: true,
)
native_sources = files(
  'native/config.cpp',
  'native/costs.cpp',
  'native/graph.cpp',
  'native/inspection.cpp',
  'native/live_rewrites.cpp',
  'native/matches.cpp',
  'native/module.cpp',
  'native/programs.cpp',
  'native/rewrites.cpp',
  'native/sources.cpp',
  'native/splits.cpp',
  'native/timing.cpp',
)
subdir('fxpart')
