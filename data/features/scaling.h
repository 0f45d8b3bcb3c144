// Normalisation, and the statistics that it is made of.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace ds::data {

struct FeatureOptions;

enum class Normalization { utterance, band, none, global, causal };

// Hands all the [frames, width] of a recording to `visit`, in order, in blocks of whole frames.
using Replay = std::function<void(const std::function<void(std::span<const float>)>& visit)>;

// Normalises [frames, width] in place. It takes each frame once and in order, since causal means move.
using Scale = std::function<void(std::span<float>)>;

// Each toolkit has its own way to keep silence, whose deviation is zero, finite.
struct Deviation {
  bool unbiased = false;
  double floor = 0;
  double added_to_variance = 0, added = 0;
};

// What --normalize asks for. Throws if global statistics are called for and missing.
Scale scale_by_normalize(const FeatureOptions& options, int width, const Replay& replay);
// "normalize" if that takes its statistics from the whole recording, or "".
std::string_view normalize_if_it_replays(const FeatureOptions& options);

// Of each column, or if `pooled`, of all together.
std::vector<float> means_of(const Replay& replay, int width, bool pooled);
std::vector<float> inverse_deviations(const Replay& replay, const std::vector<float>& means, const Deviation& kind,
                                      bool pooled);
// (x - mean) * scale in each column. Missing scales are 1, and with no means nothing changes. The means go the share
// `pace` of the way to each frame.
Scale scale_columns(std::vector<float> means, std::vector<float> scales = {}, float pace = 0);

}  // namespace ds::data
