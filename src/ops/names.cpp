#include "ops/names.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "support/text.hpp"

namespace fxpart {
namespace {

bool is_binary_operator(std::string_view name) {
  return text::is_one_of(name, {"add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "matmul",
                                "and", "or", "xor", "lshift", "rshift"});
}

/// Drops the `r` of a reflected operator or the `i` of an augmented assignment.
std::string_view plain_operator(std::string_view name) {
  const bool marked = name.starts_with('r') || name.starts_with('i');
  return marked && is_binary_operator(name.substr(1)) ? name.substr(1) : name;
}

using Synonym = std::pair<std::string_view, std::string_view>;
constexpr auto synonyms = std::to_array<Synonym>({
    {"absolute", "abs"},
    {"and", "bitwise_and"},
    {"arccos", "acos"},
    {"arcsin", "asin"},
    {"arctan", "atan"},
    {"clip", "clamp"},
    {"concat", "cat"},
    {"concatenate", "cat"},
    {"divide", "div"},
    {"floordiv", "floor_divide"},
    {"greater", "gt"},
    {"greater_equal", "ge"},
    {"invert", "bitwise_not"},
    {"less", "lt"},
    {"less_equal", "le"},
    {"logsigmoid", "log_sigmoid"},
    {"lshift", "bitwise_left_shift"},
    {"mod", "remainder"},
    {"multiply", "mul"},
    {"negative", "neg"},
    {"not_equal", "ne"},
    {"or", "bitwise_or"},
    {"rshift", "bitwise_right_shift"},
    {"subtract", "sub"},
    {"true_divide", "div"},
    {"truediv", "div"},
    {"xor", "bitwise_xor"},
});

}  // namespace

OperatorName parse_operator_name(std::string_view name) {
  const std::size_t first = name.find('.');
  if (first == text::npos) return {{}, name, {}};
  const std::string_view rest = name.substr(first + 1);
  const std::size_t second = rest.find('.');
  return {name.substr(0, first), rest.substr(0, second), second == text::npos ? "" : rest.substr(second + 1)};
}

bool is_python_callable(const OperatorName& name) {
  return name.space.empty() || name.space == "torch" || name.overload.find('.') != text::npos;
}

bool is_operator(std::string_view target, std::string_view wanted) {
  if (text::has_dotted_prefix(target, wanted)) return true;
  return text::consume(wanted, target) && wanted == ".default";
}

bool is_in_place_name(std::string_view name) {
  if (name.starts_with("__") && name.ends_with("__")) {
    return name.starts_with("__i") && is_binary_operator(name.substr(3, name.size() - 5));
  }
  return name.size() > 1 && name.ends_with('_');
}

std::string family_of_name(std::string_view name) {
  if (name.size() > 4 && name.starts_with("__") && name.ends_with("__")) {
    name = name.substr(2, name.size() - 4);
  } else if (name.size() > 1 && name.ends_with('_')) {
    name.remove_suffix(1);
  }
  name = plain_operator(name);
  const auto* const synonym = std::ranges::find(synonyms, name, &Synonym::first);
  return std::string(synonym != synonyms.end() ? synonym->second : name);
}

std::string family_of_callable(std::string_view callable) {
  if (text::consume(callable, "torch.ops.")) return family_of_name(parse_operator_name(callable).base);
  // These packages re-export functions whose real names start with the package's.
  const std::string_view package = text::qualifier(callable);
  if (text::is_one_of(package, {"torch.linalg", "torch.fft", "torch.special"})) {
    return std::string(text::last_part(package)).append("_").append(text::last_part(callable));
  }
  return family_of_name(text::last_part(callable));
}

bool is_cast_family(std::string_view family) {
  return text::is_one_of(family, {"to", "_to_copy", "type_as", "contiguous", "clone", "_to_dim_order_copy",
                                  "_clone_dim_order", "convert_element_type", "lift_fresh_copy"});
}

bool is_dtype_name(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_first_of("0123456789"));
  const std::string_view rest = name.substr(stem.size());
  const bool has_width = text::is_one_of(rest.substr(0, rest.find_first_of("_x")),
                                         {"1", "2", "3", "4", "5", "6", "7", "8", "16", "32", "64", "128"});
  return name == "bool" || (has_width && text::is_one_of(stem, {"float", "bfloat", "int", "uint", "qint",
                                                                "quint", "complex", "bits"}));
}

bool is_framework_callable(std::string_view callable) {
  return text::is_one_of(callable.substr(0, callable.find('.')), {"torch", "operator", "_operator"});
}

}  // namespace fxpart
