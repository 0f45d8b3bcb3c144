#include "tools/bench/indexing.h"

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/file.h"
#include "common/resident_memory.h"
#include "common/stopwatch.h"
#include "data/manifests/shell.h"
#include "engine/train/tasks/make_task.h"
#include "models/registry.h"
#include "tools/bench/workload.h"

namespace ds::cli {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kIndexedClips = 1000, kIndexedRate = 16000;

int64_t samples_of_clip(int64_t clip) { return kIndexedRate + Random(RandomKey(clip)).below(14 * kIndexedRate); }

// The samples are a hole in the file, and take no room.
void write_silent_wav(const fs::path& path, int64_t samples) {
  const auto word = [](int64_t value) {
    const auto bits = static_cast<uint32_t>(value);
    return std::string(reinterpret_cast<const char*>(&bits), sizeof bits);
  };
  const std::string mono_pcm = word(1 | 1 << 16) + word(kIndexedRate) + word(2 * kIndexedRate) + word(2 | 16 << 16);
  const std::string header =
      "RIFF" + word(36 + 2 * samples) + "WAVEfmt " + word(16) + mono_pcm + "data" + word(2 * samples);
  File file = File::create(path);
  file.write(header);
  file.truncate(header.size() + 2 * samples);
}

fs::path write_large_manifest(const fs::path& folder, int64_t rows) {
  fs::create_directory(folder / "clips");
  for (int64_t clip = 0; clip < kIndexedClips; ++clip)
    write_silent_wav(folder / fmt::format("clips/utterance-{:04}.wav", clip), samples_of_clip(clip));
  Random random(RandomKey(0) / "words");
  std::string words(1 << 16, ' ');
  for (size_t i = 0; i < words.size(); ++i) words[i] = i % 6 == 5 ? ' ' : static_cast<char>('a' + random.below(26));

  File file = File::create(folder / "train.csv");
  std::string lines = "id,audio,duration,speaker,text\n";
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t clip = row % kIndexedClips, samples = samples_of_clip(clip);
    const std::string speaker = fmt::format("speaker-{:06}", row / kIndexedClips);
    if (clip == 0) {
      fs::create_directory_symlink("clips", folder / speaker);
      file.write(std::exchange(lines, {}));
    }
    lines += fmt::format("{0}-{1:04},{0}/utterance-{1:04}.wav,{2:.3f},{0},{3}\n", speaker, clip,
                         static_cast<double>(samples) / kIndexedRate,
                         std::string_view(words).substr(random.below(60000), 12 * samples / kIndexedRate));
  }
  file.write(lines);
  return file.path();
}

}  // namespace

std::string time_indexing(int64_t rows, int threads) {
  const data::ScratchFolder folder;
  setenv("DSENGINE_INDEX_FOLDER", (folder.path() / "index").c_str(), /*replace=*/1);
  const TrainOptions options{.train_manifests = {write_large_manifest(folder.path(), rows)}, .skips = {.strict = true}};
  const std::unique_ptr<Architecture> architecture = make_architecture("deepspeech2");
  TrainingObserver nobody;
  nlohmann::ordered_json report{{"mode", "index"}, {"threads", threads}};
  const auto time_start = [&] {
    const std::unique_ptr<Task> task = make_task(*architecture);
    Stopwatch clock;
    task->read(options, *architecture, /*origin=*/nullptr, threads, nobody);
    const double index_seconds = clock.lap();
    const data::Corpus& corpus = task->training_set();
    const data::Planner& planner = task->planner(corpus);
    planner.plan(/*epoch=*/1, planner.order(1).front(), 0);
    const double plan_seconds = clock.lap();
    report.update({{"rows", corpus.size()}, {"hours", corpus.seconds() / 3600}, {"batches", planner.batches()}});
    return std::pair(index_seconds, plan_seconds);
  };
  const auto [index_seconds, plan_seconds] = time_start();
  const auto [index_again, plan_again] = time_start();
  report.update({{"index_s", index_seconds},
                 {"plan_s", plan_seconds},
                 {"total_s", index_seconds + plan_seconds},
                 {"again_s", index_again + plan_again},
                 {"peak_rss_mib", resident_memory().peak >> 20}});
  return report.dump();
}

}  // namespace ds::cli
