// From a network's output to tokens. A recogniser returns a Search, and its callers know no more of how it decodes.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "common/options.h"
#include "engine/core/context.h"
#include "engine/decode/ctc_output.h"
#include "engine/decode/hypothesis.h"

namespace ds {

constexpr const char* kDivergedModel = "the model's output is NaN; its training may have diverged";

// A batch's forward pass. It may be searched any number of times, and keeps what a search brings to the host.
struct SearchInput {
  // `ctc_log_probs` is undefined for a network without a CTC output.
  SearchInput(Context& ctx, Var encoder_output, const Var& ctc_log_probs, Var input = {})
      : encoded(std::move(encoder_output)), features(std::move(input)) {
    if (ctc_log_probs.defined()) ctc.emplace(ctx, ctc_log_probs);
  }

  const Layout& layout() const { return *encoded.layout(); }

  Var encoded, features;  // as in NetworkOutput
  std::optional<CtcOutput> ctc;
};

struct SearchRequest {
  // Whether the best hypothesis's tokens are to get frames even where that takes an alignment. Some networks have
  // nothing to align to.
  bool wants_frames = false;
  CountWords count_words;  // for --search end2end
};

// What a search finds in one utterance.
struct NBest {
  std::vector<Hypothesis> hypotheses;    // at least one, the best first
  bool finite = true;                    // whether the network's output is free of NaN
  int32_t frames = 0, blank_frames = 0;  // of its CTC output, if it has one
  SpokenLanguage language;
  double temperature = 0, no_speech = 0;  // at which it was sampled, and the probability that nobody speaks
};

// A search of one utterance that takes its frames as they come, and in which a frame costs the same however many came
// before. Where the frames are cut changes nothing. All labels in its answers have frames.
class LiveSearch {
 public:
  // A beam rarely changes its mind after several words.
  static constexpr double kOpenSeconds = 5;

  virtual ~LiveSearch() = default;

  // Takes the next frames of a NetworkStream. Returns the tokens that are now settled, which later answers leave out.
  // Throws if a frame is NaN.
  virtual std::vector<Token> feed(Context& ctx, const Tensor& frames) = 0;
  // The best hypothesis so far, whose last word may be unfinished.
  virtual Hypothesis best() const = 0;
  // The n-best list if the audio ends here: at least one, the best first. Only the best need have frames.
  virtual std::vector<Hypothesis> results() = 0;
};

// A way to decode one network under one set of options. It holds nothing about a batch, so threads can share it.
class Search {
 public:
  virtual ~Search() = default;

  virtual std::vector<NBest> run(Context& ctx, SearchInput& input, const SearchRequest& request) const = 0;
  // The same search for a stream, which may outlive it. Throws UsageError if it needs the whole utterance.
  virtual std::unique_ptr<LiveSearch> start_live(double frame_seconds) const = 0;
  // Names those of the `given` options that it cannot follow, and that are no error.
  virtual void warn_about_unused(const Settings& given, const Warn& warn) const = 0;
};

}  // namespace ds
