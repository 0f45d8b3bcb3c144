#include "tests/support/golden/golden.h"

#include <algorithm>

#include "tests/support/device/whole_batch_step.h"
#include "tests/support/files.h"
#include "tests/support/stored.h"

namespace ds::test {
namespace {

using nlohmann::json;

StepOptions step_options_of(const Golden& golden) {
  StepOptions options;
  options.reduction =
      golden.facts.at("loss_reduction") == "sum over utterances" ? LossReduction::sum : LossReduction::mean;
  if (!golden.facts.contains("optimizer")) return options;
  const json& given = golden.facts.at("optimizer");
  OptimizerOptions& o = options.optimizer;
  o.weight_decay = given.value("weight_decay", 0.0);
  o.max_norm = given.at("clip_norm").is_null() ? 0 : given.at("clip_norm").get<double>();
  if (given.contains("betas")) {
    o.kind = given.at("type") == "adamw" ? OptimizerKind::adamw : OptimizerKind::adam;
    o.beta1 = given.at("betas").at(0);
    o.beta2 = given.at("betas").at(1);
    o.epsilon = given.at("eps");
  } else {
    o.momentum = given.at("momentum");
  }
  return options;
}

double lr_of(const Golden& golden, int step) {
  const json& given = golden.facts.at("optimizer");
  return given.contains("lr") ? given.at("lr") : given.at("lr_per_step").at(step);
}

// Compares `found` - `origin` with the file's `kind`.<name> - `origin`. Of a large kernel the file keeps every eighth
// output channel and the norm.
void expect_tensor_matches(const Golden& golden, const std::string& kind, const Parameter& parameter,
                           const Doubles& found, const Doubles& origin, double tolerance) {
  const std::string whole = kind + "." + parameter.name();
  const bool thinned = !golden.tensors.entries().contains(whole);
  Doubles expected = golden.values(thinned ? kind + ".every8." + parameter.name() : whole);
  const size_t channel_size = found.size() / parameter.shape()[0];
  Doubles kept;
  for (size_t i = 0; i < found.size(); ++i) {
    if (thinned && i / channel_size % 8 != 0) continue;
    const double start = origin.empty() ? 0 : origin[i];
    expected.at(kept.size()) -= start;
    kept.push_back(found[i] - start);
  }
  EXPECT_TRUE(close_in_norm(kept, expected, tolerance)) << whole;
  if (thinned) {
    const double norm = golden.facts.at("full_l2_norms").at(whole);
    EXPECT_NEAR(l2_norm(found), norm, norm * golden.tolerance("grad_rel_l2")) << whole;
  }
}

// A bias that a BatchNorm or a softmax cancels has only rounding noise for a gradient.
bool has_zero_gradient(const Golden& golden, const Parameter& parameter) {
  const json& names = golden.facts.at("zero_gradient");
  return std::find(names.begin(), names.end(), parameter.name()) != names.end();
}

void expect_first_step_matches(Stream& stream, const Golden& golden, const Model& model) {
  for (const Parameter& parameter : model.parameters().all()) {
    if (parameter.role() == Parameter::Role::statistic) {
      expect_tensor_matches(golden, "stats1", parameter, widen(parameter.var().value().to_host(stream)), {},
                            golden.tolerance("running_stats_rel_l2"));
      continue;
    }
    if (parameter.frozen() && !golden.tensors.entries().contains("grad." + parameter.name())) continue;
    const Floats gradient = parameter.var().gradient().sum().to_host(stream);
    if (has_zero_gradient(golden, parameter)) {
      EXPECT_TRUE(within(gradient, Doubles(gradient.size()), golden.tolerance("zero_grad_max_abs")))
          << parameter.name();
    } else {
      expect_tensor_matches(golden, "grad", parameter, widen(gradient), {}, golden.tolerance("grad_rel_l2"));
    }
  }
}

}  // namespace

Golden::Golden(const std::string& stem)
    : tensors(stem + ".safetensors"), facts(json::parse(read_file(stem + ".json"))) {}

Sequences Golden::sequence(const std::string& name) const {
  const Shape& shape = tensors.entry(name).shape;
  return {{static_cast<int32_t>(shape[0])}, {shape, tensors.read(name)}};
}

Floats Golden::weight(const std::string& prefix, const Parameter& parameter) const {
  EXPECT_EQ(parameter.shape(), tensors.entry(prefix + parameter.name()).shape) << parameter.name();
  return tensors.read(prefix + parameter.name());
}

void load_weights(Stream& stream, ParameterStore& parameters, const Golden& golden, const std::string& prefix) {
  parameters.load(stream, from_floats([&](const Parameter& parameter) { return golden.weight(prefix, parameter); }));
}

data::Batch batch_of(const Golden& golden, const std::string& features, const std::string& targets) {
  data::Batch batch;
  for (int i = 0; i < kGoldenUtterances; ++i) {
    const Sequences input = golden.sequence(fmt::format(fmt::runtime(features), i));
    const Labels target = integers_in<int32_t>(golden.tensors, fmt::format(fmt::runtime(targets), i));
    batch.indices.push_back(i);
    append(batch.frames, input.lengths);
    append(batch.features, input.frames.values);
    append(batch.targets, target);
    batch.target_lengths.push_back(static_cast<int>(target.size()));
  }
  return batch;
}

void expect_one_step_matches(Stream& stream, Model& model, const Golden& golden) {
  SoloCommunicator alone(stream);
  WholeBatchStep step(alone, model, step_options_of(golden));
  const double loss = golden.facts.at("loss");
  EXPECT_NEAR(step(batch_of(golden), 0, RandomKey(0)).loss, loss, loss * golden.tolerance("loss_rel"));
  expect_first_step_matches(stream, golden, model);
}

void expect_three_steps_match(Stream& stream, Model& model, const Golden& weights, const Golden& golden) {
  SoloCommunicator alone(stream);
  WholeBatchStep step(alone, model, step_options_of(golden));
  for (int i = 0; i < 3; ++i) {
    const StepResult result = step(batch_of(golden), lr_of(golden, i), RandomKey(0));
    const double loss = golden.facts.at("loss_per_step").at(i);
    EXPECT_NEAR(result.loss, loss, loss * golden.tolerance(i == 0 ? "loss_rel" : "later_loss_rel")) << "step " << i;
    if (i > 0) continue;
    const double norm = golden.facts.at("grad_norm_before_clip_per_step").at(0);
    EXPECT_NEAR(result.gradient_norm, norm, norm * golden.tolerance("grad_rel_l2"));
    expect_first_step_matches(stream, golden, model);
  }
  for (const Parameter& parameter : model.parameters().all()) {
    const Doubles found = widen(parameter.var().value().to_host(stream));
    if (parameter.role() == Parameter::Role::statistic) {
      expect_tensor_matches(golden, "after3", parameter, found, {}, golden.tolerance("after3_running_stats_rel_l2"));
    } else if (!has_zero_gradient(golden, parameter)) {
      expect_tensor_matches(golden, "after3", parameter, found, weights.values("weight." + parameter.name()),
                            golden.tolerance("update_rel_l2"));
    }
  }
}

}  // namespace ds::test
