// The least that reading a file can cost, on one thread.
//
//     fxpart-floor archive FILE   unzips the graph, checks its sum, and visits every value with simdjson
//     fxpart-floor sax FILE       passes over JSON with nlohmann_json's SAX parser

#include <simdjson.h>
#include <zip.h>

#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace {

std::size_t walk(simdjson::ondemand::value value) {
  using Type = simdjson::ondemand::json_type;
  std::size_t count = 1;
  const Type type = value.type();
  if (type == Type::object) {
    for (auto field : value.get_object()) count += field.unescaped_key().value().size() + walk(field.value());
  } else if (type == Type::array) {
    for (auto item : value.get_array()) count += walk(item.value());
  } else if (type == Type::string) {
    count += value.get_string().value().size();
  } else if (type == Type::number) {
    count += static_cast<std::size_t>(value.get_double().value() > 0);
  }
  return count;
}

simdjson::padded_string unzip_graph(const char* file) {
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(file, ZIP_RDONLY, nullptr),
                                                               &zip_discard);
  zip_stat_t stat;
  for (zip_uint64_t i = 0; archive && zip_stat_index(archive.get(), i, 0, &stat) == 0; ++i) {
    if (std::string_view(stat.name).find("/models/") == std::string_view::npos) continue;
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(zip_fopen_index(archive.get(), i, 0),
                                                                   &zip_fclose);
    simdjson::padded_string text(stat.size);
    // The read that meets the end compares the checksum.
    char past_end = 0;
    if (zip_fread(entry.get(), text.data(), stat.size) > 0 && zip_fread(entry.get(), &past_end, 1) == 0)
      return text;
  }
  throw std::runtime_error("no readable graph");
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::runtime_error("usage: fxpart-floor archive|sax FILE");
    if (std::string_view(argv[1]) == "sax") {
      const simdjson::padded_string text = simdjson::padded_string::load(argv[2]);
      return nlohmann::json::accept(std::string_view(text)) ? 0 : 1;
    }
    const simdjson::padded_string text = unzip_graph(argv[2]);
    simdjson::ondemand::parser parser;
    simdjson::ondemand::document document = parser.iterate(text);
    std::cout << walk(document) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "fxpart-floor: " << error.what() << '\n';
    return 2;
  }
}
