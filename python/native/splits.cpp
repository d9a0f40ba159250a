// In-place effects and backend splits.

#include <algorithm>
#include <array>

#include "session.hpp"

namespace fxpart::python {
namespace {

Support ask_about_each_call(const Session& session, py::handle predicate) {
  std::vector<bool> is_supported(session.graph().size());
  for (const Node node : session.graph().nodes())
    is_supported[node.index()] = node.is_call() && !node.is_getitem() && session.ask(predicate, node);
  return [answers = std::move(is_supported)](Node node) { return Verdict(answers[node.index()]); };
}

/// A Python predicate is asked about every call at once, so that the request needs no GIL.
SplitRequest read_split_request(const Session& session, py::handle given) {
  const py::object support = given.attr("support");
  SplitRequest request;
  if (PyCallable_Check(support.ptr()) != 0) {
    request.support = ask_about_each_call(session, support);
  } else {
    const SupportRules rules = read_support(support);
    request = without_gil([&] { return rules.for_graph(session.graph(), session.context()); });
    warn(request.warnings);
  }
  for (const py::handle nodes : given.attr("keep_together"))
    request.options.keep_together.push_back(make_region(session.nodes(nodes)));
  if (const py::object size = given.attr("min_size"); !size.is_none())
    request.options.min_size = size.cast<std::size_t>();
  request.options.connected = request.options.connected || py::bool_(given.attr("connected"));
  return request;
}

py::object effects_of(py::handle owner) {
  const Session session(owner);
  Effects effects = without_gil([&] { return Effects(session.graph(), session.context()); });
  const auto wrap_effect = [&](const Effect& effect) {
    return session.make("Effect", effect.node, effect.input, to_string(effect.basis));
  };
  const auto wrap_mutation = [&](const Mutation& one) {
    return session.make("Mutation", one.input, one.writers);
  };
  py::object report =
      session.make("Effects", Session::list(effects.writes(), wrap_effect),
                   Session::list(effects.aliases(), wrap_effect), effects.storage_groups(),
                   Session::list(effects.orderings(), [&](const Ordering& one) { return session.wrap(one); }),
                   Session::list(effects.mutations(), wrap_mutation), effects.contradictions(),
                   Session::list(effects.unknown_operators(), to_str));
  return session.with_table(std::move(report), std::move(effects));
}

std::vector<Node> with_getitems(Node call) {
  std::vector<Node> nodes{call};
  for (std::size_t i = 0; i < nodes.size(); ++i)
    std::ranges::copy_if(nodes[i].users(), std::back_inserter(nodes), &Node::is_getitem);
  return nodes;
}

py::object wrap_schedule(const Session& session, const Schedule& schedule, const py::list& partitions) {
  const auto wrap_step = [&](const Schedule::Step& step) {
    return step.partition
               ? session.make("Step", *step.partition, py::object(partitions[*step.partition].attr("nodes")))
               : session.make("Step", py::none(), with_getitems(step.node));
  };
  return session.make("Schedule", schedule.subgraph->path, schedule.partitions, schedule.bytes,
                      Session::list(schedule.order, wrap_step), schedule.fewest, schedule.proof);
}

py::object split_of(py::handle owner, py::handle given) {
  const Session session(owner);
  const SplitRequest request = read_split_request(session, given);
  Split result = without_gil(
      [&] { return split(session.graph(), request.support, request.options, session.context()); });
  const py::list partitions = session.wrap(result.partitions);
  const auto wrap_fallback = [&](const Fallback& one) {
    return session.make("Fallback", one.node, one.reason);
  };
  const auto wrap_conflict = [&](const Conflict& conflict) {
    const auto wrap_region = [&](std::size_t index) {
      return session.wrap(request.options.keep_together[index]);
    };
    return session.make("Conflict", Session::list(conflict.regions, wrap_region), conflict.cycle);
  };
  py::object report = session.make(
      "Split", partitions, Session::list(result.fallbacks, wrap_fallback),
      Session::list(result.schedules,
                    [&](const Schedule& one) { return wrap_schedule(session, one, partitions); }),
      Session::list(result.conflicts, wrap_conflict), result.delegated_calls, result.bytes,
      result.unknown_operators);
  return session.with_table(std::move(report), std::move(result));
}

py::object suggestions_of(py::handle owner, py::handle given) {
  const Session session(owner);
  const SplitRequest request = read_split_request(session, given);
  const std::vector<Suggestion> suggestions = without_gil([&] {
    return suggest_operators(session.graph(), request.support, request.options, session.context());
  });
  return Session::list(suggestions, [&](const Suggestion& one) {
    return session.make("Suggestion", one.op, one.calls, one.partitions);
  });
}

py::object violations_of(py::handle owner, py::handle given) {
  const Session session(owner);
  std::vector<std::vector<Node>> partitions;
  for (const py::handle nodes : given) partitions.push_back(session.nodes(nodes));
  const std::vector<Violation> violations =
      without_gil([&] { return validate_partitions(session.graph(), partitions, session.context()); });
  return Session::list(violations, [&](const Violation& one) {
    constexpr std::array<std::string_view, 3> kinds{"membership", "cycle", "hazard"};
    return session.make("Violation", kinds.at(static_cast<std::size_t>(one.kind)), one.message,
                        one.partitions, one.nodes, one.hazards);
  });
}

bool has_orderings(py::handle owner) {
  const Session session(owner);
  return without_gil([&] { return !Effects(session.graph(), session.context()).orderings().empty(); });
}

}  // namespace

void bind_splits(py::module_& module) {
  module.def("effects", effects_of);
  module.def("has_orderings", has_orderings);
  module.def("split", split_of);
  module.def("suggest_operators", suggestions_of);
  module.def("validate_partitions", violations_of);
}

}  // namespace fxpart::python
