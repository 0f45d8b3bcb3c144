// The ways in which ranks can be arranged, for tests that every communicator must pass. Started by mpirun, the same
// tests run across its processes.
#pragma once

#include <gtest/gtest.h>

#include "engine/comm/ranks.h"

namespace ds::test {

struct Arrangement {
  enum class Kind {
    cpus,        // `count` in each process
    more_cpus,   // one more in each process than in the one before
    shared_gpu,  // two ranks of each process on one GPU
    cpu_and_gpu,
    own_gpus,  // `count` in all, out of order, through NCCL even if it is only one
  };
  Kind kind;
  int count = 0;

  bool uses_gpu() const { return kind != Kind::cpus && kind != Kind::more_cpus; }
};

// A case that needs a GPU is named "cuda", like those of OnEachDevice.
void PrintTo(const Arrangement& arrangement, std::ostream* out);

class InEachArrangement : public ::testing::TestWithParam<Arrangement> {
 protected:
  void SetUp() override;

  static Cluster& cluster();
  void run(const std::function<void(Communicator&)>& body) const;
  // Of all processes.
  int ranks() const;
  // How a message names the last rank, up to its host.
  std::string last_rank() const;

  RankOptions options;
};

}  // namespace ds::test
