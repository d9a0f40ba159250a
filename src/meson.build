# Layers in order: each uses only those before it.
sources = files(
  'graph/argument.cpp',
  'graph/assemble.cpp',
  'graph/builder.cpp',
  'graph/digraph.cpp',
  'graph/error.cpp',
  'graph/graph.cpp',
  'graph/metadata.cpp',
  'graph/metadata_index.cpp',
  'graph/module_stack.cpp',
  'graph/nested_calls.cpp',
  'graph/text.cpp',
  'ops/frame_rules.cpp',
  'ops/names.cpp',
  'ops/operators.cpp',
  'ops/rules.cpp',
  'ops/schema.cpp',
  'ops/schema_parser.cpp',
  'io/archive.cpp',
  'io/bytes.cpp',
  'io/export_body.cpp',
  'io/export_document.cpp',
  'io/export_rebuild.cpp',
  'io/export_text.cpp',
  'io/graph_json_reader.cpp',
  'io/graph_json_writer.cpp',
  'io/json_field.cpp',
  'io/json_text.cpp',
  'io/json_tree.cpp',
  'io/load.cpp',
  'io/module_paths.cpp',
  'io/write_file.cpp',
  'analysis/connectivity.cpp',
  'analysis/effects.cpp',
  'analysis/extract.cpp',
  'analysis/operator_effects.cpp',
  'analysis/qdq.cpp',
  'analysis/reachability.cpp',
  'analysis/region.cpp',
  'analysis/sites.cpp',
  'analysis/storage_analysis.cpp',
  'analysis/summary.cpp',
  'source/call_finder.cpp',
  'source/compat.cpp',
  'source/list_sources.cpp',
  'source/missing_facts.cpp',
  'source/node_filter.cpp',
  'source/source_partition.cpp',
  'source/vocabulary.cpp',
  'match/lookup.cpp',
  'match/match.cpp',
  'match/operand.cpp',
  'match/pattern.cpp',
  'match/pattern_lexer.cpp',
  'match/pattern_parser.cpp',
  'match/program.cpp',
  'match/quant.cpp',
  'match/quant_notes.cpp',
  'match/search.cpp',
  'match/search_results.cpp',
  'match/sequence.cpp',
  'match/workspace.cpp',
  'split/boundary_costs.cpp',
  'split/boundary_optimizer.cpp',
  'split/graph_splitter.cpp',
  'split/levels.cpp',
  'split/min_cut.cpp',
  'split/split.cpp',
  'split/units.cpp',
  'split/validate.cpp',
  'diff/diff.cpp',
  'diff/facts.cpp',
  'diff/outline.cpp',
  'diff/pairing.cpp',
  'config/config_file.cpp',
  'config/preset_file.cpp',
  'config/rule_files.cpp',
  'config/support.cpp',
  'config/support_file.cpp',
  'report/dot.cpp',
  'report/json_graph.cpp',
  'report/json_inspect.cpp',
  'report/json_match.cpp',
  'report/json_split.cpp',
  'report/page.cpp',
  'report/text_graph.cpp',
  'report/text_inspect.cpp',
  'report/text_match.cpp',
  'report/text_split.cpp',
)

subdir('view')

embedded = custom_target(
  input: ['ops/schemas.txt', 'source/torch_names.txt', 'config/presets/transformer.json', 'config/presets/xnnpack.json'],
  output: 'embedded.cpp',
  command: [python, files('../tools/embed.py'), '@OUTPUT@', '@INPUT@'],
)

library_args = cpp.get_supported_arguments('-Wno-overlength-strings', '-fno-semantic-interposition')
if get_option('optimization') not in ['0', 'g', 'plain']
  # simdjson's assertions cost a tenth of the time to load.
  library_args += '-DNDEBUG'
endif

# Meson 1.0 looks for one object too many when the sources fill their last unity file exactly.
sources += view_sources + [embedded]
unity_size = get_option('unity_size')
if sources.length() % unity_size == 0
  unity_size += 1
endif

private_deps = [boost_dep, fmt_dep, json_dep, simdjson_dep, zip_dep]
libfxpart = library(
  'fxpart',
  sources,
  override_options: ['unity_size=@0@'.format(unity_size)],
  include_directories: public_headers,
  cpp_args: library_args,
  dependencies: private_deps,
  gnu_symbol_visibility: 'inlineshidden',
  version: meson.project_version(),
  install: is_top,
)

# The headers that fxpart/boost_graph.hpp and fxpart/json.hpp need come along.
header_deps = [
  boost_dep.partial_dependency(includes: true, compile_args: true),
  json_dep.partial_dependency(includes: true, compile_args: true),
]
fxpart_dep = declare_dependency(link_with: libfxpart, include_directories: public_headers, dependencies: header_deps)
meson.override_dependency('fxpart', fxpart_dep)

# The command links the library statically where it can, so that it is one file that starts fast.
fxpart_static_dep = fxpart_dep
if get_option('default_library') == 'both'
  fxpart_static_dep = declare_dependency(
    link_with: libfxpart.get_static_lib(),
    include_directories: public_headers,
    dependencies: header_deps,
  )
endif

if is_top
  subdir('package')
endif
