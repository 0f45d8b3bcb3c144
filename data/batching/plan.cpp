#include "data/batching/plan.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "data/batching/plan_rules.h"

namespace ds::data {
namespace {

double seconds_of(const std::vector<int64_t>& batch, std::span<const double> durations) {
  double seconds = 0;
  for (const int64_t index : batch) seconds += durations[index];
  return seconds;
}

// A Fisher-Yates shuffle of the utterances of `bucket` over its batches. It leaves out any exchange that would take a
// batch over `limit` seconds, so the batches keep their number and their sizes.
void mix(std::span<std::vector<int64_t>> bucket, std::span<const double> durations, double limit, Random& random) {
  struct Seat {
    int64_t* utterance;
    double* batch_seconds;
  };
  std::vector<double> seconds(bucket.size());
  std::vector<Seat> seats;
  for (size_t batch = 0; batch < bucket.size(); ++batch) {
    seconds[batch] = seconds_of(bucket[batch], durations);
    for (int64_t& utterance : bucket[batch]) seats.push_back({&utterance, &seconds[batch]});
  }
  for (int64_t count = std::ssize(seats); count > 1; --count) {
    const Seat a = seats[count - 1], b = seats[random.below(count)];
    if (a.batch_seconds != b.batch_seconds) {
      const double gain = durations[*b.utterance] - durations[*a.utterance];
      if (*a.batch_seconds + gain > limit || *b.batch_seconds - gain > limit) continue;
      *a.batch_seconds += gain;
      *b.batch_seconds -= gain;
    }
    std::swap(*a.utterance, *b.utterance);
  }
}

void mix_neighbours(Plan& plan, const ItemSizes& sizes, const BatchOptions& options, Random& random) {
  const double limit = options.batch_seconds > 0 ? options.batch_seconds : std::numeric_limits<double>::infinity();
  // The first bucket has a random size, which moves all the boundaries from one epoch to the next.
  size_t size = 1 + random.below(options.bucket_batches);
  for (size_t first = 0; first < plan.size(); first += size, size = options.bucket_batches) {
    mix(std::span(plan).subspan(first, std::min(size, plan.size() - first)), sizes.seconds, limit, random);
  }
}

void describe_espnet_rules(BatchOptions& self, OptionList& list) {
  const auto yields_to_others = [&self](Option& option, BatchRule rule) {
    option.only_with("--batch-seconds 0", [&self] { return self.batch_seconds == 0; });
    if (rule < BatchRule::bins) option.only_with("--batch-bins 0", [&self] { return self.batch_bins == 0; });
    if (rule < BatchRule::frames)
      option.only_with("every --batch-frames limit at 0", [&self] { return rule_of(self) != BatchRule::frames; });
  };
  const auto add = [&](BatchRule rule, const char* name, auto& field, const std::string& help) {
    yields_to_others(list.add(name, field, help + "; 0 is off").at_least(0), rule);
  };
  yields_to_others(list.at("batch-size"), BatchRule::count);
  add(BatchRule::count_by_length, "maxlen-in", self.maxlen_in, "Divide --batch-size by 1 + frames / this");
  add(BatchRule::count_by_length, "maxlen-out", self.maxlen_out, "Or by 1 + labels / this, if that is more");
  add(BatchRule::bins, "batch-bins", self.batch_bins, "Most input and output values in a batch, as ESPnet counts them");
  add(BatchRule::frames, "batch-frames-in", self.batch_frames_in, "Most of utterances times their longest input");
  add(BatchRule::frames, "batch-frames-out", self.batch_frames_out, "Most of utterances times their longest output");
  add(BatchRule::frames, "batch-frames-inout", self.batch_frames_inout, "Most of the sum of those two");
}

}  // namespace

void BatchOptions::describe_size(OptionList& options) {
  options.group("Batches");
  options.add("batch-size", batch_size, "Utterances in a batch, over all devices")
      .at_least(1)
      .only_with("--batch-seconds 0", [this] { return batch_seconds == 0; });
  options.add("batch-seconds", batch_seconds, "Most seconds of audio in a batch; 0 sizes batches by --batch-size")
      .at_least(0);
}

void BatchOptions::describe(OptionList& options) {
  describe_size(options);
  describe_espnet_rules(*this, options);
  const auto shuffles = [this] { return shuffle; };
  options.add("shuffle", shuffle, "Draw new batches in a new order each epoch; otherwise always go shortest first");
  options.add("sortaGrad", sorta_grad, "Take the first epoch shortest first").only_with("--shuffle", shuffles);
  options.add("bucket-batches", bucket_batches, "Batches of similar length that exchange utterances each epoch")
      .at_least(1)
      .only_with("--shuffle", shuffles)
      .only_with("--batch-size alone or --batch-seconds", [this] { return !is_espnet_rule(rule_of(*this)); });
  options
      .add(
          "shuffle-window", shuffle_window,
          "Utterances that are sorted and shuffled together; 0 takes all of up to a million files, and else about 8192")
      .at_least(0);
}

void BatchOptions::keep_chosen_rules(const std::function<bool(const std::string& option)>& is_chosen) {
  const auto chooses = [&](const char* option, auto value) { return value > 0 && is_chosen(option); };
  const bool count =
      chooses("batch-size", batch_size) || chooses("maxlen-in", maxlen_in) || chooses("maxlen-out", maxlen_out);
  const bool frames = chooses("batch-frames-in", batch_frames_in) || chooses("batch-frames-out", batch_frames_out) ||
                      chooses("batch-frames-inout", batch_frames_inout);
  const bool bins = chooses("batch-bins", batch_bins), seconds = chooses("batch-seconds", batch_seconds);
  if (!count && !frames && !bins && !seconds) return;
  if (!frames) batch_frames_in = batch_frames_out = batch_frames_inout = 0;
  if (!bins) batch_bins = 0;
  if (!seconds) batch_seconds = 0;
}

Plan plan_by_length(const ItemSizes& sizes, const BatchOptions& options) {
  if (is_espnet_rule(rule_of(options))) return plan_as_espnet(sizes, options);
  const std::vector<double>& durations = sizes.seconds;
  // Sorting the indices alone would miss the cache at every comparison of a large corpus.
  std::vector<std::pair<double, int64_t>> order(durations.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) order[i] = {durations[i], i};
  std::sort(order.begin(), order.end());

  Plan plan;
  double seconds = 0;
  for (const auto& [duration, index] : order) {
    const bool is_full = plan.empty() || (options.batch_seconds > 0 ? seconds + duration > options.batch_seconds
                                                                    : std::ssize(plan.back()) >= options.batch_size);
    if (is_full) {
      plan.emplace_back();
      seconds = 0;
    }
    plan.back().push_back(index);
    seconds += duration;
  }
  return plan;
}

Plan plan_epoch(const ItemSizes& sizes, const BatchOptions& options, RandomKey key, int epoch) {
  Plan plan = plan_by_length(sizes, options);
  if (!options.shuffle || (options.sorta_grad && epoch == 0)) return plan;

  Random random(key / "batches" / epoch);
  // ESPnet keeps its batches, and draws only their order.
  if (!is_espnet_rule(rule_of(options))) mix_neighbours(plan, sizes, options, random);
  random.shuffle(plan);
  return plan;
}

// Shuffling may bring the longest clips together, so a batch of a fixed count is taken to hold just those.
std::vector<int64_t> largest_batch(const Plan& plan, const ItemSizes& sizes, const BatchOptions& options) {
  if (!options.shuffle || rule_of(options) != BatchRule::count) {
    return *std::max_element(plan.begin(), plan.end(), [&](const auto& a, const auto& b) {
      return seconds_of(a, sizes.seconds) < seconds_of(b, sizes.seconds);
    });
  }
  std::vector<int64_t> longest;
  for (auto batch = plan.rbegin(); batch != plan.rend() && std::ssize(longest) < options.batch_size; ++batch) {
    longest.insert(longest.end(), batch->rbegin(), batch->rend());
  }
  longest.resize(std::min<size_t>(longest.size(), options.batch_size));
  return longest;
}

}  // namespace ds::data
