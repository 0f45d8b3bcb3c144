// One description of an op at one size, from which the harness derives every check.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/core/context.h"
#include "tests/support/device/arrays.h"

namespace ds::test {

struct Operand {
  std::string name;
  Array array;
  bool trained = true;  // false for a running statistic
};

// What the op under test is given.
struct OpCall {
  Context& ctx;
  Var x;
  std::vector<Var> parameters;
  int32_t first_sequence;  // the place in the case's batch of x's first sequence
};

// The same, for the reference.
struct ReferenceCall {
  Mode mode;
  Layout layout;
  Doubles x;
  std::vector<Doubles> parameters;
};

struct OpCase {
  std::string op;    // as its errors name it
  std::string note;  // what failures should say of the case, beyond its shapes
  Sequences x;
  std::vector<Operand> parameters;
  std::function<Var(const OpCall&)> run;
  // The definition in plain double-precision loops. Its finite differences are the reference for the gradients.
  std::function<Doubles(const ReferenceCall&)> reference;
  double tolerance = kRounding;

  // For the tests in 16 bits.
  Storage x_storage = Storage::narrow;
  bool exact = false;  // all operands are small_integers(), and so will dy be; no result is then rounded
  Precision precision = Precision::fp32;  // the harness sets it

  // Operand 0 is x; the parameters follow.
  size_t operand_count() const { return 1 + parameters.size(); }
  const Array& operand(size_t i) const { return i == 0 ? x.frames : parameters[i - 1].array; }
  std::string operand_name(size_t i) const { return i == 0 ? "x" : parameters[i - 1].name; }
  bool trains(size_t i) const { return i == 0 || parameters[i - 1].trained; }
  std::string description() const;
};

using OpCases = std::vector<OpCase>;

// The key that random ops see for a sequence of a case.
constexpr RandomKey sequence_key(int32_t sequence) { return RandomKey(2718) / sequence; }

struct TrainingRun {
  Floats y, dy;
  // One for each operand: its gradient, or the new values of a statistic.
  std::vector<Floats> results;
};

struct TrainingOptions {
  float gradients_start_at = 0;
  bool wants_dx = true;
  DType dy_rounding = DType::f32;
};

// A forward and a backward pass, with a seeded dy.
TrainingRun run_training(Stream& stream, const OpCase& c, const TrainingOptions& options = {});

// A case's parameters on a device, for any number of inference calls.
class InferenceRunner {
 public:
  InferenceRunner(Stream& stream, const OpCase& c, bool caches_weights);
  ~InferenceRunner();

  // The output of each sequence of `x`.
  std::vector<Floats> operator()(const Sequences& x, int32_t first_sequence = 0) const;

 private:
  Stream& stream_;
  const OpCase& case_;
  std::vector<std::unique_ptr<kernels::WeightCache>> caches_;
  std::vector<Var> parameters_;
};

}  // namespace ds::test
