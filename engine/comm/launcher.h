#pragma once

#include <functional>
#include <optional>
#include <string>

namespace ds::comm {

// What the environment says about the program that started this process.
struct Launch {
  std::string launcher;  // "mpirun" or "srun"
  int processes = 1;
  bool offers_pmi = true;  // whether MPI can find the other processes through it
  double seconds_from_warning_to_kill = 2;

  // Throws, with the remedy, for processes that would each run alone.
  [[noreturn]] void refuse_separate_copies() const;
};

// Nothing unless several processes were started together. `variable` returns null for one that is not set.
std::optional<Launch> detect_launch(const std::function<const char*(const char*)>& variable);

}  // namespace ds::comm
