#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "kernels/base/dtype.h"

namespace ds::comm {

// What every rank must agree on in one collective call. Its bytes travel between processes.
struct Call {
  // `enqueued` follows the handing of a collective to NCCL, `finish` a rank's work, and `leave` the closing of its
  // device.
  enum class Kind : int32_t {
    all_reduce,
    broadcast,
    all_gather,
    enqueued,
    finish,
    leave,
    reduce_scatter,
    all_gather_parts
  };

  Kind kind;
  DType type = DType::f32;
  int64_t count = 0;

  friend bool operator==(const Call&, const Call&) = default;
  // "calls all_reduce on 12 f32 values"
  std::string text() const;
};

// Of a call on a tensor.
const char* collective_name(Call::Kind kind);

// Compares the calls of several members without making any of them wait, and knows who is behind.
class CallLedger {
 public:
  explicit CallLedger(int members) : made_(members) {}

  // A call as the first member to reach it made it.
  struct Entry {
    int64_t number;  // from 0
    Call call;
    int member;
    double time;
  };

  // Adds the member's next call. Returns the entry that it contradicts, if any.
  std::optional<Entry> record(int member, const Call& call, double time);
  // The earliest call that another member has made and this one has not.
  std::optional<Entry> owed_by(int member) const;

 private:
  std::vector<int64_t> made_;
  std::deque<Entry> open_;  // those that some member has yet to make
};

}  // namespace ds::comm
