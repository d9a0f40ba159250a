// PyTorch's schema notation: `ns::name.overload(Type name=default, *, ...) -> (Type name, ...)`.

#include <fmt/format.h>

#include <array>
#include <charconv>

#include "fxpart/error.hpp"
#include "fxpart/schema.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

constexpr std::size_t longest_fixed_list = 64;

/// Schemas print these types' defaults as the numbers that c10 gives them.
Argument enumerator(std::string_view type, std::int64_t code) {
  constexpr std::array dtypes{"uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"};
  constexpr std::array formats{"contiguous_format", "preserve_format", "channels_last", "channels_last_3d"};
  const auto at = static_cast<std::size_t>(code);
  if (type.starts_with("ScalarType") && at < dtypes.size())
    return Literal{fmt::format("torch.{}", dtypes.at(at))};
  if (type.starts_with("MemoryFormat") && at < formats.size()) {
    return Literal{fmt::format("torch.{}", formats.at(at))};
  }
  if (type.starts_with("Layout") && code == 0) return Literal{"torch.strided"};
  return code;
}

class SchemaParser {
 public:
  explicit SchemaParser(std::string_view text) : text_(text), rest_(text) {}

  Schema parse() {
    Schema schema;
    schema.name = name("a namespace");
    expect("::");
    schema.name.append(".").append(name("an operator name"));
    if (lacks_overload(schema.name)) schema.name += ".default";
    expect("(");
    schema.arguments = parameters(/*are_results=*/false);
    expect("->");
    if (accept("(")) {
      schema.returns = parameters(/*are_results=*/true);
    } else if (!accept("...")) {
      schema.returns.push_back(parameter(/*is_result=*/true));
    }
    if (!text::trim(rest_).empty()) fail("the end of the schema");
    return schema;
  }

 private:
  static bool lacks_overload(std::string_view name) { return name.find('.') == name.rfind('.'); }

  [[noreturn]] void fail(std::string_view expected) const {
    throw InputError(
        InputError::Kind::malformed, fmt::format("column {} of the schema", text_.size() - rest_.size() + 1),
        fmt::format("expected {}, as in 'mylib::scale_(Tensor(a!) x, float by=1.0) -> Tensor(a!)'",
                    expected));
  }

  void skip_spaces() {
    while (!rest_.empty() && text::is_space(rest_.front())) rest_.remove_prefix(1);
  }

  bool accept(std::string_view token) {
    skip_spaces();
    return text::consume(rest_, token);
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("'{}'", token));
  }

  /// A run of letters, digits, underscores and `extra`.
  std::string_view run(std::string_view extra) {
    skip_spaces();
    std::size_t length = 0;
    while (length < rest_.size() && (text::is_word(rest_[length]) || extra.find(rest_[length]) != text::npos))
      ++length;
    const std::string_view found = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return found;
  }

  std::string_view name(std::string_view what) {
    const std::string_view found = run(".");
    if (found.empty()) fail(what);
    return found;
  }

  /// The bracketed group that comes next, with its brackets.
  std::string_view group() {
    int depth = 0;
    for (std::size_t i = 0; i < rest_.size(); ++i) {
      if (rest_[i] == '(' || rest_[i] == '[') ++depth;
      if ((rest_[i] == ')' || rest_[i] == ']') && --depth == 0) {
        const std::string_view found = rest_.substr(0, i + 1);
        rest_.remove_prefix(i + 1);
        return found;
      }
    }
    fail("a closing bracket");
  }

  /// `a`, `a!`, `a|b` or `a -> *`. What follows an arrow holds only after the call.
  static void annotate(SchemaArgument& argument, std::string_view annotation) {
    annotation = text::trim(annotation.substr(0, annotation.find("->")));
    if (annotation.ends_with('!')) {
      argument.is_written = true;
      annotation.remove_suffix(1);
    }
    for (const std::string_view set : text::split(annotation, '|')) {
      if (!text::trim(set).empty()) argument.alias_sets.emplace_back(text::trim(set));
    }
  }

  void type(SchemaArgument& argument) {
    skip_spaces();
    argument.type = rest_.starts_with('(') ? group() : name("a type");
    if (text::is_one_of(argument.type, {"Dict", "Future", "RRef", "Union", "Await"}))
      argument.type += group();
    while (!rest_.empty()) {
      if (rest_.starts_with('(')) {
        const std::string_view annotation = group();
        annotate(argument, annotation.substr(1, annotation.size() - 2));
      } else if (rest_.starts_with('[')) {
        argument.type += group();
      } else if (text::consume(rest_, "?")) {
        argument.type += '?';
      } else if (text::consume(rest_, "!")) {
        argument.is_written = true;
      } else {
        break;
      }
    }
  }

  std::string quoted(char quote) {
    std::string value;
    while (!text::consume(rest_, std::string_view(&quote, 1))) {
      text::consume(rest_, "\\");
      if (rest_.empty()) fail("a closing quote");
      value += rest_.front();
      rest_.remove_prefix(1);
    }
    return value;
  }

  Argument scalar(std::string_view type) {
    if (accept("\"")) return quoted('"');
    if (accept("'")) return quoted('\'');
    const std::string_view word = run(".+-");
    if (word.empty()) fail("a default value");
    if (word == "None") return {};
    if (word == "True" || word == "False") return word == "True";
    if (word == "Mean") return 1;
    const std::optional<std::int64_t> integer = text::to_integer<std::int64_t>(word);
    if (integer && !type.starts_with("float")) return enumerator(type, *integer);
    if (const std::optional<double> real = text::to_real(word)) return *real;
    return Literal{fmt::format("torch.{}", word == "long" ? "int64" : word)};
  }

  Argument default_value(std::string_view type) {
    Argument::List items;
    if (accept("[")) {
      while (!accept("]")) {
        if (!items.empty()) expect(",");
        items.push_back(scalar(type));
      }
      return Argument::list(std::move(items));
    }
    // In `int[2] stride=1` the one number stands for every element.
    Argument value = scalar(type);
    std::size_t length = 0;
    const std::string_view size = type.substr(type.find('[') + 1);
    std::from_chars(size.data(), size.data() + size.size(), length);
    if (length == 0 || length > longest_fixed_list || value.is_none()) return value;
    return Argument::list(Argument::List(length, value));
  }

  SchemaArgument parameter(bool is_result) {
    SchemaArgument argument;
    type(argument);
    argument.name = is_result ? run("") : name("an argument name");
    if (!is_result && accept("=")) argument.default_value = default_value(argument.type);
    return argument;
  }

  std::vector<SchemaArgument> parameters(bool are_results) {
    std::vector<SchemaArgument> list;
    if (accept(")")) return list;
    list.reserve(are_results ? 1 : 4);
    for (bool keyword_only = false;;) {
      if (accept("*")) {
        keyword_only = true;
      } else if (!accept("...")) {
        list.push_back(parameter(are_results));
        list.back().keyword_only = keyword_only;
      }
      if (accept(")")) return list;
      if (!accept(",")) fail("',' or ')'");
    }
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

Schema Schema::parse(std::string_view text) { return SchemaParser(text).parse(); }

}  // namespace fxpart
