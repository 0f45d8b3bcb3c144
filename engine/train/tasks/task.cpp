#include "engine/train/tasks/task.h"

#include "common/strings.h"
#include "data/corpus/shared_audio.h"
#include "engine/infer/skip_report.h"

namespace ds {

void Task::plan_sets(const TrainSettings& settings, const std::function<data::Measure(const data::Corpus&)>& measure_of,
                     std::span<const double> weights) {
  const data::Corpus& train = training_set();
  planners_.try_emplace(&train, train, measure_of(train), settings.batches, RandomKey(settings.seed) / "order",
                        weights);
  repeats_items_ = !weights.empty();
  for (const ValidationSet& set : validation_sets())
    planners_.try_emplace(set.corpus, *set.corpus, measure_of(*set.corpus), settings.batches);
}

std::optional<data::HoldOut> Task::plan_hold_out(const TrainOptions& options, const data::Corpus& rows, int64_t units,
                                                 int64_t least_units) {
  constexpr double kMostUnitsByDefault = 500;
  held_out_fraction_ = options.settings.val_fraction;
  if (!options.val_manifests.empty() || held_out_fraction_ == 0) return std::nullopt;
  if (options.settled_split) settled_split_ = options.settled_split(rows);
  const bool is_default = !options.given.contains("val-fraction") && !settled_split_;
  if (is_default) {
    if (units < least_units) {
      held_out_fraction_ = 0;
      return std::nullopt;
    }
    held_out_fraction_ = std::min(held_out_fraction_, kMostUnitsByDefault / static_cast<double>(units));
  }
  return data::HoldOut{.fraction = held_out_fraction_,
                       .key = RandomKey(options.settings.seed) / "hold out",
                       .is_default = is_default,
                       .settled = settled_split_};
}

void report_set(std::string_view role, const data::Corpus& corpus, std::string_view item, const data::SkipLimit& limit,
                TrainingObserver& observer) {
  SkipReport(limit, fmt::format("the {}", role), corpus, observer.warner()).add(corpus.skipped());
  if (corpus.empty()) fail("no row of the {} can be used", role);
  std::string text = fmt::format("{}: {}, {}", role, counted(corpus.size(), item), spoken_duration(corpus.seconds()));
  if (!corpus.skipped().empty()) text += fmt::format("; {} skipped", counted(std::ssize(corpus.skipped()), "row"));
  observer.note(text);
}

void report_shared_audio(const Task& task, std::string_view item, TrainingObserver& observer) {
  const data::Corpus& training_set = task.training_set();
  const std::vector<ValidationSet> sets = task.validation_sets();
  for (const ValidationSet& set : sets) {
    const std::vector<data::SharedAudio> shared = data::find_shared_audio(*set.corpus, training_set);
    if (shared.empty()) continue;
    observer.warn(
        fmt::format("the {} shares audio with the training set, so its scores will flatter the model: {}, such as {}, "
                    "which is also {}",
                    validation_role(set.name, sets.size()), counted(std::ssize(shared), item),
                    (*set.corpus)[shared[0].index].where(), training_set[shared[0].other_index].where()));
  }
}

}  // namespace ds
