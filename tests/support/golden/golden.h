// A peer's tensors, and the facts that were recorded beside them.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "engine/io/safetensors.h"
#include "engine/model/model.h"
#include "tests/support/device/arrays.h"

namespace ds::test {

// In each file of a model.
constexpr int kGoldenUtterances = 3;

struct Golden {
  // Reads STEM.safetensors and STEM.json.
  explicit Golden(const std::string& stem);

  Doubles values(const std::string& name) const { return widen(tensors.read(name)); }
  // A tensor of [frames, width] as a batch of one.
  Sequences sequence(const std::string& name) const;
  // The tensor named `prefix` + the parameter's name, which must have its shape.
  Floats weight(const std::string& prefix, const Parameter& parameter) const;
  double tolerance(const char* name) const { return facts.at("tolerance").at(name); }

  SafetensorsFile tensors;
  nlohmann::json facts;
};

void load_weights(Stream& stream, ParameterStore& parameters, const Golden& golden, const std::string& prefix);

// The file's utterances together. In the tensors' names, {} stands for an utterance's number.
data::Batch batch_of(const Golden& golden, const std::string& features = "train.{}.features",
                     const std::string& targets = "train.{}.targets");

// The loss, the gradients (grad.*) and the statistics (stats1.*) of a step on the file's batch.
void expect_one_step_matches(Stream& stream, Model& model, const Golden& golden);
// The same, then the losses of two more steps and the change from `weights` after them (after3.*).
void expect_three_steps_match(Stream& stream, Model& model, const Golden& weights, const Golden& golden);

template <class T>
void append(std::vector<T>& all, const std::vector<T>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

}  // namespace ds::test
