#include "tools/train/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>

namespace ds::cli {
namespace {

std::atomic<int> caught_signal = 0;

void ask_to_stop(int signal) {
  constexpr std::string_view kNotice = "\nsaving after the next step; Ctrl-C again quits without saving\n";
  caught_signal = signal;
  if (signal == SIGINT) [[maybe_unused]]
    const ssize_t written = ::write(STDERR_FILENO, kNotice.data(), kNotice.size());
}

}  // namespace

void catch_stop_signals() {
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
    struct sigaction action {};
    action.sa_handler = ask_to_stop;
    // Schedulers repeat the other two, and a repeat must not cut the save short.
    action.sa_flags = static_cast<int>(SA_RESTART | (signal == SIGINT ? SA_RESETHAND : 0));
    sigaction(signal, &action, nullptr);
  }
}

int stop_signal() { return caught_signal; }

}  // namespace ds::cli
