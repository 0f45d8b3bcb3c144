#include "data/batching/loader.h"

#include <atomic>
#include <stdexcept>

#include "data/audio/audio_file.h"
#include "tests/data/helpers.h"

namespace ds::data::loader_test {
namespace {

int64_t open_files() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

class Loading : public WithFiles {
 protected:
  // Clip i has 11 + i frames and the transcript "A", "AB" or "".
  Loading() {
    std::string manifest = "audio,text\n";
    for (int i = 0; i < 12; ++i) {
      write_clip(fmt::format("{}.wav", i), 1600 + 160 * i);
      manifest += fmt::format("{}.wav,{}\n", i, std::string_view("AB").substr(0, (i + 1) % 3));
    }
    corpus_ = read(manifest);
  }

  BatchSource training(int epoch = 0) const {
    return {.corpus = corpus_,
            .features = features_,
            .labels = &labels_,
            .augmenter = &augmenter_,
            .key = RandomKey(epoch)};
  }
  BatchSource plain() const { return {.corpus = corpus_, .features = features_}; }
  Plan plan(int batch_size) const { return plan_by_length({corpus_.durations()}, {.batch_size = batch_size}); }

  static std::vector<float> all_features(const BatchSource& source, const Plan& batches, int workers) {
    std::vector<float> all;
    Loader loader(source, batches, {workers});
    while (const std::optional<Batch> batch = loader.next()) {
      all.insert(all.end(), batch->features.begin(), batch->features.end());
    }
    return all;
  }

  Corpus corpus_;
  const FeatureExtractor features_{{}};
  const Labels labels_{{"_", "A", "B"}, 0};
  const Augmenter augmenter_{{.augment = true, .spec_augment = true}, features_, warn()};
};

TEST_F(Loading, ABatchHoldsItsUtterancesEndToEnd) {
  const Batch batch = load_batch({.corpus = corpus_, .features = features_, .labels = &labels_}, Plan{{4, 2, 0}}[0]);
  EXPECT_THAT(batch.indices, ElementsAre(4, 2, 0));
  EXPECT_THAT(batch.frames, ElementsAre(15, 13, 11));
  EXPECT_THAT(batch.targets, ElementsAre(1, 2, 1));
  EXPECT_THAT(batch.target_lengths, ElementsAre(2, 0, 1));
  EXPECT_DOUBLE_EQ(batch.audio_seconds, 0.36);
  ASSERT_EQ(batch.features.size(), 39 * 161);
  const std::vector<float> alone = features_(read_audio(folder_ / "2.wav", 16000));
  EXPECT_EQ(max_difference(std::span(batch.features).subspan(15 * 161, 13 * 161), alone), 0);
}

TEST_F(Loading, P5NeitherWorkersNorBatchMatesChangeAnUtterance) {
  const std::vector<float> expected = all_features(training(), plan(12), 0);
  for (const int workers : {0, 1, 2, 7}) EXPECT_TRUE(all_features(training(), plan(1 + workers), workers) == expected);
  EXPECT_FALSE(all_features(training(/*epoch=*/1), plan(12), 0) == expected);
}

TEST_F(Loading, AnyPlanIsFollowedEvenAnEmptyOne) {
  Loader loader(plain(), {{7}, {}, {1, 7}}, {});
  EXPECT_THAT(loader.next().value().indices, ElementsAre(7));
  EXPECT_THAT(loader.next().value().indices, IsEmpty());
  EXPECT_THAT(loader.next().value().indices, ElementsAre(1, 7));
  EXPECT_FALSE(loader.next());
  EXPECT_FALSE(loader.next());
  EXPECT_FALSE(Loader(plain(), {}, {}).next());
}

TEST_F(Loading, F2FilesThatGoBadLaterAreNamedAndTheRestIsLoaded) {
  std::filesystem::remove(folder_ / "0.wav");
  write_clip("2.wav", 50);
  const Batch batch = load_batch(training(), plan(3)[0]);
  EXPECT_THAT(batch.indices, ElementsAre(1));
  EXPECT_THAT(batch.targets, ElementsAre(1, 2));
  ASSERT_EQ(batch.failed.size(), 2);
  EXPECT_THAT(batch.failed[0].message(), Mentions("line 2", "does not exist"));
  EXPECT_THAT(batch.failed[1].message(), Mentions("line 4", "has changed"));
}

TEST_F(Loading, F3DigitalSilenceIsFlaggedAndUsedOnlyWithoutATranscript) {
  folder_.write("0.wav", wav_bytes(std::vector<float>(1600)));
  const Batch transcribed = load_batch(training(), plan(2)[0]);
  EXPECT_THAT(transcribed.indices, ElementsAre(1));
  EXPECT_THAT(transcribed.failed.at(0).message(), Mentions("line 2", "silence"));

  const Corpus wordless = read("audio,text\n0.wav,\n");
  const Batch batch = load_batch({.corpus = wordless, .features = training().features}, std::vector<int64_t>{0});
  EXPECT_THAT(batch.indices, ElementsAre(0));
  EXPECT_TRUE(std::isfinite(rms(batch.features)));
  EXPECT_THAT(batch.warnings, ElementsAre(Mentions("line 2", "silence")));
}

TEST_F(Loading, F1AClipThatNoLongerFitsKeepsItsOwnSpeed) {
  const Augmenter faster({.speed_perturb = true, .speed_min = 1.5, .speed_max = 1.5}, features_, warn());
  BatchSource source = training();
  source.augmenter = &faster;
  source.fits = [](int frames, std::span<const int>) { return frames >= 12 ? "" : "too few frames"; };
  const Batch batch = load_batch(source, Plan{{0, 1, 11}}[0]);
  EXPECT_THAT(batch.indices, ElementsAre(1, 11));
  EXPECT_THAT(batch.frames, ElementsAre(12, 15));
  EXPECT_THAT(batch.speed_unchanged, ElementsAre(1));
  ASSERT_EQ(batch.failed.size(), 1);
  EXPECT_EQ(batch.failed[0].reason, "too few frames");
}

TEST_F(Loading, F11WorkersStayCloseBehindAndLeaveNoFileOpen) {
  folder_.write("3.wav", "These words are not a recording.");
  const int64_t files_before = open_files();
  std::atomic<int> loaded = 0;
  BatchSource source = plain();
  source.fits = [&](int, std::span<const int>) {
    ++loaded;
    return "";
  };
  {
    Loader loader(source, Plan(1000, {0, 3}), {.num_workers = 2});
    for (int taken = 1; taken <= 20; ++taken) {
      ASSERT_TRUE(loader.next());
      std::this_thread::sleep_for(std::chrono::milliseconds(1));  // room for the workers to run ahead
      ASSERT_LE(loaded, taken + 3);
    }
  }
  EXPECT_LE(loaded, 23);
  EXPECT_EQ(open_files(), files_before);
}

TEST_F(Loading, AWorkersFailureReachesTheCaller) {
  BatchSource source = plain();
  source.fits = [](int, std::span<const int>) -> std::string { throw std::bad_alloc(); };
  EXPECT_THROW(Loader(source, plan(2), {}).next(), std::bad_alloc);
}

}  // namespace
}  // namespace ds::data::loader_test
