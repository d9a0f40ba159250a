view_sources = files(
  'chunks.cpp',
  'comparison.cpp',
  'dead_ends.cpp',
  'heat_overlays.cpp',
  'node_data.cpp',
  'outline.cpp',
  'overlay_parts.cpp',
  'overlays.cpp',
  'page_data.cpp',
  'quant_overlay.cpp',
  'removed_calls.cpp',
  'repeats.cpp',
  'rule_text.cpp',
  'stacks.cpp',
  'stages_overlay.cpp',
  'view.cpp',
)

viewer = get_option('viewer')
node = find_program('node', 'nodejs', version: '>=18', required: viewer)
npm = find_program('npm', required: viewer)
bundle = files('../../viewer/bundle.js')
npm_dir = meson.current_build_dir() / 'npm'

# Installing now, not in the build, lets `auto` do without a registry.
has_viewer = node.found() and npm.found()
if has_viewer
  installed = run_command(node, bundle, 'install', npm_dir, check: false)
  has_viewer = installed.returncode() == 0
  if not has_viewer
    problem = 'npm could not install the packages of the viewer:\n' + installed.stderr()
    assert(viewer.auto(), problem)
    warning(problem)
  endif
endif
summary('viewer', has_viewer, bool_yn: true)

if has_viewer
  view_sources += custom_target(
    output: 'page_template.cpp',
    depfile: 'page_template.d',
    command: [node, bundle, 'build', npm_dir, '@OUTPUT@', '@DEPFILE@'],
  )
else
  view_sources += configure_file(input: 'no_page_template.cpp.in', output: 'no_page_template.cpp', copy: true)
endif
