#include "engine/train/trainer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "common/strings.h"
#include "data/augmentation/augmenter.h"
#include "engine/infer/recognize.h"
#include "engine/train/metrics_log.h"
#include "engine/train/run_folder.h"
#include "engine/train/training_data.h"

namespace ds {
namespace {

Settings identity_of(const TrainSettings& settings, const Model& model, const TrainingData& data, Device device) {
  const auto fingerprint = [](const data::Corpus& corpus) {
    return fmt::format("{} with hash {:016x}", counted(corpus.size(), "utterance"), corpus.fingerprint());
  };
  Settings identity = settings_of(settings);
  identity.merge(Settings(model.architecture_settings()));
  identity["arch"] = model.architecture_name();
  identity["labels"] = fmt::format("{}", fmt::join(model.labels().symbols(), ""));
  identity["training set"] = fingerprint(data.train);
  identity["validation set"] = data.validation ? fingerprint(*data.validation) : "none";
  identity["back end"] = device.is_cuda() ? "cuda" : "cpu";
  return identity;
}

RunSize size_of(const TrainSettings& settings, const data::Corpus& corpus) {
  const int64_t per_epoch = std::ssize(data::plan_by_length(corpus.durations(), settings.batches));
  int64_t steps = per_epoch * settings.epochs;
  if (settings.max_steps > 0) steps = std::min(steps, settings.max_steps);
  return {.steps = steps,
          .epochs = (steps + per_epoch - 1) / per_epoch,
          .audio_seconds = corpus.seconds() * static_cast<double>(steps) / static_cast<double>(per_epoch)};
}

// Lower is better. Early on every word is wrong, so characters and then the loss break ties.
using Rank = std::tuple<int64_t, int64_t, double>;
Rank rank_of(const Evaluation& validation) {
  return {validation.errors.words.errors(), validation.errors.characters.errors(),
          validation.mean_loss().value_or(INFINITY)};
}

class Trainer {
 public:
  Trainer(Stream& stream, Model& model, TrainingData& data, RunFolder& folder, const TrainOptions& options,
          TrainingObserver& observer)
      : stream_(stream),
        model_(model),
        data_(data),
        folder_(folder),
        options_(options),
        settings_(options.settings),
        observer_(observer),
        seed_(settings_.seed),
        size_(size_of(settings_, data.train)),
        schedule_(settings_.schedule, size_.steps),
        augmenter_(settings_.augmentation, model.features(), observer.warner()),
        train_step_(stream, model, settings_.step),
        metrics_(folder.metrics_path()) {}

  // The validation errors of the model that was kept.
  std::optional<ErrorCounts> run() {
    observer_.on_start(size_);
    for (int epoch = 0; epoch < size_.epochs; ++epoch) run_epoch(epoch);
    if (nonfinite_in_a_row_ > 0 && folder_.model_step() == 0) give_up();
    summarise_losses();
    return best_errors_;
  }

 private:
  void run_epoch(int epoch) {
    data::Plan plan = data::plan_epoch(data_.train.durations(), settings_.batches, seed_ / "order", epoch);
    plan.resize(std::min(std::ssize(plan), size_.steps - step_));
    const int64_t last_step = step_ + std::ssize(plan);
    data::Loader loader({.corpus = data_.train,
                         .features = model_.features(),
                         .labels = &model_.labels(),
                         .fits = fits_network(model_.network()),
                         .augmenter = &augmenter_,
                         .key = seed_ / "augment" / epoch},
                        std::move(plan), options_.loader);
    while (const std::optional<data::Batch> batch = loader.next()) {
      report_problems(*batch);
      run_step(*batch, epoch);
      const bool due = settings_.val_every_steps > 0 && step_ % settings_.val_every_steps == 0;
      if (due || step_ == last_step) reach_milestone(epoch);
      if (observer_.wants_sample()) take_sample();
    }
  }

  void report_problems(const data::Batch& batch) {
    data_.train_skips.add(batch);
    if (data_.train_skips.skipped().size() == data_.train.skipped().size() + data_.train.size()) {
      fail("no row of the training manifests can be used");
    }
    for (const int64_t index : batch.speed_unchanged) {
      if (!speed_unchanged_.insert(index).second) continue;
      observer_.warn(fmt::format("{} is too short for its transcript when sped up, so it then keeps its own speed",
                                 data_.train[index].where()));
    }
  }

  void run_step(const data::Batch& batch, int epoch) {
    const double lr = schedule_.lr(step_++, epoch);
    if (batch.indices.empty()) return;
    const StepResult result = train_step_(batch, lr, seed_ / "dropout" / epoch);
    const StepReport report{.step = step_,
                            .epoch = epoch + 1,
                            .result = result,
                            .lr = lr,
                            .utterances = std::ssize(batch.indices),
                            .audio_seconds = batch.audio_seconds};
    metrics_.add_step(report);
    observer_.on_step(report);
    if (result.applied) {
      nonfinite_in_a_row_ = 0;
      loss_sum_ += result.loss;
      ++loss_count_;
      return;
    }
    ++nonfinite_steps_;
    observer_.warn(fmt::format("step {} was skipped: its loss is {:.6g} and its gradient norm {:.6g}", step_,
                               result.loss, result.gradient_norm));
    if (++nonfinite_in_a_row_ >= settings_.max_nonfinite_steps) give_up();
  }

  [[noreturn]] void give_up() const {
    const std::string kept =
        folder_.model_step() == 0
            ? "No model was saved"
            : fmt::format("{} keeps the model of step {}", folder_.model_path().string(), folder_.model_step());
    fail("training diverged: {} in a row had a NaN or infinite loss or gradient. {}. Lower --lr or --max-norm.",
         counted(nonfinite_in_a_row_, "step"), kept);
  }

  void reach_milestone(int epoch) {
    MilestoneReport report{.step = step_, .epoch = epoch + 1};
    if (loss_count_ > 0)
      report.train_loss = std::exchange(loss_sum_, 0) / static_cast<double>(std::exchange(loss_count_, 0));
    // Weights that have just given a non-finite step must not replace good ones.
    bool keep = nonfinite_in_a_row_ == 0;
    Evaluation validation;
    if (data_.validation) {
      validation = evaluate(stream_, model_, *data_.validation, {settings_.batches, options_.loader},
                            [this](const data::Batch& batch) { data_.validation_skips.add(batch); });
      if (validation.utterances.empty()) fail("no row of the validation manifests can be used");
      metrics_.add_validation(step_, epoch + 1, validation);
      report.validation = &validation;
      keep = keep && (!best_errors_ || rank_of(validation) < best_rank_);
      if (keep) {
        best_rank_ = rank_of(validation);
        best_errors_ = validation.errors;
      }
    }
    report.saved = keep && folder_.save(model_, stream_, step_);
    observer_.on_milestone(report);
  }

  void take_sample() {
    const data::Corpus& corpus = data_.validation ? *data_.validation : data_.train;
    const int64_t index = Random(seed_ / "sample" / step_).below(corpus.size());
    const data::Batch batch = data::load_batch({.corpus = corpus, .features = model_.features()}, {&index, 1});
    for (const Recognition& result : recognize(stream_, model_, batch)) {
      observer_.on_sample({.reference = std::string(corpus[index].text),
                           .hypothesis = result.text,
                           .blank_percent = 100.0 * result.blank_frames / std::max(result.frames, 1),
                           .held_out = data_.validation.has_value()});
    }
  }

  void summarise_losses() {
    const auto mention = [this](int64_t count, std::string_view what, std::string_view fate) {
      if (count > 0) observer_.warn(fmt::format("{} {}", counted(count, what), fate));
    };
    mention(std::ssize(data_.train_skips.skipped()), "training row", "skipped in all");
    mention(std::ssize(data_.validation_skips.skipped()), "validation row",
            "skipped in all, so the validation scores are incomplete");
    mention(std::ssize(speed_unchanged_), "utterance", "sometimes not sped up");
    mention(nonfinite_steps_, "step", "skipped for a NaN or infinite loss or gradient");
  }

  Stream& stream_;
  Model& model_;
  TrainingData& data_;
  RunFolder& folder_;
  const TrainOptions& options_;
  const TrainSettings& settings_;
  TrainingObserver& observer_;
  const RandomKey seed_;
  const RunSize size_;
  const Schedule schedule_;
  const data::Augmenter augmenter_;
  TrainStep train_step_;
  MetricsLog metrics_;

  int64_t step_ = 0;
  int64_t nonfinite_steps_ = 0, nonfinite_in_a_row_ = 0;
  double loss_sum_ = 0;
  int64_t loss_count_ = 0;
  Rank best_rank_;
  std::optional<ErrorCounts> best_errors_;
  std::set<int64_t> speed_unchanged_;
};

}  // namespace

TrainingOutcome train(Stream& stream, Architecture& architecture, const TrainOptions& options, int threads,
                      TrainingObserver& observer) {
  TrainingData data(options, threads, observer);
  Model model(architecture, options.settings.features, data.labels(options));
  data.screen(model, observer);
  observer.note(fmt::format("model: {}, {}, {}", architecture.name(),
                            counted(model.parameters().weight_count(), "parameter"),
                            counted(model.labels().size(), "label")));

  RunFolder folder(options.save_folder, identity_of(options.settings, model, data, stream.device()));
  TrainingOutcome outcome{.model_path = folder.model_path(), .finished_before = folder.finished()};
  if (!folder.finished()) {
    if (folder.model_step() > 0) {
      observer.warn(
          fmt::format("this run was interrupted and starts over; its model of step {} stays until it gets there again",
                      folder.model_step()));
    }
    model.parameters().initialise(stream, RandomKey(options.settings.seed) / "weights");
    outcome.errors = Trainer(stream, model, data, folder, options, observer).run();
    folder.finish();
  }
  outcome.model_step = folder.model_step();
  return outcome;
}

}  // namespace ds
