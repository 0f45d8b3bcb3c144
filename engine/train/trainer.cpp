#include "engine/train/trainer.h"

#include <algorithm>

#include "common/strings.h"
#include "engine/runner/deal.h"
#include "engine/runner/gpu_speed.h"
#include "engine/runner/message.h"

namespace ds {
namespace {

constexpr double kSecondsBetweenSamples = 30;

bool every(int64_t period, int64_t count) { return period > 0 && count % period == 0; }

// What one rank may want and all must then do.
struct Wishes {
  int stop_signal = 0;
  bool checkpoint = false;
};

Wishes wishes_of_all(Communicator& ranks, Wishes mine) {
  Wishes all;
  for (const Wishes rank : from_each_rank(ranks, mine))
    all = {std::max(all.stop_signal, rank.stop_signal), all.checkpoint || rank.checkpoint};
  return all;
}

}  // namespace

Trainer::Trainer(Communicator& ranks, const TrainingJob& job, Model& model, TrainStep& step, const RunSize& size,
                 TrainState state, Archivist* archivist, TrainingObserver& observer)
    : ranks_(ranks),
      job_(job),
      settings_(job.options.settings),
      model_(model),
      step_(step),
      size_(size),
      archivist_(archivist),
      observer_(observer),
      seed_(settings_.seed),
      schedule_(settings_.schedule, size.steps, job.architecture.noam_width(model.features().width())),
      epsilon_(settings_.epsilon, settings_.step.optimizer),
      corpus_(job.task.training_set()),
      validation_sets_(job.task.validation_sets()),
      feed_(job.task.feed(model)),
      peak_rate_(peak_rate_of_all(ranks, job.precision)),
      data_watch_(ranks.stream(), job.options.loader.num_workers,
                  model.job() == Job::recognition && !job.options.given.contains("feature-cache")),
      state_(std::move(state)),
      train_skips_(job.options.skips, "the training set", corpus_, observer.warner(), corpus_.skipped()) {
  if (state_.loss_scale) step_.loss_scale() = state_.loss_scale;
  for (const ValidationSet& set : validation_sets_)
    validation_skips_.emplace_back(job.options.skips, "the " + validation_role(set.name, validation_sets_.size()),
                                   *set.corpus, observer.warner(), set.corpus->skipped());
}

int Trainer::run() {
  observer_.on_start(size_, state_.step);
  // A run that has begun cannot change its precision.
  if (state_.step == 0) advise(advice_on_precision(ranks_.stream(), job_.precision));
  if (settings_.schedule.warmup_steps > size_.steps)
    observer_.warn("the run ends before its --warmup-steps do, so it never reaches --lr");
  if (state_.step == 0 && job_.origin != nullptr && !validation_sets_.empty()) validate_starting_model();
  while (!at_end() && stop_signal_ == 0) run_rest_of_epoch(static_cast<int>(state_.step / size_.steps_per_epoch));
  summarise_problems();
  if (!at_end()) {
    observer_.note(
        fmt::format("stopped after step {}; the same command resumes after step {}", state_.step, checkpoint_step_));
    return stop_signal_;
  }
  if (!state_.has_best()) give_up();
  if (state_.step < size_.steps)
    observer_.note(fmt::format("stopped early: no new best in {}", counted(settings_.patience, "validation")));
  if (state_.best_step == 0) {
    observer_.warn(
        "no step did better on validation than the starting model, so that is the one that is kept. A lower --lr or "
        "more data may help.");
  }
  return 0;
}

// It is the first best, so that fine-tuning cannot end with a model that validates worse.
void Trainer::validate_starting_model() {
  const Validation validation = validate();
  MilestoneReport report;
  sound_ = true;
  judge(validation, report);
  observer_.on_milestone(report);
}

// What an epoch's draws depend on. An item that comes again in another window must not get the same ones.
RandomKey Trainer::draws(std::string_view kind, int epoch, int64_t window) const {
  const RandomKey key = seed_ / kind / epoch;
  return job_.task.repeats_items() ? key / window : key;
}

// A batch is cut into passes before any is dealt to ranks, so that BatchNorm sees the same ones on any number of them.
SharedLoader::Stage Trainer::stage_of(std::span<const std::vector<int64_t>> batches, int epoch, int64_t window,
                                      std::deque<PlannedStep>& steps) const {
  SharedLoader::Stage stage{.load = [this, key = draws("augment", epoch, window)](std::span<const int64_t> items) {
    return feed_(items, key);
  }};
  for (const std::vector<int64_t>& batch : batches) {
    steps.push_back({std::min<size_t>(batch.size(), settings_.micro_batches), draws("dropout", epoch, window)});
    for (auto& pass : deal_utterances(corpus_, batch, static_cast<int>(steps.back().passes)))
      stage.plan.push_back(std::move(pass));
  }
  return stage;
}

void Trainer::run_rest_of_epoch(int epoch) {
  const data::Planner& planner = job_.task.planner(corpus_);
  const std::vector<int64_t> order = planner.order(epoch);
  const int64_t resumed_at = state_.step, end_step = std::min((epoch + 1) * size_.steps_per_epoch, size_.steps);
  std::deque<PlannedStep> steps;
  int64_t place = 0, planned_to = epoch * size_.steps_per_epoch;
  while (planned_to + planner.batches_in(order[place]) <= resumed_at) planned_to += planner.batches_in(order[place++]);
  const auto next_window = [&]() -> std::optional<SharedLoader::Stage> {
    if (planned_to >= end_step) return std::nullopt;
    const int64_t window = order[place];
    const data::Plan plan = planner.plan(epoch, window, place++);
    const int64_t first = std::exchange(planned_to, planned_to + std::ssize(plan));
    return stage_of({plan.begin() + std::max<int64_t>(resumed_at - first, 0),
                     plan.begin() + (std::min(end_step, planned_to) - first)},
                    epoch, window, steps);
  };
  SharedLoader loader(ranks_, corpus_, next_window, job_.options.loader);
  for (; state_.step < end_step && !at_end() && stop_signal_ == 0; steps.pop_front()) {
    run_step(loader, steps.front(), epoch);
    after_step(epoch);
  }
}

void Trainer::run_step(SharedLoader& loader, const PlannedStep& planned, int epoch) {
  const Stopwatch clock;
  const double data_wait_before = loader.seconds_waited(), rank_wait_before = ranks_.seconds_waited();
  StepReport report{.step = state_.step + 1, .epoch = epoch + 1, .lr = schedule_.lr(state_.step, epoch)};
  if (every(size_.steps_per_epoch, state_.step)) state_.rows_lost_in_epoch = 0;
  batches_.clear();
  sound_.reset();
  while (batches_.size() < planned.passes) {
    const data::Batch& whole = batches_.emplace_back(*loader.next()).whole;
    note_problems(whole);
    report.utterances += std::ssize(whole.indices);
    report.audio_seconds += whole.audio_seconds;
  }
  ++state_.step;
  if (report.utterances == 0) return;

  step_.optimizer().scale_epsilon(epsilon_.scale(state_.epsilon_decays));
  report.result = step_(batches_, report.lr, planned.dropout, [&] { loader.look_ahead(); });
  report.seconds = clock.seconds();
  report.data_wait_seconds = loader.seconds_waited() - data_wait_before;
  report.rank_wait_seconds = ranks_.seconds_waited() - rank_wait_before;
  if (peak_rate_ > 0) report.seconds_at_peak = report.result.operations / peak_rate_;
  if (archivist_ != nullptr) archivist_->log().add_step(report);
  observer_.on_step(report);
  advise(data_watch_.advice_after(report));
  count_step(report);
}

void Trainer::advise(const std::string& advice) {
  if (!advice.empty()) observer_.note(advice);
}

void Trainer::note_problems(const data::Batch& batch) {
  const auto named = std::ssize(train_skips_.skipped());
  train_skips_.add(batch);
  // A row that a mixture repeats is lost only once.
  state_.rows_lost_in_epoch +=
      job_.task.repeats_items() ? std::ssize(train_skips_.skipped()) - named : std::ssize(batch.failed);
  if (!batch.failed.empty())
    job_.options.skips.require_within("the training set", std::ssize(corpus_.skipped()) + state_.rows_lost_in_epoch,
                                      corpus_.rows());
  for (const int64_t index : batch.speed_unchanged) {
    if (!speed_unchanged_.insert(index).second) continue;
    observer_.warn(fmt::format("{} is too short for its transcript when sped up, so it then keeps its own speed",
                               corpus_[index].where()));
  }
}

void Trainer::count_step(const StepReport& report) {
  const StepResult& result = report.result;
  state_.updates = step_.optimizer().updates();
  state_.loss_scale = step_.loss_scale();
  if (result.applied) {
    nonfinite_in_a_row_ = 0;
    state_.loss_sum += result.loss;
    ++state_.loss_count;
    return;
  }
  ++state_.nonfinite_steps;
  observer_.warn(fmt::format("step {} was skipped: its loss is {:.6g} and its gradient norm {:.6g}", report.step,
                             result.loss, result.gradient_norm));
  if (++nonfinite_in_a_row_ >= settings_.max_nonfinite_steps) give_up();
}

void Trainer::after_step(int epoch) {
  const CheckpointOptions& checkpoints = job_.options.checkpoints;
  const bool last = state_.step == size_.steps;
  const bool epoch_ends = every(size_.steps_per_epoch, state_.step);
  const bool asked_for = every(settings_.val_every_steps, state_.step);
  bool due = last || asked_for || every(checkpoints.every_steps, state_.step) ||
             (epoch_ends && (every(checkpoints.every_epochs, epoch + 1) || settings_.average_last > 0));

  if (last || epoch_ends || asked_for) reach_milestone(epoch, due);
  const bool sample_due = since_sample_.seconds() >= kSecondsBetweenSamples || (epoch_ends && epoch == 0) || at_end();
  if (archivist_ != nullptr && sample_due) take_sample();

  const Wishes wishes = wishes_of_all(ranks_, {.stop_signal = job_.stop_signal(),
                                               .checkpoint = archivist_ != nullptr && archivist_->checkpoint_is_old()});
  stop_signal_ = wishes.stop_signal;
  due = due || stop_signal_ != 0 || wishes.checkpoint || at_end() || state_.best_step == state_.step;
  if (due && weights_are_sound()) {
    checkpoint_step_ = state_.step;
    step_.shared_optimizer().save([this](const StoredMoments& moments) { archivist_->save(moments, state_); });
  }
  // One bad batch at the very end is no divergence.
  if (at_end() && !weights_are_sound() && nonfinite_in_a_row_ != 1) give_up();
  if (archivist_ != nullptr) archivist_->refresh_report();
}

// Diverged weights must not push out good ones. The update that ruins them is itself finite, so they are tried on its
// batch again before they are saved.
bool Trainer::weights_are_sound() {
  if (!sound_) sound_ = nonfinite_in_a_row_ == 0 && step_.would_be_finite(batches_, seed_ / "trial");
  return *sound_;
}

void Trainer::reach_milestone(int epoch, bool checkpoint_due) {
  MilestoneReport report{.step = state_.step, .epoch = epoch + 1, .keep = checkpoint_due && weights_are_sound()};
  if (state_.loss_count > 0)
    report.train_loss = std::exchange(state_.loss_sum, 0) / static_cast<double>(std::exchange(state_.loss_count, 0));
  const Validation validation = validate();
  const bool validated = !validation.sets.empty();
  if (validated) judge(validation, report);
  if (report.keep) state_.best_step = state_.step;
  observer_.on_milestone(report);
  const bool worse = validated && state_.has_best() &&
                     standing(validation.pooled(), settings_.criterion).front() > state_.best_standing.front();
  if (worse && !at_end()) recover_from_setback();
}

void Trainer::judge(const Validation& validation, MilestoneReport& report) {
  const Scores scores = validation.pooled();
  const std::vector<double> place = standing(scores, settings_.criterion);
  report.validation = &validation;
  report.keep = (!state_.has_best() || place < state_.best_standing) && scores.finite && weights_are_sound();
  if (report.keep) {
    state_.best_standing = place;
    state_.best_summary = validation.summary();
  }
  state_.validations_since_best = report.keep ? 0 : state_.validations_since_best + 1;
  if (archivist_ != nullptr) archivist_->log().add_validation(report);
}

void Trainer::recover_from_setback() {
  const std::optional<Recovery> recovery = epsilon_.next_recovery(state_.epsilon_decays);
  if (!recovery) return;
  ++state_.epsilon_decays;
  const std::string weights =
      recovery->reloads_best ? fmt::format(", with the weights of step {}", state_.best_step) : "";
  observer_.note(fmt::format("worse than the best: going on at {}{}", recovery->change, weights));
  if (!recovery->reloads_best) return;
  step_.shared_optimizer().with_whole_model([this] {
    if (archivist_ != nullptr) archivist_->load_best(state_);
    broadcast_weights(ranks_, model_.parameters());
  });
  sound_.reset();
}

Validation Trainer::validate() {
  Validation validation;
  for (size_t i = 0; i < validation_sets_.size(); ++i) {
    const ValidationSet& set = validation_sets_[i];
    Scores scores =
        job_.task.validate(ranks_, model_, set, [&](const data::Batch& batch) { validation_skips_[i].add(batch); });
    scores.skipped = std::ssize(validation_skips_[i].skipped());
    validation.sets.push_back({set.name, scores});
  }
  return validation;
}

// Inference on one rank: it changes nothing, so it may follow the clock.
void Trainer::take_sample() {
  if (const std::optional<Sample> sample = job_.task.sample(ranks_.stream(), model_, seed_ / "sample" / state_.step)) {
    archivist_->log().add_sample(state_.step, *sample);
    observer_.on_sample(*sample);
  }
  since_sample_ = {};
}

void Trainer::give_up() const {
  const std::string kept = state_.best_step == 0
                               ? "No model was saved"
                               : fmt::format("model.safetensors keeps the model of step {}", state_.best_step);
  const std::string sign =
      nonfinite_in_a_row_ > 0 ? counted(nonfinite_in_a_row_, "step") + " in a row had" : "its last weights give";
  fail(
      "training diverged: {} a NaN or infinite loss or gradient. {}. Start again in a new --save-folder with a lower "
      "--lr or --max-norm.",
      sign, kept);
}

void Trainer::summarise_problems() {
  const auto mention = [this](int64_t count, std::string_view what, std::string_view fate) {
    if (count > 0) observer_.warn(fmt::format("{} {}", counted(count, what), fate));
  };
  mention(std::ssize(train_skips_.skipped()), "training row", "skipped in all");
  int64_t validation_rows = 0;
  for (const SkipReport& skips : validation_skips_) validation_rows += std::ssize(skips.skipped());
  mention(validation_rows, "validation row", "skipped in all, so the validation scores are incomplete");
  mention(std::ssize(speed_unchanged_), "utterance", "sometimes not sped up");
  mention(state_.nonfinite_steps, "step", "skipped for a NaN or infinite loss or gradient");
}

void broadcast_weights(Communicator& ranks, ParameterStore& parameters) {
  ranks.broadcast(parameters.weights());
  ranks.broadcast(parameters.statistics());
  ranks.wait();  // only this wait notices a transfer that failed
  parameters.weights_changed(ranks.stream());
}

}  // namespace ds
