cli11_dep = dependency('CLI11', version: '>=2.1', include_type: 'system')

fxpart_command = executable(
  'fxpart',
  'cli/command_line.cpp',
  'cli/cost_commands.cpp',
  'cli/cost_options.cpp',
  'cli/edit_commands.cpp',
  'cli/explore_commands.cpp',
  'cli/inspect_commands.cpp',
  'cli/main.cpp',
  'cli/match_commands.cpp',
  'cli/progress.cpp',
  'cli/queries.cpp',
  'cli/session.cpp',
  'cli/source_advice.cpp',
  'cli/split_commands.cpp',
  'cli/system/graphviz.cpp',
  'cli/system/interrupts.cpp',
  'cli/timing_commands.cpp',
  'cli/view_command.cpp',
  'cli/write_commands.cpp',
  cpp_args: '-DFXPART_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [fxpart_static_dep, cli11_dep, fmt_dep, dependency('threads')],
  install: is_top,
)
meson.override_find_program('fxpart', fxpart_command)

executable('fxpart-measure', 'bench/measure.cpp', dependencies: fxpart_static_dep, build_by_default: false)
executable(
  'fxpart-floor',
  'bench/floor.cpp',
  cpp_args: '-DNDEBUG',
  dependencies: [json_dep, simdjson_dep, zip_dep],
  build_by_default: false,
)
