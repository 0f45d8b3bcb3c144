#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "data/batching/loader.h"
#include "data/batching/planner.h"
#include "data/corpus/read_ahead.h"
#include "engine/runner/shared_batch.h"

namespace ds {

// Every rank walks the same plan and reads only its own share of the audio. The ranks then tell each other what loaded,
// so that all agree on the global batch even when a file turns out to be damaged.
class SharedLoader {
 public:
  // A part of the plan, such as a window's.
  struct Stage {
    data::Plan plan;
    data::LoadBatch load;
  };
  // Gives each stage in turn, and then nothing. It is asked one stage ahead, so that its shards can be read meanwhile.
  using NextStage = std::function<std::optional<Stage>()>;

  SharedLoader(Communicator& ranks, const data::Corpus& corpus, NextStage next_stage,
               const data::LoaderOptions& options);
  SharedLoader(Communicator& ranks, const data::Corpus& corpus, data::LoadBatch load, data::Plan plan,
               const data::LoaderOptions& options);
  // Each window shortest first, for evaluation.
  SharedLoader(Communicator& ranks, const data::Planner& planner, data::LoadBatch load,
               const data::LoaderOptions& options);

  // Every rank calls this together.
  std::optional<SharedBatch> next();
  // Starts the next batch on its way to a GPU. This is for while the GPU is busy, and needs no other rank.
  void look_ahead();
  // For this rank's own audio.
  double seconds_waited() const { return seconds_waited_; }

 private:
  struct OpenStage {
    Stage whole;
    data::Plan mine;
    std::optional<data::ReadAhead> read_ahead;
    std::optional<data::Loader> loader;
    size_t taken = 0;
  };
  struct Loaded {
    SharedBatch batch;             // with only this rank's part
    std::vector<int64_t> planned;  // all of it
  };

  std::unique_ptr<OpenStage> open_stage();
  void begin_next_stage();
  std::optional<Loaded> load_mine();

  Communicator& ranks_;
  const data::Corpus& corpus_;
  const NextStage next_stage_;
  const data::LoaderOptions options_;
  std::unique_ptr<OpenStage> stage_, coming_;
  std::optional<Loaded> ahead_;
  double seconds_waited_ = 0;
};

}  // namespace ds
