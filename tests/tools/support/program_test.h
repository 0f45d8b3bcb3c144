#pragma once

#include <nlohmann/json.hpp>

#include "tests/support/errors.h"
#include "tests/tools/support/process.h"
#include "tests/tools/support/tone_corpus.h"

namespace ds::test {

using Json = nlohmann::json;

// Runs the programs as a user would, on a tone corpus and the tiny recipe in tests/fixtures.
class ProgramTest : public ::testing::Test {
 protected:
  std::string manifest(const std::string& name, const std::string& rows) const {
    return dir.write(name, "audio,text\n" + rows);
  }
  // Writes a clip and returns its row.
  std::string clip(const std::string& name, const std::vector<float>& samples, const std::string& text) const {
    dir.write(name, wav_bytes(samples, {.sample_rate = kToneRate}));
    return name + ',' + text + '\n';
  }
  // An empty file, a header with no samples, a text file and a missing file.
  std::string unreadable_rows() const;

  // With no recipe, on the CPU, at the tones' sample rate.
  Words bare_train_command(const std::string& folder, const Words& options) const;
  Words train_command(const std::string& folder, const Words& options) const;
  // On train.csv, unless the options name another manifest.
  Finished train(const std::string& folder, const Words& options) const { return run(train_command(folder, options)); }
  std::string model(const std::string& folder) const { return dir / folder / "model.safetensors"; }
  // The lines of metrics.jsonl that have `key`.
  std::vector<Json> metrics(const std::string& folder, const std::string& key = "loss") const;

  // The runs took steps of so many utterances, with the same losses and gradient norms within rounding.
  void expect_same_steps(const std::string& folder, const std::string& other, const std::vector<int>& utterances) const;
  // Two steps of the full-size model that crashed ESPnet on four GPUs.
  Words reported_hybrid_options() const;
  // For bare_train_command(): a tiny model in bf16, with a recurrent layer and a bias that cuBLASLt adds.
  static Words narrow_hybrid_options();

  static Finished eval(const Words& options) { return run(Words{built("bin/dsengine-eval")} + options); }
  // The JSON of an evaluation on the CPU that must succeed.
  static Json scores(const std::string& model_path, const std::string& manifest_path, const Words& options = {});

  TempDir dir;
  const std::string trained_model = fixture("models/format1.safetensors");
  const std::string train_rows = write_tone_clips(dir, "train", 40);
  const std::string train_csv = manifest("train.csv", train_rows);
  const std::string val_csv = manifest("val.csv", write_tone_clips(dir, "val", 20));
};

// Matches a program that ended with `status` and said all of `parts` on standard error.
template <class... Parts>
auto EndedWith(int status, const Parts&... parts) {
  return ::testing::AllOf(::testing::Field("status", &Finished::status, status),
                          ::testing::Field("err", &Finished::err, Mentions("", parts...)));
}

void PrintTo(const Finished& finished, std::ostream* out);

}  // namespace ds::test
