#include "ops/observed.hpp"

#include <span>
#include <string>

#include "support/embedded.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

void add_word(Observed& observed, std::string_view word) {
  const std::vector<std::string_view> parts = text::split(word, ':');
  if (parts[0] == "write")
    observed.writes.push_back({parts.at(2), text::to_integer<std::size_t>(parts.at(1))});
  if (parts[0] == "write_if" || parts[0] == "draw_if") {
    auto& switches = parts[0] == "write_if" ? observed.write_switches : observed.draw_switches;
    switches.push_back({parts.at(1), text::to_integer<std::size_t>(parts.at(2)), parts.at(3) == "1"});
  }
  if (word == "alias_first") observed.aliases = Observed::Aliases::first_argument;
  if (word == "alias_any") observed.aliases = Observed::Aliases::any_argument;
  observed.writes_state |= word == "write_state";
  observed.draws |= word == "draw";
  observed.aliases_if_alone |= word == "alias_if_alone";
  observed.aliases_unless_drawn |= word == "alias_unless_drawn";
  observed.fakes_hide_alias |= word == "fakes_hide_alias";
  observed.results_alias |= word == "results_alias";
  observed.returns_tuple |= word == "tuple";
}

std::optional<Observed> find_observed(std::string_view key) {
  const std::string_view line = first_line_from(embedded_file("effects.txt"), key);
  const std::vector<std::string_view> words = text::split(line, ' ');
  if (key.empty() || words.front() != key) return std::nullopt;
  Observed observed;
  for (const std::string_view word : std::span(words).subspan(1)) add_word(observed, word);
  return observed;
}

/// The packages whose functions are Tensor's methods or are written in C.
bool shares_bare_names(std::string_view package) {
  return text::is_one_of(
      package, {"torch", "torch.Tensor", "torch._tensor", "torch._C._nn", "torch._C._linalg", "torch._C._fft",
                "torch._C._special", "torch._C._sparse", "torch._C._nested"});
}

}  // namespace

std::optional<Observed> observed_operator(std::string_view packet) { return find_observed(packet); }

std::optional<Observed> observed_function(std::string_view name) {
  const std::string_view package = text::qualifier(name);
  if (!package.empty() && package != "operator" && !text::has_dotted_prefix(package, "torch"))
    return std::nullopt;
  if (std::optional<Observed> exact = find_observed(name)) return exact;
  return shares_bare_names(package) ? find_observed(text::last_part(name)) : std::nullopt;
}

std::optional<Observed> observed_attribute(std::string_view name) {
  return find_observed(std::string(".").append(name));
}

std::optional<Observed> observed_layer(std::string_view class_name) {
  const std::string_view package = text::qualifier(class_name);
  if (!text::is_one_of(package, {"nn", "torch.nn"}) && !package.starts_with("torch.nn.modules."))
    return std::nullopt;
  return find_observed(std::string("nn.").append(text::last_part(class_name)));
}

}  // namespace fxpart
