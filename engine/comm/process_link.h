#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/random.h"

namespace ds::comm {

using SharedBytes = std::shared_ptr<std::vector<char>>;

// Part of a buffer. A transfer that is given up may still touch its buffer, and so shares in owning it.
struct Region {
  SharedBytes buffer;
  size_t offset = 0;
  size_t bytes = 0;
};

// Messages between the processes of a cluster. No call waits, and any thread may make one.
class ProcessLink {
 public:
  virtual ~ProcessLink() = default;

  virtual std::string host(int process) const = 0;

  // Short notes, which arrive in the order in which they were posted.
  static constexpr size_t kLongestNote = 2048;
  virtual void post(int to, const std::string& note) = 0;
  virtual std::optional<std::string> collect(int from) = 0;

  // Bulk data. A send meets the first receive that has the same key.
  virtual void start_send(int to, RandomKey key, const Region& region) = 0;
  virtual void start_receive(int from, RandomKey key, const Region& region) = 0;
  // Moves the transfers on. Returns a process with which one is unfinished, if any.
  virtual std::optional<int> awaited_process() = 0;

  // Whether the launcher has given the sign, since the last call, that it is about to kill this process.
  virtual bool take_kill_warning() = 0;
  virtual double seconds_from_warning_to_kill() const = 0;

  enum class Ending { success, agreed_failure, process_lost };
  // Gives up the transfers that are left.
  virtual void end_run(Ending ending) = 0;
};

}  // namespace ds::comm
