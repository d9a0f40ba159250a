# Layers in order: each uses only those before it.
sources = files(
  'support/contraction.cpp',
  'support/digraph.cpp',
  'support/error.cpp',
  'support/text.cpp',
  'graph/argument.cpp',
  'graph/assemble.cpp',
  'graph/builder.cpp',
  'graph/expression.cpp',
  'graph/graph.cpp',
  'graph/limits.cpp',
  'graph/metadata.cpp',
  'graph/metadata_index.cpp',
  'graph/module_globs.cpp',
  'graph/module_stack.cpp',
  'graph/nested_calls.cpp',
  'graph/node_pool.cpp',
  'graph/state.cpp',
  'graph/unpacking.cpp',
  'ops/frame_rules.cpp',
  'ops/names.cpp',
  'ops/observed.cpp',
  'ops/operators.cpp',
  'ops/rules.cpp',
  'ops/schema.cpp',
  'ops/schema_parser.cpp',
  'ops/wrappers.cpp',
  'io/archive.cpp',
  'io/archive_layout.cpp',
  'io/archive_writer.cpp',
  'io/body_writer.cpp',
  'io/bytes.cpp',
  'io/document_writer.cpp',
  'io/executorch.cpp',
  'io/export_body.cpp',
  'io/export_document.cpp',
  'io/export_encoding.cpp',
  'io/export_pieces.cpp',
  'io/export_rebuild.cpp',
  'io/export_text.cpp',
  'io/export_weights.cpp',
  'io/graph_json_reader.cpp',
  'io/graph_json_writer.cpp',
  'io/json_document.cpp',
  'io/json_field.cpp',
  'io/json_text.cpp',
  'io/json_value.cpp',
  'io/load.cpp',
  'io/module_paths.cpp',
  'io/piece_sizes.cpp',
  'io/program.cpp',
  'io/raw_json.cpp',
  'io/stored_program.cpp',
  'io/trace_reader.cpp',
  'io/trace_text.cpp',
  'io/write_behind.cpp',
  'io/write_file.cpp',
  'io/zip_reader.cpp',
  'io/zip_writer.cpp',
  'analysis/call_effects.cpp',
  'analysis/connectivity.cpp',
  'analysis/convexity.cpp',
  'analysis/effects.cpp',
  'analysis/extract.cpp',
  'analysis/mutations.cpp',
  'analysis/orderings.cpp',
  'analysis/qdq.cpp',
  'analysis/reachability.cpp',
  'analysis/region.cpp',
  'analysis/sites.cpp',
  'analysis/storage_analysis.cpp',
  'analysis/summary.cpp',
  'source/call_counter.cpp',
  'source/call_finder.cpp',
  'source/call_tree.cpp',
  'source/compat.cpp',
  'source/list_sources.cpp',
  'source/missing_facts.cpp',
  'source/node_filter.cpp',
  'source/source_index.cpp',
  'source/source_partition.cpp',
  'source/source_screen.cpp',
  'source/vocabulary.cpp',
  'match/compiled_pattern.cpp',
  'match/lookahead.cpp',
  'match/lookup.cpp',
  'match/match.cpp',
  'match/misses.cpp',
  'match/operand.cpp',
  'match/pattern.cpp',
  'match/pattern_lexer.cpp',
  'match/pattern_parser.cpp',
  'match/quant.cpp',
  'match/quant_coverage.cpp',
  'match/quant_edges.cpp',
  'match/quant_links.cpp',
  'match/quant_notes.cpp',
  'match/quant_rules.cpp',
  'match/search.cpp',
  'match/search_explanations.cpp',
  'match/search_results.cpp',
  'match/sequence.cpp',
  'match/shared_writes.cpp',
  'match/sizes.cpp',
  'match/weight_axis.cpp',
  'match/workspace.cpp',
  'cost/profile_alignment.cpp',
  'cost/profile_refusal.cpp',
  'cost/profile_steps.cpp',
  'cost/profile_times.cpp',
  'cost/timeline.cpp',
  'cost/trace_operators.cpp',
  'split/assertions.cpp',
  'split/boundary_costs.cpp',
  'split/boundary_optimizer.cpp',
  'split/connected.cpp',
  'split/graph_splitter.cpp',
  'split/idle.cpp',
  'split/keep_together.cpp',
  'split/layers.cpp',
  'split/levels.cpp',
  'split/min_cut.cpp',
  'split/problem.cpp',
  'split/program_splitter.cpp',
  'split/split.cpp',
  'split/suggest.cpp',
  'split/tensor_boundaries.cpp',
  'split/units.cpp',
  'split/validate.cpp',
  'split/what_if.cpp',
  'edit/callees.cpp',
  'edit/changes.cpp',
  'edit/editor.cpp',
  'edit/elementwise.cpp',
  'edit/evaluation.cpp',
  'edit/expression_check.cpp',
  'edit/expression_parser.cpp',
  'edit/layouts.cpp',
  'edit/places.cpp',
  'edit/planner.cpp',
  'edit/referee.cpp',
  'edit/rewrite.cpp',
  'edit/sharing.cpp',
  'edit/sweeps.cpp',
  'plan/piece.cpp',
  'plan/plan.cpp',
  'plan/plan_folder.cpp',
  'plan/written_state.cpp',
  'diff/diff.cpp',
  'diff/facts.cpp',
  'diff/digest.cpp',
  'diff/pairing.cpp',
  'backend/call_index.cpp',
  'backend/dialects.cpp',
  'backend/entry.cpp',
  'backend/support.cpp',
  'backend/support_warnings.cpp',
  'config/config_file.cpp',
  'config/preset_file.cpp',
  'config/recipe_file.cpp',
  'config/rule_files.cpp',
  'config/support_file.cpp',
  'report/call_tree.cpp',
  'report/dot.cpp',
  'report/effects.cpp',
  'report/graphs.cpp',
  'report/inspection.cpp',
  'report/json.cpp',
  'report/matches.cpp',
  'report/page.cpp',
  'report/rewrites.cpp',
  'report/splits.cpp',
  'report/timing.cpp',
)

subdir('view')

embedded = custom_target(
  input: [
    'backend/core_aten.txt',
    'cost/timeline_stdlib.txt',
    'edit/autocast.txt',
    'edit/elementwise.txt',
    'graph/tensor_results.txt',
    'ops/effects.txt',
    'ops/schemas.txt',
    'source/torch_names.txt',
    'config/presets/transformer.json',
    'config/presets/x86.json',
    'config/presets/xnnpack.json',
    'config/recipes/cleanup.recipe.json',
    'config/recipes/fuse.recipe.json',
  ],
  output: 'embedded.cpp',
  command: [python, files('../tools/embed.py'), '@OUTPUT@', '@INPUT@'],
)

library_args = cpp.get_supported_arguments('-Wno-overlength-strings', '-fno-semantic-interposition')
if deflate_dep.found()
  library_args += '-DFXPART_HAS_LIBDEFLATE'
endif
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

# Only GCC lets a function take its visibility from the namespace block that declared it. With hidden symbols, clang's
# shared library would export no free function.
hides_symbols = cpp.get_id() == 'gcc' or get_option('default_library') == 'static'

private_deps = [boost_dep, fmt_dep, json_dep, simdjson_dep, zip_dep, zlib_dep, deflate_dep, dependency('threads')]
libfxpart = library(
  'fxpart',
  sources,
  override_options: ['unity_size=@0@'.format(unity_size)],
  include_directories: public_headers,
  cpp_args: library_args,
  dependencies: private_deps,
  gnu_symbol_visibility: hides_symbols ? 'inlineshidden' : 'default',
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
