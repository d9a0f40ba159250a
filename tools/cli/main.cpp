#include <cstdlib>
#include <exception>
#include <iostream>
#include <new>
#include <sstream>

#include "session.hpp"

int main(int argc, char** argv) {
  using namespace fxpart::cli;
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
  } catch (const std::bad_alloc&) {
    diagnose("error", "out of memory");
  } catch (const std::exception& error) {
    diagnose("error", error.what());
  }
  return exit_bad_input;
}
