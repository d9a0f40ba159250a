#include "io/stored_program.hpp"

#include <fmt/format.h>

#include <array>
#include <fstream>

#include "fxpart/error.hpp"
#include "io/json_walker.hpp"

namespace fxpart::detail {
namespace {

[[noreturn]] void refuse_program(std::string_view cause) {
  throw InputError(InputError::Kind::wrong_format, "",
                   fmt::format("it cannot be written as a program: {}", cause));
}

ZipReader open_program_archive(const std::filesystem::path& file) {
  if (std::error_code ignored; std::filesystem::is_other(file, ignored))
    refuse_program("its weights are copied from a file, and this is a pipe or a device");
  std::array<char, 4> start{};
  open_file(file).read(start.data(), start.size());
  if (starts_like_zip({start.data(), start.size()})) return ZipReader::open_file(file);
  // A file that holds no graph at all has a better explanation.
  load(file);
  refuse_program("it is a graph alone, with no archive of weights behind it; start from the .pt2");
}

}  // namespace

StoredProgram::StoredProgram(const std::filesystem::path& path, const std::string& model,
                             const Context& context)
    : name(path.string()),
      file(std::filesystem::absolute(path)),
      zip(open_program_archive(path)),
      entry(read_graph_entry(zip, model, context)),
      graph(parse_graph_entry(entry, context)) {
  const Provenance& provenance = graph.provenance();
  if (provenance.format == "etrecord") refuse_program("it is an ETRecord; start from the .pt2");
  if (zip.layout().choose(model) == nullptr)
    refuse_program("it is a zip archive with the saved file inside; unpack it first");
  const std::optional<bool> is_old = provenance.predates(2, 7);
  if (!is_old) refuse_program("it names no release of PyTorch, as ExecuTorch's files do not");
  if (*is_old) {
    refuse_program(
        fmt::format("PyTorch {} saved it, and files before 2.7 do not say how arguments are passed; "
                    "export the model again with a later release",
                    provenance.torch_version));
  }
}

const exported::StoredDocument& StoredProgram::document() const {
  return document_.get([&] {
    try {
      return exported::StoredDocument(entry.text, graph);
    } catch (const InputError& error) {
      throw error.within(entry.entry).in_file(name);
    }
  });
}

const RawJson& StoredProgram::config(const ArchiveEntry& config_entry, const Context& context) const {
  if (const auto known = configs_.find(config_entry.path); known != configs_.end())
    return known->second.second;
  PaddedText content = zip.read(config_entry, context);
  try {
    content = to_utf8(std::move(content));
    JsonWalker checker(context.limits, context.cancellation);
    simdjson::ondemand::parser parser;
    checker.read_document(parser, content.view(), [&](simdjson::ondemand::document& root) {
      JsonWalker::Json value = root.get_value();
      checker.skip(value);
    });
    RawJson json = RawJson::cut(content.view(), 3);
    if (!json["config"]) throw InputError(InputError::Kind::invalid, "", R"(expected a "config")");
    return configs_.try_emplace(config_entry.path, std::move(content), std::move(json)).first->second.second;
  } catch (const InputError& error) {
    throw error.within(config_entry.path);
  }
}

}  // namespace fxpart::detail
