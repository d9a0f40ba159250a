// What a rewrite did, as tables and as fields.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fxpart/fields.hpp"
#include "report/page.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

std::string title_of_step(const StepReport& step) {
  std::vector<std::string> counts;
  if (!step.replaced.empty()) counts.push_back(fmt::format("{} replaced", step.replaced.size()));
  if (!step.skipped.empty()) counts.push_back(fmt::format("{} left alone", step.skipped.size()));
  if (!step.erased.empty())
    counts.push_back(fmt::format("{} erased", text::counted(step.erased.size(), "node")));
  if (counts.empty()) return {};
  return fmt::format("{}{}{}", step.step, step.step.empty() ? "" : ": ", fmt::join(counts, ", "));
}

}  // namespace

std::string to_text(const Rewritten& rewritten, TextStyle style) {
  Page page(style);
  bool has_news = false;
  for (const StepReport& step : rewritten.steps) {
    const std::string title = title_of_step(step);
    if (title.empty()) continue;
    has_news = true;
    page.heading(title);
    std::vector<Row> replaced;
    replaced.reserve(step.replaced.size());
    for (const RewrittenMatch& match : step.replaced)
      replaced.push_back({match.graph, match.module, page.list(match.nodes), page.list(match.new_nodes)});
    page.excerpt({"graph", "module", "replaced", "with"}, std::move(replaced));
    std::vector<Row> skipped;
    skipped.reserve(step.skipped.size());
    for (const RewrittenMatch& match : step.skipped)
      skipped.push_back({match.graph, match.module, page.list(match.nodes), match.reason});
    page.excerpt({"graph", "module", "left alone", "because"}, std::move(skipped));
    if (!step.erased.empty()) page.table({""}, {{page.list(step.erased)}});
  }
  if (!has_news) page.heading("Nothing to rewrite");
  return page.take();
}

namespace fields {

Record describe(const Rewritten& rewritten) {
  const auto describe_replaced = [](const RewrittenMatch& match) -> Record {
    return {"ReplacedMatch",
            {{"graph", match.graph},
             {"module", match.module},
             {"nodes", match.nodes},
             {"new_nodes", match.new_nodes}}};
  };
  const auto describe_skipped = [](const RewrittenMatch& match) -> Record {
    return {
        "SkippedMatch",
        {{"graph", match.graph}, {"module", match.module}, {"nodes", match.nodes}, {"reason", match.reason}}};
  };
  const auto describe_step = [=](const StepReport& step) -> Record {
    return {"StepReport",
            {{"recipe", step.recipe},
             {"step", step.step},
             {"replaced", list_of(step.replaced, describe_replaced)},
             {"skipped", list_of(step.skipped, describe_skipped)},
             {"erased", step.erased}}};
  };
  return {"Rewritten", {{"steps", list_of(rewritten.steps, describe_step)}, {"notes", rewritten.notes}}};
}

}  // namespace fields
}  // namespace fxpart
