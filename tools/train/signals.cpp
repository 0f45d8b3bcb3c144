#include "tools/train/signals.h"

#include <atomic>
#include <csignal>

namespace ds::cli {
namespace {

std::atomic<bool> signalled = false;

}  // namespace

void catch_stop_signals() {
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
    struct sigaction action {};
    action.sa_handler = [](int /*signal*/) { signalled = true; };
    // Schedulers repeat the other two, and a repeat must not cut the save short.
    action.sa_flags = static_cast<int>(SA_RESTART | (signal == SIGINT ? SA_RESETHAND : 0));
    sigaction(signal, &action, nullptr);
  }
}

bool stop_signalled() { return signalled; }

}  // namespace ds::cli
