# The build directory gets the whole package, so that PYTHONPATH=build/python is enough to import it.
modules = [
  '__init__.py',
  '_check.py',
  '_costs.py',
  '_errors.py',
  '_graph.py',
  '_graph_patterns.py',
  '_inspection.py',
  '_live.py',
  '_live_draft.py',
  '_live_edit.py',
  '_live_effects.py',
  '_live_hazards.py',
  '_live_owner.py',
  '_live_replacements.py',
  '_live_rewrite.py',
  '_live_values.py',
  '_matches.py',
  '_native.pyi',
  '_options.py',
  '_partitioner.py',
  '_pickling.py',
  '_plan.py',
  '_programs.py',
  '_replace_pattern.py',
  '_results.py',
  '_rewrites.py',
  '_sources.py',
  '_specs.py',
  '_splits.py',
  '_stages.py',
  '_timing.py',
  '_watch.py',
  'compat.py',
  'executorch.py',
  'fx.py',
  'py.typed',
  'quantizer.py',
]
interpreter.install_sources(modules, subdir: 'fxpart')
copies = []
foreach file : modules
  copies += import('fs').copyfile(file)
endforeach

native = interpreter.extension_module(
  '_native',
  native_sources,
  cpp_args: ['-DNDEBUG', '-DFXPART_VERSION="@0@"'.format(meson.project_version())],
  # Nothing of the library is exported, so nothing can clash with what PyTorch loads.
  link_args: cpp.get_supported_link_arguments('-Wl,--exclude-libs,ALL'),
  link_with: conversion,
  dependencies: native_deps,
  override_options: get_option('optimization') in ['2', '3'] ? ['optimization=1'] : [],
  install: true,
  subdir: 'fxpart',
)

custom_target(
  output: 'THIRD_PARTY_LICENSES.txt',
  command: [
    [python, files('../../tools/licenses.py'), 'compiled', meson.global_build_root(), '@OUTPUT@'],
    has_viewer ? ['--npm', npm_dir] : [],
  ],
  # It is written again whenever the extension is linked, perhaps to other libraries.
  depends: native,
  install: is_top,
  install_dir: interpreter.get_install_dir() / 'fxpart',
  install_tag: 'python-runtime',
)
alias_target('python-package', native, copies)
