// pattern    = { "def" definition ";" } choice { ";" choice }
// definition = name "(" [ name { "," name } ] ")" "=" choice
// choice     = [ name ":" ] postfix { "|" postfix }
// postfix    = primary { "?" | "{" condition { "," condition } "}" }
// primary    = source { "|" source } [ "?" | "*" ] "(" arguments ")"
//            | name | constant | list | "(" choice ")"
// argument   = choice | name "=" choice | name comparison constant
// condition  = [ "!" ] name | name [ "[" integer "]" ] [ "%" integer ] comparison value { "|" value }

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <map>
#include <type_traits>

#include "fxpart/error.hpp"
#include "match/pattern_lexer.hpp"
#include "match/pattern_node.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

using TokenKind = Token::Kind;

/// A definition is parsed again at each use, with its parameters bound.
struct Definition {
  std::string name;
  std::vector<std::string> parameters;
  TokenCursor body;
};

struct Shared {
  std::vector<Definition> definitions;
  std::size_t hidden_names = 0;
  std::size_t depth = 0;
  std::size_t expansions = 0;
};

class Parser : TokenCursor {
 public:
  Parser(TokenCursor start, Shared& shared)
      : TokenCursor(std::move(start)), shared_(shared), visible_(shared.definitions.size()) {}
  Parser(std::string_view source, Shared& shared)
      : Parser(TokenCursor(std::make_shared<Script>(source)), shared) {}

  Pattern whole_pattern() {
    while (skip_def()) {
      definition();
      expect(";", "';' and then the pattern");
    }
    std::vector<Pattern> roots{root()};
    while (accept(";") && peek().kind != TokenKind::end) roots.push_back(root());
    expect_end();
    return at_token(script()->tokens.front(), [&] { return Pattern::outputs(std::move(roots)); });
  }

  void whole_definition() {
    skip_def();
    definition();
    expect_end();
  }

  std::vector<Condition> whole_conditions() {
    std::vector<Condition> conditions;
    while (conditions.empty() || accept(",")) {
      const Token& first = peek();
      conditions.push_back(condition());
      at_token(first, [&] { detail::normalize(conditions.back()); });
    }
    if (peek().kind != TokenKind::end) expected("',' or the end");
    return conditions;
  }

 private:
  /// Gives the place of `token` to what Pattern's functions refuse.
  template <class Make>
  // NOLINTNEXTLINE(modernize-use-nodiscard): `make` may return nothing.
  std::invoke_result_t<Make> at_token(const Token& token, const Make& make) const {
    try {
      return make();
    } catch (const PatternError&) {
      throw;
    } catch (const QueryError& error) {
      fail(token, error.what());
    }
  }

  void expect_end() const {
    if (peek().kind != TokenKind::end) expected("'|', ';' or the end");
  }

  std::string plain_name(std::string_view what) {
    if (peek().kind != TokenKind::name || peek().text.find('.') != text::npos) expected(what);
    return take().text;
  }

  bool skip_def() {
    const bool is_def =
        peek().kind == TokenKind::name && peek().text == "def" && peek(1).kind == TokenKind::name;
    if (is_def) take();
    return is_def;
  }

  void definition() {
    std::string name = plain_name("the name of the definition");
    std::vector<std::string> parameters;
    expect("(", "'(' and the parameters");
    until(")", [&] { parameters.push_back(plain_name("a parameter")); });
    expect("=", "'=' and the body");
    Definition made{std::move(name), std::move(parameters), TokenCursor(script(), position())};
    choice();
    shared_.definitions.push_back(std::move(made));
    visible_ = shared_.definitions.size();
  }

  Pattern root() {
    const Token& first = peek();
    Pattern pattern = choice();
    if (!has_call(pattern) && !has_root_) {
      fail(first, first.kind == TokenKind::name
                      ? fmt::format("a pattern needs a call, such as {}(x); a bare name only captures a node",
                                    first.text)
                      : "a pattern needs a call, such as relu(x)");
    }
    has_root_ = true;
    return pattern;
  }

  static bool has_call(const Pattern& pattern) {
    return pattern.node().kind == detail::PatternNode::Kind::call ||
           std::ranges::any_of(pattern.node().children, has_call);
  }

  Pattern choice() {
    constexpr std::size_t deepest = 128;
    const Token& first = peek();
    if (++shared_.depth > deepest) fail(first, "the pattern is nested too deep");
    std::string name;
    if (first.kind == TokenKind::name && peek(1).is(":")) {
      name = plain_name("a name without dots");
      take();
    }
    std::vector<Pattern> alternatives{postfix()};
    while (accept("|")) alternatives.push_back(postfix());
    --shared_.depth;
    return at_token(first, [&] {
      const Pattern either = Pattern::either(std::move(alternatives));
      return name.empty() || name == "_" ? either : either.named(name);
    });
  }

  Pattern postfix() {
    const Token& first = peek();
    Pattern pattern = at_token(first, [&] { return primary(); });
    while (true) {
      if (accept("?")) {
        pattern = at_token(first, [&] { return pattern.or_none(); });
      } else if (accept("{")) {
        until("}", [&] { pattern = at_token(peek(), [&] { return pattern.where(condition()); }); });
      } else {
        return pattern;
      }
    }
  }

  [[nodiscard]] bool starts_call() const {
    const auto is_source = [&](std::size_t ahead) {
      return peek(ahead).kind == TokenKind::name || peek(ahead).kind == TokenKind::string;
    };
    std::size_t ahead = 0;
    while (is_source(ahead) && peek(ahead + 1).is("|")) ahead += 2;
    if (!is_source(ahead)) return false;
    return peek(ahead + (peek(ahead + 1).is("?") || peek(ahead + 1).is("*") ? 2 : 1)).is("(");
  }

  Pattern primary() {
    if (starts_call()) return call();
    if (accept("[")) return list();
    if (accept("(")) {
      Pattern inner = choice();
      expect(")", "')'");
      return inner;
    }
    if (std::optional<Argument> value = constant()) return Pattern::literal(std::move(*value));
    if (peek().kind == TokenKind::name && peek().text.find('.') != text::npos) {
      take();
      expected("'(' after the source");
    }
    const std::string name = plain_name("a call, a name or a constant");
    if (const auto bound = bindings_.find(name); bound != bindings_.end()) return bound->second;
    return name == "_" ? Pattern::any() : Pattern::capture(name);
  }

  Pattern list() {
    std::vector<Pattern> items;
    std::optional<Pattern> rest;
    until("]", [&] {
      if (rest) expected("']' after '...'");
      Pattern item = peek().is("...") ? Pattern::any() : choice();
      if (accept("...")) {
        rest = std::move(item);
      } else {
        items.push_back(std::move(item));
      }
    });
    return rest ? Pattern::list(std::move(items), *rest) : Pattern::list(std::move(items));
  }

  Pattern call() {
    const Token& first = peek();
    std::vector<std::string> sources{take().text};
    while (accept("|")) {
      if (bindings_.contains(sources.back()))
        fail(first, "a parameter before '|' reads as a source; put it in brackets");
      sources.push_back(take().text);
    }
    const bool is_optional = accept("?");
    const bool is_repeated = !is_optional && accept("*");
    take();
    std::vector<Pattern> args;
    Pattern::Keywords keywords;
    until(")", [&] { argument(args, keywords); });

    const std::span visible = std::span(shared_.definitions).first(visible_);
    const auto used = std::find_if(visible.rbegin(), visible.rend(), [&](const Definition& d) {
      return std::ranges::count(sources, d.name) > 0;
    });
    if (used != visible.rend()) {
      if (sources.size() > 1 || is_optional || is_repeated || !keywords.empty() ||
          args.size() != used->parameters.size()) {
        fail(first, fmt::format("{} is a definition; use it as {}({})", used->name, used->name,
                                fmt::join(used->parameters, ", ")));
      }
      return expand(static_cast<std::size_t>(visible.rend() - used) - 1, args, first);
    }
    const Pattern made = Pattern::call(std::move(sources), std::move(args), std::move(keywords));
    if (is_optional) return made.optional();
    return is_repeated ? made.repeated() : made;
  }

  void argument(std::vector<Pattern>& args, Pattern::Keywords& keywords) {
    const std::optional<Comparison> comparison =
        peek().kind == TokenKind::name ? comparison_at(1) : std::nullopt;
    if (!comparison) {
      if (!keywords.empty()) fail(peek(), "a positional argument cannot follow a named one");
      args.push_back(choice());
      return;
    }
    std::string name = plain_name("an argument's name");
    take();
    const auto compared = [&] {
      return Pattern::any().where({Condition::Subject::value, *comparison, values(false)});
    };
    keywords.emplace_back(std::move(name),
                          comparison == Comparison::equal ? choice() : at_token(peek(), compared));
  }

  Pattern expand(std::size_t index, const std::vector<Pattern>& args, const Token& use) {
    constexpr std::size_t most_expansions = 10'000;
    if (++shared_.expansions > most_expansions) fail(use, "the definitions expand too far");
    const Definition& definition = shared_.definitions[index];
    Parser body(definition.body, shared_);
    body.visible_ = index;
    for (std::size_t i = 0; i < args.size(); ++i) {
      // Every use of a parameter is the same node, which a hidden name ensures if no name does already.
      const bool needs_name = has_call(args[i]);
      body.bindings_.insert_or_assign(
          definition.parameters[i],
          needs_name ? args[i].named(fmt::format("#{}", shared_.hidden_names++)) : args[i]);
    }
    return body.choice();
  }

  [[nodiscard]] std::optional<Comparison> comparison_at(std::size_t ahead) const {
    const auto& symbols = detail::comparison_symbols;
    const auto* const found = std::ranges::find(symbols, peek(ahead).text);
    if (peek(ahead).kind != TokenKind::symbol || found == symbols.end()) return std::nullopt;
    return static_cast<Comparison>(found - symbols.begin());
  }

  Condition condition() {
    const bool is_negated = accept("!");
    const auto& names = detail::subject_names;
    const auto* const subject = std::ranges::find(names, peek().text);
    if (subject == names.end()) expected(fmt::format("a condition ({})", fmt::join(names, ", ")));
    take();
    Condition made{static_cast<Condition::Subject>(subject - names.begin()),
                   is_negated ? Comparison::not_equal : Comparison::equal};
    if (!detail::takes_values(made.subject)) return made;
    if (accept("[")) {
      made.axis = integer("an axis", std::numeric_limits<std::int64_t>::min());
      expect("]", "']'");
    }
    if (accept("%")) made.modulus = integer("a positive whole number", 1);
    const std::optional<Comparison> comparison = comparison_at(0);
    if (!comparison || is_negated) expected(is_negated ? "no '!' here, but '!='" : "'=' and a value");
    take();
    made.comparison = *comparison;
    made.values = values(detail::takes_names(made.subject));
    return made;
  }

  std::int64_t integer(std::string_view what, std::int64_t least) {
    const Argument value = peek_constant().value_or(Argument());
    const auto* whole = value.get_if<std::int64_t>();
    if (whole == nullptr || *whole < least) expected(what);
    take();
    return *whole;
  }

  Argument::List values(bool are_names) {
    Argument::List list;
    while (list.empty() || accept("|")) {
      if (are_names && (peek().kind == TokenKind::name || peek().kind == TokenKind::string)) {
        list.emplace_back(take().text);
      } else if (std::optional<Argument> value = are_names ? std::nullopt : constant()) {
        list.push_back(std::move(*value));
      } else {
        expected(are_names ? "a name or a quoted string" : "a constant");
      }
    }
    return list;
  }

  std::optional<Argument> constant() {
    std::optional<Argument> value = peek_constant();
    if (value) take();
    return value;
  }

  Shared& shared_;
  /// How many definitions may be used here. None sees itself, so none can recurse.
  std::size_t visible_;
  std::map<std::string, Pattern> bindings_;
  bool has_root_ = false;
};

}  // namespace

std::vector<Condition> Condition::parse(std::string_view text) {
  Shared shared;
  return Parser(text, shared).whole_conditions();
}

Pattern Pattern::parse(std::string_view text, const std::vector<std::string>& definitions) {
  Shared shared;
  for (const std::string& definition : definitions) Parser(definition, shared).whole_definition();
  return Parser(text, shared).whole_pattern();
}

}  // namespace fxpart
