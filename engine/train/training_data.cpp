#include "engine/train/training_data.h"

#include "common/strings.h"

namespace ds {
namespace {

std::string summary(std::string_view role, const data::Corpus& corpus) {
  std::string text =
      fmt::format("{}: {}, {}", role, counted(corpus.size(), "utterance"), spoken_duration(corpus.seconds()));
  if (!corpus.skipped().empty()) text += fmt::format("; {} skipped", counted(std::ssize(corpus.skipped()), "row"));
  return text;
}

}  // namespace

data::Fits fits_network(const Network& network) {
  return [&network](int frames, std::span<const int> target) { return network.why_unfit(frames, target); };
}

TrainingData::TrainingData(const TrainOptions& options, int threads, TrainingObserver& observer)
    : train_skips(options.strict, observer.warner()), validation_skips(options.strict, observer.warner()) {
  const TrainSettings& settings = options.settings;
  const auto read = [&](const std::vector<std::string>& manifests) {
    return data::Corpus::read(manifests, settings.features.sample_rate, threads, observer.warner());
  };
  train = read(options.train_manifests);
  if (train.empty()) {
    train_skips.add(train.skipped());
    fail("no row of the training manifests can be used");
  }
  if (!options.val_manifests.empty()) {
    validation = read(options.val_manifests);
  } else if (settings.val_fraction > 0) {
    validation = train.hold_out(settings.val_fraction, RandomKey(settings.seed) / "hold out");
    held_out_ = true;
  }
}

data::Labels TrainingData::labels(const TrainOptions& options) const {
  if (!options.labels_path.empty()) return data::Labels::read(options.labels_path);
  std::vector<std::string_view> texts = train.texts();
  if (held_out_) {
    for (const data::Utterance& utterance : *validation) texts.push_back(utterance.text);
  }
  return data::Labels::from_texts(texts);
}

void TrainingData::screen(const Model& model, TrainingObserver& observer) {
  for (const auto& unknown : data::unknown_characters(train, model.labels())) observer.warn(unknown.message());
  data::skip_untrainable(train, model.features(), model.labels(), fits_network(model.network()));
  train_skips.add(train.skipped());
  if (train.empty()) fail("no row of the training manifests can be used");
  observer.note(summary("training set", train));
  if (!validation) return;

  for (const auto& unknown : data::unknown_characters(*validation, model.labels())) observer.warn(unknown.message());
  validation_skips.add(validation->skipped());
  if (validation->empty()) fail("no row of the validation manifests can be used");
  observer.note(summary("validation set", *validation));
}

}  // namespace ds
