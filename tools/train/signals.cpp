#include "tools/train/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>

namespace ds::cli {
namespace {

std::atomic<bool> signalled = false;

void ask_to_stop(int signal) {
  constexpr std::string_view kNotice = "\nsaving after the next step; Ctrl-C again quits without saving\n";
  signalled = true;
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

bool stop_signalled() { return signalled; }

}  // namespace ds::cli
