// Tiny models of every architecture in the registry. The tests of the promises run on all of them, so a new
// architecture gets those tests by adding tests/fixtures/tiny/<arch>.json, and fails them until it does.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/model/model.h"
#include "tests/support/device/arrays.h"

namespace ds::test {

struct Specimen {
  std::string architecture, variant;
  Settings
      settings;  // of the architecture and any adapters, and of the features if 8 mel bands at 8 kHz do not suit it
  bool first = true;                                      // of its architecture
  std::string alphabet = "ABCDEFGHIJKLM NOPQRSTUVWXYZ'";  // of a recogniser

  // Its tensors are not loaded.
  std::unique_ptr<Model> declare_model() const;
  // The weights are the same on every call.
  std::unique_ptr<Model> make_model(Stream& stream, const std::function<bool(const Parameter&)>& frozen = nullptr,
                                    Precision precision = Precision::fp32) const;
};

// Runs `body` under a trace that names the specimen.
void for_each_specimen(const std::function<void(const Specimen&)>& body);
// The same for those of tests/fixtures/tiny/aligned, whose widths suit a GPU's fast kernels.
void for_each_aligned_specimen(const std::function<void(const Specimen&)>& body);
Specimen first_specimen(const std::string& architecture);
// One for each architecture with recurrent layers, with widths that suit either RNN method and 16-bit storage.
std::vector<Specimen> recurrent_specimens();

// The last that a network computes for each output frame.
Var frame_scores(const NetworkOutput& output);

// A label for every eight input frames, or two speakers who come and go.
std::vector<int> made_up_target(const Model& model, int32_t input_frames, RandomKey key);
// An utterance's index, features and target depend on its length alone.
data::Batch made_up_batch(const Model& model, const Lengths& lengths);

}  // namespace ds::test
