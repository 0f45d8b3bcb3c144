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
  // Starts the next batch on its way to a GPU. This is for while the GPU is busy, and needs no other rank.
  void look_ahead();
  // For this rank's own audio.
  double seconds_waited() const { return seconds_waited_; }

 private:
  std::optional<SharedBatch> load_mine();

  Communicator& ranks_;
  const data::Corpus& corpus_;
  const data::Plan plan_;
  data::Loader loader_;
  std::optional<SharedBatch> ahead_;  // with only this rank's part
  size_t taken_ = 0;
  double seconds_waited_ = 0;
};

}  // namespace ds
