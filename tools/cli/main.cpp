#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <new>
#include <sstream>

#include "session.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <memory>

namespace {

/// A quarter of the time for a large graph goes into faulting the heap in by small pages. This reserves
/// address space once and asks for huge pages in it. Only what is touched takes memory, and a refusal changes
/// nothing.
void prepare_heap() {
  constexpr int reserve = 128 << 20;
  constexpr std::size_t huge_page = std::size_t{2} << 20U;
  void* start = ::sbrk(0);
  ::mallopt(M_TOP_PAD, reserve);
  ::mallopt(M_MMAP_THRESHOLD, reserve / 4);
  void* volatile grows_heap = std::malloc(huge_page);
  std::free(grows_heap);
  auto size = static_cast<std::size_t>(static_cast<char*>(::sbrk(0)) - static_cast<char*>(start));
  if (std::align(huge_page, huge_page, start, size) != nullptr) ::madvise(start, size, MADV_HUGEPAGE);
}

}  // namespace
#else
namespace {
void prepare_heap() {}
}  // namespace
#endif

int main(int argc, char** argv) {
  using namespace fxpart::cli;
  prepare_heap();
  // A closed pipe and a limit on file size then show as errors of the write.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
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
    diagnose("error", "out of memory");
  } catch (const std::exception& error) {
    diagnose("error", error.what());
  }
  return exit_bad_input;
}
