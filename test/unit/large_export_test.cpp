#include "large_export.hpp"

#include <thread>

#include "fxpart/json.hpp"

namespace fxpart::test {
namespace {

/// The graph as JSON, or the error.
struct Opened {
  std::string result;
  bool in_pieces = false;
};

Opened open_text(const std::string& text) {
  Opened opened;
  const auto note = [&](LogLevel /*level*/, std::string_view line) {
    if (line.ends_with(" pieces")) opened.in_pieces = true;
  };
  try {
    opened.result = nlohmann::json(load_buffer(text, {}, {.log = {note, LogLevel::debug}})).dump();
  } catch (const InputError& error) {
    opened.result = error.what();
  }
  return opened;
}

/// The slow twin. A tab in place of a space hides where the nodes end, so the text is read in one pass.
std::string open_in_one_pass(std::string text) {
  constexpr std::string_view marker = R"( "tensor_values")";
  for (std::size_t at = 0; (at = text.find(marker, at)) != std::string::npos;) text[at] = '\t';
  const Opened opened = open_text(text);
  REQUIRE(!opened.in_pieces);
  return opened.result;
}

TEST_CASE("large export: pieces give the graph that one pass gives") {
  for (unsigned seed = 0; seed < 3; ++seed) {
    Random random(seed);
    const std::string text = large_export(random);
    const Opened opened = open_text(text);
    CHECK(opened.in_pieces);
    CHECK((opened.result == open_in_one_pass(text)));
  }
}

TEST_CASE("large export: damage and misleading text give what one pass gives") {
  Random random(1);
  const std::string whole = large_export(random);
  const std::vector<std::pair<std::string, std::string>> edits{
      {R"(, {"target": )", R"(,, {"target": )"},
      {R"(, {"target": )", R"(], [{"target": )"},
      {R"("nodes": [)", R"("nodes": [, )"},
      {R"("nodes": [)", R"("later": {"nodes": [1]}, "nodes": [)"},
      {R"("metadata")", R"("later": [")" + std::string(200'000, 'x') + R"(", {"target": 1}], "metadata")"},
      {R"("metadata")", R"("later": )" + std::string(2000, '[') + std::string(2000, ']') + R"(, "metadata")"},
      {R"("dtype": 7)", R"("dtype": 07)"},
      {R"(\n")", R"(\ud83d")"},
      {R"({"as_name": "s)", R"({"as_name": "lib_f_default", "later": "s)"},
      {R"({"as_name": "s)", R"({"as_name": "f_default", "later": "s)"},
      {R"("arg": {"as_tensor": {"name": "t)", R"("arg": {"as_tensor": {"name": "absent)"},
  };
  for (const auto& edit : edits) {
    std::string text = whole;
    std::size_t at = text.find(edit.first, random.below(text.size()));
    if (at == std::string::npos) at = text.find(edit.first);
    text.replace(at, edit.first.size(), edit.second);
    INFO(edit.second.substr(0, 50));
    CHECK((open_text(text).result == open_in_one_pass(text)));
  }
}

TEST_CASE("large export: only the caller's thread is asked whether to cancel") {
  struct Stopped {};
  Random random(2);
  const std::string text = large_export(random);
  for (const int polls : {0, 1, 100, 2000}) {
    int left = polls;
    const auto check = [&left, caller = std::this_thread::get_id()] {
      CHECK(std::this_thread::get_id() == caller);
      if (left-- == 0) throw Stopped();
    };
    CHECK_THROWS_AS(load_buffer(text, {}, {.cancellation = {check}}), Stopped);
  }
}

}  // namespace
}  // namespace fxpart::test
