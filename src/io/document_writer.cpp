// The parts of export JSON around the graph: the signature, and how the program is called.

#include "io/document_writer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "fxpart/error.hpp"
#include "graph/subgraphs.hpp"
#include "io/body_writer.hpp"
#include "io/export_encoding.hpp"
#include "io/piece_sizes.hpp"
#include "support/text.hpp"

namespace fxpart::exported {
namespace {

using detail::ProgramAccess;

std::string tuple_spec(const std::vector<std::string_view>& items) {
  return fmt::format(R"({{"type": "builtins.tuple", "context": "null", "children_spec": [{}]}})",
                     fmt::join(items, ", "));
}

std::string flat_tuple_spec(std::size_t length) {
  return tuple_spec(
      std::vector<std::string_view>(length, R"({"type": null, "context": null, "children_spec": []})"));
}

class DocumentWriter {
 public:
  DocumentWriter(const Program& program, std::vector<std::string>& notes, const Context& context)
      : graph_(program.graph()),
        piece_(ProgramAccess::piece(program)),
        document_(ProgramAccess::stored(program).document()),
        notes_(notes),
        context_(context),
        encoder_(document_, document_.body(piece_ != nullptr ? piece_->home : "")) {}

  JsonOutput run() {
    piece_ != nullptr ? write_piece() : write_whole();
    return std::move(out_);
  }

 private:
  void write_whole() {
    const auto write_signature = [&] {
      out_.patched(document_.signature(), {{"input_specs", [&] { write_input_specs(); }},
                                           {"output_specs", [&] { write_old_output_specs(); }}});
    };
    const auto write_module = [&] {
      out_.patched(module_json(),
                   {{"graph", [&] { write_body(out_, graph_.top(), "", document_, context_); }},
                    {"signature", write_signature},
                    {"module_call_graph", [&] { write_old_module_calls(); }}});
    };
    out_.patched(document_.json(), {{"graph_module", write_module}});
  }

  void write_piece() {
    JsonOutput written;
    write_body(written, graph_.top(), piece_->home, document_, context_);
    std::string body = written.text();
    const std::string ranges = rebind_sizes(body, graph_, document_);
    const auto write_signature = [&] {
      out_.patched(document_.signature(), {{"input_specs", [&] { write_input_specs(); }},
                                           {"output_specs", [&] { write_piece_output_specs(); }}});
    };
    const auto write_module = [&] {
      out_.patched(module_json(), {{"graph", [&] { out_.raw(body); }},
                                   {"signature", write_signature},
                                   {"module_call_graph", [&] { write_piece_module_calls(); }}});
    };
    // The guards speak of the whole program's inputs.
    out_.patched(document_.json(), {{"graph_module", write_module},
                                    {"range_constraints", [&] { out_.raw(ranges); }},
                                    {"guards_code", [&] { out_.raw("[]"); }}});
  }

  [[nodiscard]] const RawJson& module_json() const { return document_.json()["graph_module"]; }

  [[nodiscard]] bool is_token(Node placeholder) const {
    return std::ranges::count(piece_->tokens, placeholder.name()) != 0;
  }

  /// In a piece, whether the caller passes it.
  [[nodiscard]] bool is_passed(Node placeholder) const {
    return !placeholder.is_state() && !is_token(placeholder) &&
           std::ranges::count(piece_->objects, placeholder.name()) == 0;
  }

  void write_name_of(Node node) { out_.raw("{").member("name").string(node.name()).raw("}"); }

  /// Copies a spec, but for its `arg`, which is a whole argument in some kinds and a bare name in others.
  void write_spec_for(std::string_view old_spec, const Argument& value, Node owner) {
    const RawJson spec = RawJson::cut(old_spec, 3);
    const RawJson& fields = spec.choice();
    const auto write_arg = [&] {
      if (!fields["arg"]["name"]) return encoder_.argument(out_, value, owner);
      const Node node = owner.resolve(value);
      if (!node || node.value().kind != ValueKind::tensor)
        throw QueryError(fmt::format("the signature's {} must stay a tensor", fields.key));
      write_name_of(node);
    };
    out_.patched(spec, {{fields.key, [&] { out_.patched(fields, {{"arg", write_arg}}); }}});
  }

  void write_input_specs() {
    out_.list(graph_.top().placeholders, [&](Node placeholder) {
      const StoredNode* stored = document_.body("").find(placeholder.name());
      const bool is_constant =
          placeholder.value().kind == ValueKind::scalar && encoder_.table_of(placeholder).empty();
      if (piece_ == nullptr || is_constant || placeholder.value().kind == ValueKind::object) {
        if (stored == nullptr || stored->spec.empty() || (piece_ != nullptr && !piece_->home.empty()))
          refuse_node(placeholder, "only the original program's signature can pass such a value");
        out_.raw(stored->spec);
      } else if (placeholder.is_state()) {
        stored = document_.state(placeholder.state().name);
        if (stored == nullptr) refuse_node(placeholder, "the archive has no such weight");
        write_spec_for(stored->spec, placeholder.id(), placeholder);
      } else if (is_token(placeholder)) {
        write_token_spec(placeholder);
      } else {
        encoder_.reference(out_.raw(R"({"user_input": {"arg": )"), placeholder);
        out_.raw("}}");
      }
    });
  }

  void write_token_spec(Node token) {
    out_.raw(R"({"token": {"arg": )");
    write_name_of(token);
    out_.raw("}}");
  }

  void write_old_output_specs() {
    const std::span<const Argument> outputs = outputs_of(graph_.top());
    auto spec = document_.signature()["output_specs"].parts.begin();
    out_.list(outputs,
              [&](const Argument& value) { write_spec_for((spec++)->text, value, graph_.top().output); });
  }

  void write_mutation_spec(Node new_value, std::string_view target) {
    const auto& placeholders = graph_.top().placeholders;
    const auto state = std::ranges::find(placeholders, target, [](Node node) { return node.state().name; });
    const std::string_view kind = state == placeholders.end() ? "user_input" : to_string(state->state().kind);
    out_.raw(fmt::format(R"({{"{}_mutation": {{"arg": )", kind));
    write_name_of(new_value);
    out_.member(fmt::format("{}_name", kind)).string(target).raw("}}");
  }

  [[nodiscard]] std::span<const DeclaredMutation> mutations() const {
    const auto& declared = graph_.provenance().mutations;
    return declared ? std::span(*declared) : std::span<const DeclaredMutation>();
  }

  void write_piece_output_specs() {
    const Node output = graph_.top().output;
    const std::size_t tokens = piece_->tokens.size();
    std::size_t position = 0;
    out_.list(outputs_of(graph_.top()), [&](const Argument& value) {
      if (position < tokens + mutations().size() && !output.resolve(value))
        refuse_node(output, "a token or a mutation's new value must stay a tensor");
      if (position < tokens) {
        write_token_spec(output.resolve(value));
      } else if (position < tokens + mutations().size()) {
        write_mutation_spec(output.resolve(value), mutations()[position - tokens].target);
      } else {
        encoder_.argument(out_.raw(R"({"user_output": {"arg": )"), value, output);
        out_.raw("}}");
      }
      ++position;
    });
  }

  /// Whether every value that some JSON names is a node of the top graph.
  [[nodiscard]] bool names_present_nodes(const RawJson& json) const {
    if (text::is_one_of(json.key, {"name", "as_name"})) {
      const Node node = graph_.find(json.string());
      return node && node.subgraph().parent == nullptr;
    }
    return std::ranges::all_of(json.parts, [&](const RawJson& part) { return names_present_nodes(part); });
  }

  /// With `preserve_module_call_signature`, an entry names the values that enter and leave a module.
  void write_old_module_calls() {
    out_.list(module_json()["module_call_graph"].parts, [&](const RawJson& call) {
      const std::string path = call["fqn"].string();
      if (path.empty() || names_present_nodes(RawJson::cut(call["signature"].text, 4))) {
        out_.raw(call.text);
        return;
      }
      notes_.push_back(fmt::format(
          "the preserved call signature of {} is left out, since the edit replaced a value that it names",
          path));
      out_.patched(call, {{"signature", [&] { out_.raw("null"); }}});
    });
  }

  void write_piece_module_calls() {
    std::vector<std::string_view> passed;
    std::unordered_set<std::string_view> modules;
    for (const Node node : graph_.nodes()) {
      if (node.op() == Op::placeholder && node.subgraph().parent == nullptr && is_passed(node))
        passed.push_back(node.name());
      for (const ModuleFrame& frame : node.meta_view().nn_module_stack) modules.insert(frame.path);
    }
    const std::size_t returned = outputs_of(graph_.top()).size() - piece_->tokens.size() - mutations().size();
    const std::string no_keywords = R"({"type": "builtins.dict", "context": "[]", "children_spec": []})";
    const std::string arguments = flat_tuple_spec(passed.size());
    out_.raw(R"([{"fqn": "", "signature": {"inputs": [], "outputs": [])");
    out_.member("in_spec").string(fmt::format("[1, {}]", tuple_spec({arguments, no_keywords})));
    out_.member("out_spec").string(fmt::format("[1, {}]", flat_tuple_spec(returned)));
    out_.member("forward_arg_names")
        .list(passed, [&](std::string_view name) { out_.string(name); })
        .raw("}}");
    for (const RawJson& call : module_json()["module_call_graph"].parts) {
      if (const std::string path = call["fqn"].string(); !path.empty() && modules.contains(path))
        out_.item().patched(call, {{"signature", [&] { out_.raw("null"); }}});
    }
    out_.raw("]");
  }

  const Graph& graph_;
  const detail::PieceFacts* piece_;
  const StoredDocument& document_;
  std::vector<std::string>& notes_;
  const Context& context_;
  Encoder encoder_;
  JsonOutput out_;
};

}  // namespace

JsonOutput write_document(const Program& program, std::vector<std::string>& notes, const Context& context) {
  return DocumentWriter(program, notes, context).run();
}

}  // namespace fxpart::exported
