// Tells the formats apart by content, and hands each to its reader.

#include <fmt/format.h>

#include <array>
#include <fstream>

#include "fxpart/error.hpp"
#include "fxpart/io.hpp"
#include "io/archive.hpp"
#include "io/export_document.hpp"
#include "io/graph_json.hpp"
#include "ops/log.hpp"
#include "support/text.hpp"

namespace fxpart {
namespace {

using Kind = InputError::Kind;

struct LookAlike {
  std::string_view start;
  std::string_view cause;
};

constexpr auto look_alikes = std::to_array<LookAlike>({
    {"version https://git-lfs", "this is a Git LFS pointer, not the file itself; run 'git lfs pull'"},
    {"\x80\x02\x8a\x0a", "this is a torch.save checkpoint, which holds no graph; use torch.export.save"},
    {"\x80", "this is a Python pickle, which fxpart never opens; use torch.export.save"},
    {"\x1f\x8b", "this is compressed with gzip; unpack it first"},
    {"<", "this is HTML or XML, as a failed download often leaves, and no graph"},
    {"```", "this is Markdown; remove the fence around the JSON"},
    {"#", "this starts with a comment, and JSON has no comments"},
    {"PK", "truncated: the zip archive ends within its first header"},
});

void refuse_unless_json(std::string_view content) {
  if (content.size() >= 8 && content.substr(4, 4) == "ET12" && content[3] == '\0') {
    throw InputError(
        Kind::wrong_format, "",
        "this is an ExecuTorch .pte program, which holds no FX graph; use exir.save or an ETRecord");
  }
  content = text::trim(content);
  if (content.empty()) throw InputError(Kind::empty, "", "the file is empty");
  if (content.starts_with('{') || content.starts_with('[') || content.starts_with('/')) return;
  for (const auto& [start, cause] : look_alikes) {
    if (content.starts_with(start)) throw InputError(Kind::wrong_format, "", std::string(cause));
  }
  throw InputError(Kind::wrong_format, "byte 0",
                   "this is neither a .pt2 archive nor JSON that holds a graph");
}

bool starts_like_graph_json(std::string_view start) {
  start = text::trim(start);
  if (!text::consume(start, "{")) return false;
  start = text::trim(start);
  return start.starts_with("\"format\"") || start.starts_with("\"nodes\"");
}

Graph from_text(GraphEntry& entry, const Context& context) {
  PaddedText& content = entry.text = to_utf8(std::move(entry.text));
  refuse_unless_json(content.view());
  if (content.view().find("\"graph_module\"") != text::npos && text::trim(content.view()).starts_with('{')) {
    std::optional<Graph> graph = exported::parse(content, context, [&](exported::Document& document) {
      document.provenance.format = entry.format;
      document.provenance.model = entry.model;
      return exported::rebuild(document, entry.weights, context);
    });
    if (graph) return std::move(*graph);
  }
  return read_graph_json(content.view(), context);
}

Graph from_archive(const ZipReader& archive, const LoadOptions& options, const Context& context) {
  GraphEntry entry = read_graph_entry(archive, options.model, context);
  return parse_graph_entry(entry, context);
}

Graph lone_graph(Graph graph, const LoadOptions& options) {
  if (options.model.empty() || options.model == graph.provenance().model) return graph;
  throw InputError(Kind::unknown_model, "",
                   fmt::format("this is one graph, not an archive with a model '{}'", options.model));
}

Graph from_bare_json(PaddedText bytes, const LoadOptions& options, const Context& context) {
  GraphEntry entry{"", "", std::move(bytes), "export-json"};
  return lone_graph(from_text(entry, context), options);
}

Graph from_bytes(std::string_view bytes, const LoadOptions& options, const Context& context) {
  if (starts_like_zip(bytes)) return from_archive(ZipReader::open_buffer(bytes), options, context);
  check_unpacked_size(bytes.size(), context.limits);
  return from_bare_json(PaddedText(bytes), options, context);
}

Graph from_file(const std::filesystem::path& file, const LoadOptions& options, const Context& context) {
  std::ifstream stream = open_file(file);
  // A pipe can be read only once, and from its start.
  if (std::error_code ignored; !std::filesystem::is_regular_file(file, ignored)) {
    return from_bytes(read_all(stream, context), options, context);
  }
  constexpr std::size_t start_size = 256;
  std::string start(start_size, '\0');
  start.resize(static_cast<std::size_t>(stream.read(start.data(), start_size).gcount()));
  if (starts_like_zip(start)) return from_archive(ZipReader::open_file(file), options, context);
  if (start.size() < start_size) return from_bytes(start, options, context);
  // A file of weights may be huge, so it is refused by its start.
  if (const PaddedText first = to_utf8(PaddedText(start)); !text::trim(first.view()).empty())
    refuse_unless_json(first.view());

  const auto size = static_cast<std::size_t>(stream.seekg(0, std::ios::end).tellg());
  check_unpacked_size(size, context.limits);
  if (starts_like_graph_json(start)) {
    if (std::optional<Graph> graph = read_strict_graph_json(stream.seekg(0), context))
      return lone_graph(std::move(*graph), options);
    stream.clear();
  }
  PaddedText bytes(size);
  if (!stream.seekg(0).read(bytes.data(), static_cast<std::streamsize>(bytes.size())))
    throw InputError(Kind::unreadable, "", "reading failed");
  return from_bare_json(std::move(bytes), options, context);
}

template <class Read>
Graph named(const std::string& name, const Context& context, const Read& read) {
  context.limits.check();
  try {
    Graph graph = read();
    write_log(context.log, LogLevel::info, "{}: {} in {}", name, text::counted(graph.size(), "node"),
              text::counted(graph.subgraphs().size(), "graph"));
    return graph;
  } catch (const InputError& error) {
    throw error.in_file(name);
  }
}

}  // namespace

Graph parse_graph_entry(GraphEntry& entry, const Context& context) {
  write_log(context.log, LogLevel::info, "reading the entry {} ({} bytes)", entry.entry, entry.text.size());
  try {
    return from_text(entry, context);
  } catch (const InputError& error) {
    throw error.within(entry.entry);
  }
}

Graph load(const std::filesystem::path& file, const LoadOptions& options, const Context& context) {
  return named(file.string(), context, [&] { return from_file(file, options, context); });
}

Graph load_buffer(std::string_view bytes, const LoadOptions& options, const Context& context) {
  return named(options.name.empty() ? "<buffer>" : options.name, context,
               [&] { return from_bytes(bytes, options, context); });
}

Graph load_stream(std::istream& stream, const LoadOptions& options, const Context& context) {
  return named(options.name.empty() ? "<stream>" : options.name, context,
               [&] { return from_bytes(read_all(stream, context), options, context); });
}

}  // namespace fxpart
