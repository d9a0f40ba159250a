doctest_dep = dependency('doctest', version: '>=2.4.9', include_type: 'system')

# Linking the shared library proves that all the public interface is exported.
unit_tests = executable(
  'unit_tests',
  'unit/boost_graph_test.cpp',
  'unit/connectivity_test.cpp',
  'unit/effects_test.cpp',
  'unit/graph_test.cpp',
  'unit/io_test.cpp',
  'unit/main.cpp',
  'unit/match_twin_test.cpp',
  'unit/pattern_test.cpp',
  'unit/quant_test.cpp',
  'unit/schema_test.cpp',
  'unit/sequence_test.cpp',
  'unit/source_test.cpp',
  'unit/split_test.cpp',
  'unit/split_twin_test.cpp',
  'unit/support.cpp',
  'unit/view_test.cpp',
  cpp_args: ['-DFXPART_SOURCE_DIR="@0@"'.format(meson.project_source_root()), '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS'],
  dependencies: [fxpart_dep, doctest_dep, dependency('threads')],
  override_options: ['optimization=0'],
  build_by_default: false,
)
test('unit', unit_tests, suite: 'core', timeout: 900)

environment = {
  'FXPART': fxpart_command.full_path(),
  'FXPART_EXAMPLE': partitions_example.full_path(),
  'FXPART_BUILD_DIR': meson.project_build_root(),
  'PYTHONPATH': meson.current_source_dir(),
  'PYTHONDONTWRITEBYTECODE': '1',
}
discover = ['-m', 'unittest', 'discover', '-s']
built = [fxpart_command, partitions_example]
test('cli', python, args: [discover, meson.current_source_dir() / 'cli'], env: environment, depends: built, suite: 'core', timeout: 900)
test('package', python, args: [discover, meson.current_source_dir() / 'package'], env: environment, suite: 'package', timeout: 1800)

# Skipped unless tools/test --torch has named a Python that has PyTorch.
test(
  'torch',
  find_program('sh'),
  args: ['-c', '[ -n "$FXPART_TORCH_PYTHON" ] || exit 77; exec "$FXPART_TORCH_PYTHON" "$@"', 'sh', discover, meson.current_source_dir() / 'pytorch'],
  env: environment,
  depends: fxpart_command,
  suite: 'torch',
  timeout: 1800,
)
