#include "data/batching/planner.h"

#include <numeric>
#include <set>

#include "tests/data/helpers.h"

namespace ds::data::planner_test {
namespace {

constexpr RandomKey kKey(5);

Corpus made_up(const std::vector<int64_t>& sizes_of_sets, Random& random, std::optional<Member> member = std::nullopt) {
  Corpus corpus(1000);
  for (int32_t set = 0; set < std::ssize(sizes_of_sets); ++set) {
    for (int64_t i = 0; i < sizes_of_sets[set]; ++i)
      corpus.add({.samples = 100 + random.below(5000), .member = member, .set = set});
  }
  return corpus;
}

Measure by_seconds(const Corpus& corpus) {
  return {[all = corpus.durations()](std::span<const int64_t> indices) {
    ItemSizes sizes;
    for (const int64_t index : indices) sizes.seconds.push_back(all[index]);
    return sizes;
  }};
}

Plan whole_epoch(const Planner& planner, int epoch) {
  Plan all;
  int64_t place = 0;
  for (const int64_t window : planner.order(epoch)) {
    const Plan plan = planner.plan(epoch, window, place++);
    EXPECT_EQ(plan.size(), planner.batches_in(window));
    all.insert(all.end(), plan.begin(), plan.end());
  }
  return all;
}

TEST(Planner, OneWindowIsThePlanOfTheWholeCorpus) {
  Random random(kKey);
  const Corpus corpus = made_up({300, 200}, random, Member());
  const Planner planner(corpus, by_seconds(corpus), {}, kKey);
  for (const int epoch : {0, 3})
    EXPECT_EQ(whole_epoch(planner, epoch), plan_epoch({corpus.durations()}, {}, kKey, epoch));
}

TEST(Planner, P1EveryEpochUsesEachUtteranceAsOftenAsItsWeightSaysAndNeverTwiceInAWindow) {
  Random random(kKey);
  for (int trial = 0; trial < 100; ++trial) {
    SCOPED_TRACE(trial);
    std::vector<int64_t> sizes(1 + random.below(4));
    std::vector<double> weights;
    for (int64_t& size : sizes) {
      size = 1 + random.below(trial % 3 == 0 ? 8 : 500);
      if (trial % 2 == 0) weights.push_back(random.uniform(0.2, 1));
    }
    const Corpus corpus = made_up(sizes, random);
    const BatchOptions options{.batch_size = 1 + static_cast<int>(random.below(9)),
                               .batch_seconds = trial % 5 == 0 ? 12.0 : 0.0,
                               .shuffle = trial % 7 != 0,
                               .shuffle_window = 1 + random.below(400)};
    const Planner planner(corpus, by_seconds(corpus), options, kKey / trial, weights);
    const Windows windows(corpus, options, kKey, weights);
    for (int64_t i = 0; i < windows.size(); ++i) {
      const std::vector<int64_t> rows = windows[i];
      ASSERT_EQ(std::ranges::adjacent_find(rows), rows.end());
    }
    const std::vector<double> durations = corpus.durations();
    const auto seconds_of = [&](const std::vector<int64_t>& batch) {
      return std::accumulate(batch.begin(), batch.end(), 0.0,
                             [&](double sum, int64_t i) { return sum + durations[i]; });
    };
    const Plan plan = whole_epoch(planner, trial % 3);
    ASSERT_EQ(plan.size(), planner.batches());
    std::vector<double> uses(corpus.size()), of_set(sizes.size());
    double all = 0;
    for (const std::vector<int64_t>& batch : plan) {
      if (options.batch_seconds == 0) {
        ASSERT_LE(seconds_of(batch), seconds_of(planner.largest_batch()) + 1e-9);
      }
      for (const int64_t index : batch) ++uses[index], ++of_set[corpus[index].set], ++all;
    }
    const double total_weight = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (size_t set = 0; set < weights.size(); ++set) ASSERT_NEAR(of_set[set], all * weights[set] / total_weight, 2);
    EXPECT_EQ(std::ranges::min(uses), 1);
    for (int64_t i = 0; i < corpus.size(); ++i) {
      const int32_t set = corpus[i].set;
      ASSERT_LT(std::abs(uses[i] - (weights.empty() ? 1 : of_set[set] / static_cast<double>(sizes[set]))), 1);
    }
  }
}

TEST(Planner, ShardsAreTakenInLongRunsFromAllOverTheCorpusAndInFullBatches) {
  Random random(kKey);
  const Corpus corpus = made_up({40'000}, random, Member());
  const Planner planner(corpus, by_seconds(corpus), {.batch_size = 20}, kKey);
  EXPECT_EQ(planner.batches(), 2000);
  ASSERT_EQ(planner.windows(), 5);
  EXPECT_NE(planner.order(1), planner.order(2));
  std::set<int64_t> rows, tenths;
  for (const std::vector<int64_t>& batch : planner.plan(1, 2, 1)) rows.insert(batch.begin(), batch.end());
  for (const int64_t row : rows) tenths.insert(row / 4000);
  EXPECT_EQ(tenths.size(), 10);
  EXPECT_LE(std::ranges::count_if(rows, [&](int64_t row) { return !rows.contains(row - 1); }), rows.size() / 100);
}

TEST(Planner, ASmallSetIsSpreadOverEveryWindow) {
  Random random(kKey);
  const Corpus corpus = made_up({20'000, 500}, random);
  const Windows windows(corpus, {}, kKey, std::vector{0.8, 0.2});
  for (int64_t i = 0; i < windows.size(); ++i) {
    const std::vector<int64_t> rows = windows[i];
    EXPECT_NEAR(std::ranges::count_if(rows, [](int64_t row) { return row >= 20'000; }), 0.2 * rows.size(), 1);
  }
  EXPECT_THAT(error_of<UsageError>([&] { Windows(corpus, {}, kKey, std::vector{1e-9, 1.0}); }), Mentions("limit"));
}

}  // namespace
}  // namespace ds::data::planner_test
