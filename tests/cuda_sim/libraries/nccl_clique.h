// The ranks that joined NCCL with one id. Those of one process share a Clique; processes exchange files in a folder
// that the id names.
#pragma once

#include <nccl.h>

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "tests/cuda_sim/machine/streams.h"

namespace ds::sim {

// Whether an environment variable leaves on a feature of NCCL that is on by default.
bool is_left_on(const char* variable);

struct Signature {
  size_t count;  // of one rank's part, where there are parts
  ncclDataType_t type;
  int root;  // of a broadcast, or else one of these

  static constexpr int kSum = -1, kScatterSum = -2, kGather = -3;
  bool operator==(const Signature&) const = default;
  std::string text() const;
};

struct Contribution {
  uint64_t host_thread = 0;  // 0 until a rank of this process has called
  Fence read;
  std::string bytes;  // empty until its stream has reached the collective
};

struct Collective {
  int64_t number;
  Signature signature;
  int first_rank;
  std::vector<Contribution> ranks;
  size_t first_term;  // the rank with which a sum starts

  // Runs the streams of this process up to the collective, and says who is missing.
  Obstacle gather() const;
};

class Clique : public std::enable_shared_from_this<Clique> {
 public:
  static ncclUniqueId new_id();
  static std::shared_ptr<Clique> join(const ncclUniqueId& id, int size, int rank, int device);

  Clique(std::filesystem::path folder, int size) : folder_(std::move(folder)), size_(size) {}
  Clique(const Clique&) = delete;
  Clique& operator=(const Clique&) = delete;
  ~Clique();

  // In progress until all ranks have joined.
  ncclResult_t state();
  // Faults unless the call matches those of the other ranks of this process. Across processes a mismatch hangs.
  std::shared_ptr<Collective> call(int rank, int64_t number, const Signature& signature);
  bool was_called(int64_t number) const { return open_.contains(number); }
  // Its ranks are giving up, so a collective that some of them have enqueued will not spin for ever.
  void abort();
  // Hands a rank's bytes to the other processes.
  void publish(const Collective& collective, int rank) const;

 private:
  struct Member {
    int process, gpu;
  };

  std::filesystem::path member_file(int rank) const;
  std::filesystem::path data_file(int64_t number, int rank, int to_process) const;
  size_t first_term(int64_t number) const;
  std::string half_enqueued() const;
  void start_courier();
  void deliver();

  std::filesystem::path folder_;
  int size_;
  std::map<int, Member> members_;  // by rank
  std::map<int, int64_t> calls_;   // by rank of this process
  bool aborted_ = false;
  bool sums_in_switch_ = is_left_on("NCCL_NVLS_ENABLE");
  std::set<int> other_processes_;
  ncclResult_t state_ = ncclInProgress;
  std::map<int64_t, std::shared_ptr<Collective>> open_;  // by number
};

}  // namespace ds::sim
