#include "interrupts.hpp"

#include <array>
#include <csignal>
#include <new>
#include <stdexcept>

namespace fxpart::cli {
namespace {

// NOLINTNEXTLINE(*-avoid-non-const-global-variables): a signal handler can reach nothing else.
volatile std::sig_atomic_t caught_signal = 0;

class DeferredSignals {
 public:
  DeferredSignals() {
    for (auto& [number, previous] : handlers_) {
      previous = std::signal(number, [](int caught) { caught_signal = caught; });
      // As under `nohup`.
      if (previous == SIG_IGN) std::signal(number, SIG_IGN);
    }
  }
  ~DeferredSignals() {
    std::set_new_handler(new_handler_);
    for (const auto& [number, previous] : handlers_) std::signal(number, previous);
    if (caught_signal != 0) std::raise(caught_signal);
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;

 private:
  struct Handler {
    int number;
    void (*previous)(int) = nullptr;
  };

  std::array<Handler, 3> handlers_{{{SIGINT}, {SIGTERM}, {SIGHUP}}};
  std::new_handler new_handler_ = std::set_new_handler(nullptr);
};

}  // namespace

void with_clean_exit(const Context& context, const std::function<void(const Context&)>& work) {
  Context cancellable = context;
  cancellable.cancellation.check = [] {
    if (caught_signal != 0) throw std::runtime_error("interrupted");
  };
  const DeferredSignals deferred;
  work(cancellable);
}

}  // namespace fxpart::cli
