#include <unistd.h>

#include <filesystem>
#include <limits>
#include <string>

#include "support.hpp"

namespace fxpart::test {
namespace {

TEST_CASE("writing: save replaces an archive only by force") {
  const std::filesystem::path file =
      std::filesystem::temp_directory_path() / ("fxpart-writing-" + std::to_string(::getpid()));
  std::filesystem::copy_file(fixture_path("example"), file);
  const Graph graph = graph_of("x = input\nreturn x");
  CHECK(message_of<OutputError>([&] { save(graph, file); }) == Contains("it is an archive"));
  CHECK(message_of<OutputError>([&] { write_file(file, "text"); }) == Contains("it is an archive"));
  CHECK(load(file).provenance().format == "pt2");
  save(graph, file, {.force = true});
  CHECK(load(file).size() == 2);
  std::filesystem::remove(file);
  CHECK(message_of<OutputError>([] { write_file("", "text"); }) == Contains("name is empty"));
}

TEST_CASE("limits: one above its maximum is refused wherever limits are taken") {
  const Graph graph = graph_of("x = input\ny = relu(x)\nreturn y");
  for (const auto limit : {&Limits::unpacked_bytes, &Limits::json_depth, &Limits::graph_depth, &Limits::nodes,
                           &Limits::pattern_size}) {
    Context context;
    context.limits.*limit = std::numeric_limits<std::size_t>::max();
    CHECK_THROWS_AS(load(fixture_path("example"), {}, context), QueryError);
    CHECK_THROWS_AS(GraphBuilder{context.limits}, QueryError);
    CHECK_THROWS_AS(find_matches(graph, Pattern::parse("relu(x)"), {}, context), QueryError);
  }
}

}  // namespace
}  // namespace fxpart::test
