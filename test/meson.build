# Debian's doctest has no pkg-config file, so without CMake only its header shows it.
if cpp.has_header('doctest/doctest.h')
  doctest_dep = declare_dependency()
else
  doctest_dep = dependency('doctest', version: '>=2.4.9', include_type: 'system')
endif

source_dir = '-DFXPART_SOURCE_DIR="@0@"'.format(meson.project_source_root())
quick_build = {
  'cpp_args': [source_dir, '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS'],
  'dependencies': [fxpart_dep, doctest_dep, dependency('threads'), fmt_dep],
  'build_by_default': false,
}
unit_support = static_library(
  'unit_support',
  'unit/main.cpp',
  'unit/support.cpp',
  override_options: ['optimization=0', 'unity=off'],
  kwargs: quick_build,
)
unit_settings = quick_build + {'link_whole': unit_support, 'override_options': ['optimization=0', 'unity=on', 'unity_size=15']}

# Linking the shared library proves that all the public interface is exported.
unit_tests = executable(
  'unit_tests',
  'unit/boost_graph_test.cpp',
  'unit/call_tree_test.cpp',
  'unit/cancellation_test.cpp',
  'unit/connectivity_test.cpp',
  'unit/cost_test.cpp',
  'unit/diff_test.cpp',
  'unit/edit_test.cpp',
  'unit/effects_test.cpp',
  'unit/fields_test.cpp',
  'unit/graph_test.cpp',
  'unit/growth_test.cpp',
  'unit/io_test.cpp',
  'unit/match_twin_test.cpp',
  'unit/misuse_test.cpp',
  'unit/pass_writing_test.cpp',
  'unit/pattern_test.cpp',
  'unit/pattern_values_test.cpp',
  'unit/program_test.cpp',
  'unit/quant_rules_test.cpp',
  'unit/quant_test.cpp',
  'unit/rewrite_test.cpp',
  'unit/schema_test.cpp',
  'unit/sequence_test.cpp',
  'unit/shared_analyses_test.cpp',
  'unit/sharing_test.cpp',
  'unit/sites_test.cpp',
  'unit/source_test.cpp',
  'unit/split_choice_test.cpp',
  'unit/split_test.cpp',
  'unit/split_twin_test.cpp',
  'unit/stages_test.cpp',
  'unit/support_rules_test.cpp',
  'unit/view_test.cpp',
  'unit/writing_test.cpp',
  'unit/wrapped_test.cpp',
  'unit/backends_test.cpp',
  'unit/profile_test.cpp',
  'unit/trace_test.cpp',
  kwargs: unit_settings,
)
test('unit', unit_tests, suite: 'core', timeout: 1800)

# On its own, so that the ThreadSanitizer build stays small.
threads_test = executable('threads_test', 'unit/large_export_test.cpp', 'unit/threads_test.cpp', kwargs: unit_settings)
test('threads', threads_test, suite: ['core', 'threads'], timeout: 1800)

memory_test = executable('memory_test', 'unit/memory_test.cpp', kwargs: unit_settings)
test('memory', memory_test, suite: 'core', timeout: 1800)

fuzzer = executable(
  'fuzzer',
  'fuzz/targets.cpp',
  cpp_args: source_dir,
  link_args: cpp.get_id() == 'clang' ? ['-fsanitize=fuzzer'] : [],
  dependencies: [fxpart_dep, zip_dep],
  build_by_default: false,
)

environment = {
  'FXPART': fxpart_command.full_path(),
  'FXPART_EXAMPLES': meson.project_build_root() / 'examples',
  'FXPART_FUZZER': fuzzer.full_path(),
  'FXPART_SANITIZED': get_option('b_sanitize') == 'none' ? '0' : '1',
  'PYTHONPATH': ':'.join(meson.current_source_dir(), meson.project_source_root() / 'tools/bench'),
  'PYTHONDONTWRITEBYTECODE': '1',
}
discover = ['-m', 'unittest', 'discover', '-s']
built = [fxpart_command, examples]
test('cli', python, args: [discover, meson.current_source_dir() / 'cli'], env: environment, depends: built, suite: 'core', timeout: 1800)
if get_option('python') != ''
  test(
    'python',
    interpreter,
    args: [discover, meson.current_source_dir() / 'python'],
    env: environment + {'PYTHONPATH': ':'.join(meson.project_build_root() / 'python', meson.current_source_dir())},
    suite: 'python',
    timeout: 1800,
  )
endif
test('fuzz', python, args: [discover, meson.current_source_dir() / 'fuzz'], env: environment, suite: 'fuzz', timeout: 1800)
