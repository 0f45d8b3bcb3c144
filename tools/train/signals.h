#pragma once

namespace ds::cli {

// From now on SIGTERM, SIGINT and SIGUSR1 ask for a checkpoint and a stop. A second Ctrl-C ends the process at once.
void catch_stop_signals();
// The last of them to arrive, or 0.
int stop_signal();

}  // namespace ds::cli
