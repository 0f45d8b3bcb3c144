#pragma once

#include <optional>

#include "data/batching/loader.h"
#include "engine/runner/shared_batch.h"

namespace ds {

// Every rank walks the same plan and reads only its own share of the audio. The ranks then tell each other what loaded,
// so that all agree on the global batch even when a file turns out to be damaged.
class SharedLoader {
 public:
  SharedLoader(Communicator& ranks, const data::Corpus& corpus, data::LoadBatch load, data::Plan plan,
               const data::LoaderOptions& options);

  // Every rank calls this together.
  std::optional<SharedBatch> next();
  // For this rank's own audio.
  double seconds_waited() const { return seconds_waited_; }

 private:
  Communicator& ranks_;
  const data::Corpus& corpus_;
  const data::Plan plan_;
  data::Loader loader_;
  size_t taken_ = 0;
  double seconds_waited_ = 0;
};

}  // namespace ds
