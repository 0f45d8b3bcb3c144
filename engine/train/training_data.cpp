#include "engine/train/training_data.h"

#include "common/strings.h"
#include "engine/infer/skip_report.h"

namespace ds {
namespace {

// Characters that occur only in held-out utterances are labels too, so that --val-fraction leaves the alphabet as it
// is.
TrainingData read_corpora(const TrainOptions& options, int threads, const Warn& warn) {
  const TrainSettings& settings = options.settings;
  std::optional<data::Labels> labels;
  if (!options.labels_path.empty()) labels = data::Labels::read(options.labels_path);
  data::Corpus train = data::Corpus::read(options.train_manifests, settings.features.sample_rate, threads, warn);
  if (train.empty()) {
    SkipReport(options.strict, warn).add(train.skipped());
    fail("no row of the training manifests can be used");
  }
  if (!labels) labels = data::Labels::from_texts(train.texts());

  std::optional<data::Corpus> validation;
  if (!options.val_manifests.empty()) {
    validation = data::Corpus::read(options.val_manifests, settings.features.sample_rate, threads, warn);
  } else if (settings.val_fraction > 0) {
    validation = train.hold_out(settings.val_fraction, RandomKey(settings.seed) / "hold out");
  }
  return {std::move(train), std::move(validation), std::move(*labels)};
}

void report(std::string_view role, const data::Corpus& corpus, const data::Labels& labels, bool strict,
            TrainingObserver& observer) {
  for (const auto& unknown : data::unknown_characters(corpus, labels)) observer.warn(unknown.message());
  SkipReport(strict, observer.warner()).add(corpus.skipped());
  if (corpus.empty()) fail("no row of the {} manifests can be used", role);
  std::string text =
      fmt::format("{} set: {}, {}", role, counted(corpus.size(), "utterance"), spoken_duration(corpus.seconds()));
  if (!corpus.skipped().empty()) text += fmt::format("; {} skipped", counted(std::ssize(corpus.skipped()), "row"));
  observer.note(text);
}

}  // namespace

data::Fits fits_network(const Network& network) {
  return [&network](int frames, std::span<const int> target) { return network.why_unfit(frames, target); };
}

TrainingData read_training_data(const TrainOptions& options, Architecture& architecture, int threads,
                                TrainingObserver& observer) {
  TrainingData data = read_corpora(options, threads, observer.warner());
  const Model outline(architecture, options.settings.features, data.labels);
  data::skip_untrainable(data.train, outline.features(), data.labels, fits_network(outline.network()));
  report("training", data.train, data.labels, options.strict, observer);
  if (data.validation) report("validation", *data.validation, data.labels, options.strict, observer);
  return data;
}

}  // namespace ds
