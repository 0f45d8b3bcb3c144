#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "tests/support/files.h"

namespace ds::test {

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Finished {
  int status = 0;  // 128 + the signal, if one ended it
  std::string out, err;
};

// A running program, killed if the test leaves early.
class Process {
 public:
  explicit Process(const Words& command);
  ~Process();

  pid_t pid() const { return pid_; }
  bool running() const;
  Finished wait();

 private:
  TempDir output_;
  pid_t pid_ = 0;
};

inline Finished run(const Words& command) { return Process(command).wait(); }

// A file of the build tree, such as "bin/dsengine-train".
std::string built(const std::string& relative);

}  // namespace ds::test
