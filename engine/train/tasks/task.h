// What a run learns from and is judged on. The trainer knows recognition and diarization only through this.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/batching/planner.h"
#include "engine/comm/communicator.h"
#include "engine/model/model.h"
#include "engine/train/run/identity.h"
#include "engine/train/run/observer.h"
#include "engine/train/run/options.h"

namespace ds {

struct ValidationSet {
  std::string name;  // its manifest, or "held out"
  const data::Corpus* corpus;
};

// Each rank has its own model, and so its own feed. It is called from several threads.
using Feed = std::function<data::Batch(std::span<const int64_t> indices, RandomKey epoch)>;

// After read() a task never changes, and the ranks of a process share it.
class Task {
 public:
  virtual ~Task() = default;

  // The options that only this kind of task has. The list must last until read() has returned.
  virtual void describe(OptionList& list) = 0;
  // Its defaults that follow from its other options, and from the model to go on from, which may be null.
  virtual Settings implied_defaults(const Model* origin) const = 0;
  // What it makes of the trainer's defaults in fine-tuning.
  virtual Settings fine_tuning_defaults(const Model& /*origin*/) const { return {}; }
  // Reads the manifests, with `threads` probing the files, and reports all that can be found wrong before step 1. Rows
  // that the architecture cannot learn from are skipped. Throws if nothing is left. `origin` is the model to go on
  // from, or null. `options` must outlive the task.
  virtual void read(const TrainOptions& options, Architecture& architecture, const Model* origin, int threads,
                    TrainingObserver& observer) = 0;

  // With the features, labels and decoding settings of this run, and no weights yet.
  virtual std::unique_ptr<Model> make_model(Architecture& architecture) const = 0;
  // All that decides the result and is neither in TrainSettings, the architecture nor the lists of items.
  virtual RunIdentity identity() const = 0;

  // The items that an epoch uses once each: utterances, or chunks of conversations.
  virtual const data::Corpus& training_set() const = 0;
  // Of the training set, or of a validation set.
  const data::Planner& planner(const data::Corpus& corpus) const { return planners_.at(&corpus); }
  // Whether an epoch may use an item again, in another window.
  bool repeats_items() const { return repeats_items_; }
  // The --language that the training set's rows imply, or "".
  virtual std::string language_of_rows() const { return ""; }
  // Gives features and targets. It refers to the model and the task.
  virtual Feed feed(const Model& model) const = 0;
  // The bytes that its caches will yet take as an epoch fills them.
  virtual int64_t cache_growth(const Model& model) const = 0;
  // As large as these items of the training set, or else of a validation set, can ever get, with no audio read.
  virtual data::Batch blank_batch(const Model& model, const data::Corpus& corpus,
                                  std::span<const int64_t> indices) const = 0;

  virtual std::vector<ValidationSet> validation_sets() const = 0;
  // The --val-fraction in force.
  double held_out_fraction() const { return held_out_fraction_; }
  // What TrainOptions::settled_split gave.
  const std::optional<data::Split>& settled_split() const { return settled_split_; }
  // Leaves in the save folder what a user needs to know of the rows that were held out, if any were.
  virtual void write_split(const std::filesystem::path& /*folder*/) const {}
  // Every rank calls this together and gets the same scores. `on_batch` sees each global batch, without its features.
  virtual Scores validate(Communicator& ranks, const Model& model, const ValidationSet& set,
                          const std::function<void(const data::Batch&)>& on_batch) const = 0;
  // Takes the most memory that validating this batch can take, on one rank alone.
  virtual void rehearse_validation(Stream& stream, const Model& model, const data::Batch& batch) const = 0;
  // The model's output for an item that `key` picks, on one rank alone. Nothing if that item cannot be read.
  virtual std::optional<Sample> sample(Stream& stream, const Model& model, RandomKey key) const = 0;

 protected:
  // For read(): how to hold a validation set out of `rows`, if at all. They count as so many `units`, such as speakers.
  // Where only a default asks for one, it stays small, and fewer than `least_units` give none.
  std::optional<data::HoldOut> plan_hold_out(const TrainOptions& options, const data::Corpus& rows, int64_t units,
                                             int64_t least_units);
  // For the end of read(): plans the training set, whose manifests may have `weights`, and the validation sets.
  void plan_sets(const TrainSettings& settings, const std::function<data::Measure(const data::Corpus&)>& measure_of,
                 std::span<const double> weights = {});

 private:
  std::map<const data::Corpus*, data::Planner> planners_;
  bool repeats_items_ = false;
  double held_out_fraction_ = 0;
  std::optional<data::Split> settled_split_;
};

// For read(): names the skipped rows of a set, throws if they are too many, and says how large it is, counted in
// `item`s.
void report_set(std::string_view role, const data::Corpus& corpus, std::string_view item, const data::SkipLimit& limit,
                TrainingObserver& observer);
// Warns of each validation set that has audio of the training set.
void report_shared_audio(const Task& task, std::string_view item, TrainingObserver& observer);
// "validation set", with its name if there are several.
inline std::string validation_role(const std::string& name, size_t sets) {
  return sets > 1 ? "validation set " + name : "validation set";
}

}  // namespace ds
