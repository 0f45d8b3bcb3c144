#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "engine/nn/chunks.h"
#include "engine/nn/decoder_steps.h"
#include "engine/nn/layers.h"
#include "engine/ops/attention.h"

namespace ds {

struct AttentionSpec {
  // Parameters are declared in the order of their use, which lets gradients be sent off early. So each form is for the
  // calls that it names.
  enum class Form {
    self,      // operator() or step(): queries, keys, values
    packed,    // operator(): all three by one matrix, as in torch.nn.MultiheadAttention
    relative,  // with_distances() or in_chunks(): as `self`, and then Transformer-XL's parameters for distances
    memory,    // across(), or project() and then over(): keys, values, queries
  };
  struct Names {
    std::string query = "q_proj", key = "k_proj", value = "v_proj", output = "out_proj";
  };

  Form form = Form::self;
  int64_t width = 0;
  int32_t heads = 1;
  int64_t key_width = width / heads, value_width = key_width;  // of one head
  Bias bias = Bias::yes, key_bias = bias;
  Names names;
};

// The projections around the attention ops: [frames, width] -> [frames, width]. `then` follows the last projection.
class MultiHeadAttention {
 public:
  enum class Sees { all, past };

  MultiHeadAttention(const Scope& scope, const AttentionSpec& spec, Dropout weight_dropout);

  // Self-attention.
  Var operator()(Context& ctx, const Var& x, const Epilogue& then = {}, Sees sees = Sees::all) const;
  // The same with scores that depend on distance. `codes` has a row for each, in relative_attention()'s order. A
  // distance must always have the same code, since up to kMostKeptDistances are projected only once.
  static constexpr int64_t kMostKeptDistances = 1023;
  Var with_distances(Context& ctx, const Var& x, const Var& codes, const Epilogue& then = {}) const;
  // The same within chunks. With a `past`, x is the next whole chunks of one sequence, or its end.
  using Past = std::array<RecentRows, 3>;
  Var in_chunks(Context& ctx, const Var& x, const Var& codes, Chunking chunking, Past* past,
                const Epilogue& then = {}) const;

  // x attends to `memory`.
  Var across(Context& ctx, const Var& x, const Var& memory, const Epilogue& then = {}) const;
  // The same in two parts, for a memory that many steps attend to.
  KeysAndValues project(Context& ctx, const Var& memory) const;
  Var over(Context& ctx, const Var& x, const KeysAndValues& memory, const Epilogue& then = {}) const;
  // What over() would score that memory's keys with, before scaling.
  Var queries(Context& ctx, const Var& x) const { return query_.value()(ctx, x); }
  // Self-attention for the newest symbol of each hypothesis, as one of the cache's layers.
  Var step(Context& ctx, const Var& x, const KvCache& cache, int32_t layer, const Epilogue& then = {}) const;
  // over() for the same rows.
  Var step_over(Context& ctx, const Var& x, const KeysAndValues& memory, const SourceFrames& frames,
                const Epilogue& then = {}) const;

 private:
  struct Distances {
    Linear key;
    const Parameter &content_bias, &distance_bias;
  };

  AttentionOptions options(Sees sees = Sees::all) const;
  DistanceTerms distance_terms(Context& ctx, const Var& codes) const;
  // q, k and v: side by side in one Var, if one product can make them.
  std::vector<Var> project_all(Context& ctx, const Var& x) const;

  int32_t heads_;
  Dropout weight_dropout_;
  std::optional<Linear> packed_, query_, key_, value_, output_;
  JoinedLinear joined_;  // queries, keys and values; in the form `memory` only the last two
  std::optional<Distances> distances_;
};

}  // namespace ds
