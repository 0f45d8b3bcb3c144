#pragma once

#include "tests/tools/support/process.h"

namespace ds::test {

// Machines named node1, node2..., each a network namespace with one link to a bridge. The bridge has a namespace too,
// in which mpirun runs, so that the real machine's network is neither changed nor reachable.
class NamespaceCluster {
 public:
  explicit NamespaceCluster(int machines);
  NamespaceCluster(const NamespaceCluster&) = delete;
  NamespaceCluster& operator=(const NamespaceCluster&) = delete;
  ~NamespaceCluster();

  // Why the machines could not be made, if so.
  const std::string& problem() const { return problem_; }
  // The command, to which mpirun's other options are added, that starts one process on each machine.
  Words mpirun() const;

 private:
  std::string space(int machine) const;

  TempDir dir_;
  int machines_;
  std::string problem_;
};

}  // namespace ds::test
