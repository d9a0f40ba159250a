#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <new>
#include <sstream>
#include <string_view>

#include "session.hpp"
#include "system/streams.hpp"

namespace {

/// Ends the process without unwinding, since the destructors of nlohmann_json allocate and would abort. No
/// file is saved until it is whole, and unfinished JSON lacks its closing brace, so nothing needs cleaning
/// up.
[[noreturn]] void exit_out_of_memory() {
  for (const std::string_view part :
       {fxpart::cli::clear_progress_line(), std::string_view("fxpart: error: out of memory\n")})
    std::fwrite(part.data(), 1, part.size(), stderr);
  std::_Exit(fxpart::cli::exit_bad_input);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace fxpart::cli;
  std::set_new_handler(exit_out_of_memory);
  report_failed_writes();
  try {
    std::optional<Options> options = parse_command_line(argc, argv);
    if (!options) return exit_success;
    Session session(std::move(*options));
    session.options().command(session);
    // Freeing a large graph node by node would only keep the user waiting.
    std::exit(session.finish());
  } catch (const fxpart::PatternError& error) {
    diagnose("error", error.what());
    std::istringstream excerpt(error.excerpt());
    for (std::string line; std::getline(excerpt, line);) std::cerr << "  " << fxpart::printable(line) << '\n';
  } catch (const fxpart::InputError& error) {
    const bool is_limit = error.kind() == fxpart::InputError::Kind::too_large;
    diagnose("error", std::string(error.what()) + (is_limit ? "; --limit changes it" : ""));
  } catch (const std::bad_alloc&) {
    exit_out_of_memory();
  } catch (const std::exception& error) {
    diagnose("error", error.what());
  }
  return exit_bad_input;
}
