#include <fmt/format.h>

#include "fxpart/plan.hpp"
#include "io/archive_writer.hpp"
#include "io/output_file.hpp"
#include "io/stored_program.hpp"
#include "plan/plan.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

constexpr std::string_view plan_file = "plan.json";

std::string plan_json(const Plan& plan, const detail::CallingConvention& convention) {
  JsonOutput out;
  const auto names = [&](std::string_view key, const std::vector<std::string>& values) {
    out.member(key).list(values, [&](const std::string& name) { out.string(name); });
  };
  out.raw(R"({"format": "fxpart.plan", "version": 1)");
  names("inputs", plan.inputs);
  names("outputs", plan.outputs);
  out.member("steps").list(plan.steps, [&](const Plan::Step& step) {
    out.raw("\n  {").member("file").string(step.file).member("label").string(step.label);
    names("inputs", step.inputs);
    names("outputs", step.outputs);
    out.raw("}");
  });
  const auto copy = [&](std::string_view key, const RawJson& value) {
    if (value) out.raw(",\n").string(key).raw(": ").raw(value.text);
  };
  copy("guards", convention.guards);
  for (const char* key : {"forward_arg_names", "in_spec", "out_spec"}) copy(key, convention.signature[key]);
  return out.raw("}\n").text();
}

bool is_file_of_plan(const std::filesystem::path& file) {
  const std::string name = file.filename().string();
  std::string_view rest = name;
  return std::filesystem::is_regular_file(file) &&
         (name == plan_file ||
          (rest.ends_with(".pt2") && text::consume(rest, "step_") && text::is_number(text::qualifier(rest))));
}

}  // namespace

Plan save_plan(const Program& program, std::span<const PlanStep> steps, const std::filesystem::path& folder,
               const WriteOptions& options, const Context& context, Routing routing) {
  const ProgramRoles roles(program);
  PlanLayout layout = lay_out_plan(program, roles, steps, routing, context);
  Plan& plan = layout.plan;
  const auto fill = [&](const AddFile& add_file) {
    for (std::size_t step = 0; step < plan.steps.size(); ++step) {
      const Program piece = build_piece(program, roles, std::move(layout.pieces[step]), context);
      add_file(plan.steps[step].file,
               [&](int descriptor) { write_program(descriptor, piece, plan.notes, context); });
    }
    add_file(std::string(plan_file), [&](int descriptor) {
      system::write_at(descriptor, 0, plan_json(plan, detail::ProgramAccess::calling_convention(program)));
    });
    context.cancellation.poll();
  };
  write_folder(folder, fill, [&](const std::filesystem::path& old) -> std::string {
    const std::string name = old.filename().string();
    if (std::error_code ignored;
        std::filesystem::equivalent(old, detail::ProgramAccess::stored(program).file, ignored))
      return fmt::format("it holds the input, {}; name another folder", name);
    if (!is_file_of_plan(old))
      return fmt::format("it holds {}, which is no part of a plan; name another folder", name);
    if (options.force) return "";
    return "it holds a plan; name another folder, or replace it with --force (in a program, the option "
           "force)";
  });
  return std::move(plan);
}

}  // namespace fxpart
