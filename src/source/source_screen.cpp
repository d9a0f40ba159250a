#include "fxpart/source_screen.hpp"

#include <algorithm>
#include <bitset>
#include <climits>
#include <deque>
#include <functional>
#include <set>
#include <string>

#include "fxpart/builder.hpp"
#include "fxpart/context.hpp"
#include "graph/state.hpp"
#include "io/release_quirks.hpp"
#include "ops/names.hpp"
#include "ops/operators.hpp"
#include "ops/wrappers.hpp"
#include "source/missing_facts.hpp"
#include "source/vocabulary.hpp"
#include "support/name_map.hpp"
#include "support/text.hpp"

namespace fxpart {

class SourceScreen::Criteria {
 public:
  Criteria(const std::vector<Source>& sources, bool is_compat, const Provenance& provenance)
      : is_compat_(is_compat), needs_all_(!is_compat && !keys_count_calls(provenance)) {
    const Graph empty;
    const Operators none(empty, context_);
    for (const Source& source : sources) {
      if (is_compat) {
        last_parts_.emplace(text::last_part(source.name()));
        last_parts_.emplace(text::last_part(metadata_spelling(source.name())));
        continue;
      }
      for (const Wanted& wanted : resolve(source, none, context_.rules)) add(source, wanted);
    }
    for (const std::string& part : last_parts_) {
      if (!part.empty()) last_characters_.set(static_cast<unsigned char>(part.back()));
      lengths_.set(part.size() % lengths_.size());
    }
  }

  bool needs(Op op, std::string_view target, const MetadataView& meta) {
    const bool is_first_source = !has_seen_source_ && !meta.source_fn_stack.empty();
    has_seen_source_ = has_seen_source_ || has_source(meta);
    // A note depends on whether any node has a source.
    if (needs_all_ || is_first_source || is_named(meta)) return true;
    if (is_compat_) return meta.torch_fn && has_last_part(torch_fn_name(*meta.torch_fn));
    // A traced call is its own source.
    const bool is_traced = !meta.torch_fn && meta.source_fn_stack.empty();
    return (is_traced && has_last_part(target)) || is_noted(meta) || is_in_family(meta) ||
           is_called(op, target);
  }

  [[nodiscard]] bool needs_frame(std::string_view class_name) const {
    // PyTorch's stand-in for a missing stack starts with an underscore.
    return class_name.starts_with('_') || has_last_part(class_name);
  }

 private:
  /// The answers of one test of a name, each worked out once.
  class NameVerdicts {
   public:
    template <class Test>
    bool of(std::string_view name, const Test& test) {
      const auto judge = [&] { return std::pair<std::string_view, bool>(names_.emplace_back(name), test()); };
      return by_name_.find_or_add(name, judge).second;
    }

   private:
    std::deque<std::string> names_;
    NameMap<bool> by_name_;
  };

  using NameSet = std::set<std::string, std::less<>>;

  void add(const Source& source, const Wanted& wanted) {
    if (wanted.kind == SourceKind::op) {
      operators_.push_back(wanted.name);
      return;
    }
    has_notes_ = true;
    if (wanted.family.empty()) {
      last_parts_.emplace(text::last_part(wanted.name));
    } else {
      families_.insert(wanted.family);
    }
    // The text names an operator after all if the graph has calls in that namespace.
    if (!source.kind() && may_name_operator(wanted.name))
      operators_.emplace_back(parse_operator_name(wanted.name).space);
  }

  [[nodiscard]] bool has_last_part(std::string_view name) const {
    // This runs for every frame of every node, and the two bit sets turn most names away.
    if (name.empty() || !last_characters_[static_cast<unsigned char>(name.back())]) return false;
    const std::string_view part = text::last_part(name);
    return lengths_[part.size() % lengths_.size()] && last_parts_.contains(part);
  }

  [[nodiscard]] bool is_named(const MetadataView& meta) const {
    if (last_parts_.empty()) return false;
    if (!meta.source_fn_stack.empty() && has_last_part(meta.source_fn_stack.back().callable)) return true;
    return std::ranges::any_of(meta.nn_module_stack,
                               [&](const ModuleFrame& frame) { return has_last_part(frame.class_name); });
  }

  /// Whether a note may count the call.
  [[nodiscard]] bool is_noted(const MetadataView& meta) const {
    const MissingFacts missing = missing_facts(meta);
    return has_notes_ && (missing.module || missing.is_inlined || (missing.function && !families_.empty()));
  }

  bool is_in_family(const MetadataView& meta) {
    if (families_.empty()) return false;
    if (meta.torch_fn) {
      const auto test = [&] { return families_.contains(family_of_name(torch_fn_name(*meta.torch_fn))); };
      if (by_torch_fn_.of(meta.torch_fn->callable, test)) return true;
    }
    if (meta.source_fn_stack.empty()) return false;
    const std::string_view callable = meta.source_fn_stack.back().callable;
    return by_callable_.of(callable, [&] {
      return families_.contains(family_of_source(expand_short_form(context_.rules.rename(callable))));
    });
  }

  bool is_called(Op op, std::string_view target) {
    if (target.ends_with(inner_tensor_operator)) return true;
    constexpr std::string_view aten_prefix = "torch.ops.aten.";
    // A family goes by a call's target only if that is renamed, which ATen's never is.
    if (operators_.empty() && (families_.empty() || target.starts_with(aten_prefix))) return false;
    return (op == Op::call_function ? by_function_ : by_method_).of(target, [&] {
      // A graph of this one call spells and describes the target as the whole graph would.
      GraphBuilder builder;
      builder.add({.name = "call", .op = op, .target = target});
      const Graph graph = builder.build();
      const Node call = graph.nodes().front();
      const Operators operators(graph, context_);
      const Operator& called = operators[call];
      const auto names_it = [&](const std::string& wanted) { return is_operator(called.name, wanted); };
      return is_wrapper_target(call.target()) || std::ranges::any_of(operators_, names_it) ||
             (called.name != call.target() && families_.contains(called.family));
    });
  }

  Context context_;
  bool is_compat_;
  bool needs_all_;
  /// Whether a source other than an operator is wanted.
  bool has_notes_ = false;
  bool has_seen_source_ = false;
  /// Of the wanted classes, and of the functions that go by their names.
  NameSet last_parts_;
  std::bitset<UCHAR_MAX + 1> last_characters_;
  std::bitset<64> lengths_;
  NameSet families_;
  /// Operators and namespaces.
  std::vector<std::string> operators_;
  NameVerdicts by_torch_fn_, by_callable_, by_function_, by_method_;
};

SourceScreen::SourceScreen(const std::vector<Source>& wanted_sources, Mode mode, const Provenance& provenance)
    : criteria_(std::make_unique<Criteria>(wanted_sources, mode == Mode::compat, provenance)) {}

SourceScreen::~SourceScreen() = default;

bool SourceScreen::needs(Op op, std::string_view target, const MetadataView& meta) {
  return criteria_->needs(op, target, meta);
}

bool SourceScreen::needs_frame(std::string_view class_name) const {
  return criteria_->needs_frame(class_name);
}

}  // namespace fxpart
