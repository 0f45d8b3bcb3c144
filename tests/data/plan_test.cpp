#include "data/batching/plan.h"

#include <numeric>
#include <set>

#include "tests/data/helpers.h"

namespace ds::data::plan_test {
namespace {

constexpr RandomKey kKey(7);

std::vector<double> random_durations(int64_t count, Random random) {
  std::vector<double> durations(count);
  for (double& seconds : durations) seconds = static_cast<double>(1 + random.below(120)) / 8;
  return durations;
}

std::set<std::set<int64_t>> memberships(const Plan& plan) {
  std::set<std::set<int64_t>> all;
  for (const std::vector<int64_t>& batch : plan) all.emplace(batch.begin(), batch.end());
  return all;
}

TEST(Plan, ByLengthIsShortestFirstWithTiesInInputOrder) {
  const std::vector<double> durations{3, 1, 9, 1, 2};
  EXPECT_EQ(plan_by_length({durations}, {.batch_size = 2}), (Plan{{1, 3}, {4, 0}, {2}}));
  EXPECT_EQ(plan_by_length({durations}, {.batch_size = 1, .batch_seconds = 4}), (Plan{{1, 3, 4}, {0}, {2}}));
  EXPECT_THAT(plan_by_length({}, {}), IsEmpty());
}

TEST(Plan, SortaGradAndShuffleDecideWhichEpochsAreSorted) {
  const std::vector<double> durations = random_durations(200, Random(kKey));
  const Plan sorted = plan_by_length({durations}, {});
  EXPECT_EQ(plan_epoch({durations}, {}, kKey, 0), sorted);
  EXPECT_NE(plan_epoch({durations}, {}, kKey, 1), sorted);
  EXPECT_NE(plan_epoch({durations}, {.sorta_grad = false}, kKey, 0), sorted);
  EXPECT_EQ(plan_epoch({durations}, {.shuffle = false}, kKey, 5), sorted);
}

TEST(Plan, EveryEpochHasEachUtteranceOnceInTheSameNumberOfBatches) {
  Random random(kKey);
  for (int trial = 0; trial < 200; ++trial) {
    const std::vector<double> durations = random_durations(random.below(150), Random(kKey / trial));
    const BatchOptions options{.batch_size = static_cast<int>(1 + random.below(12)),
                               .batch_seconds = trial % 2 == 0 ? 0 : random.uniform(5, 60),
                               .bucket_batches = static_cast<int>(1 + random.below(10))};
    const Plan plan = plan_epoch({durations}, options, kKey, trial);
    ASSERT_EQ(plan.size(), plan_by_length({durations}, options).size());
    std::vector<int> uses(durations.size());
    for (const std::vector<int64_t>& batch : plan) {
      double seconds = 0;
      for (const int64_t index : batch) {
        ++uses[index];
        seconds += durations[index];
      }
      ASSERT_FALSE(batch.empty());
      ASSERT_TRUE(options.batch_seconds > 0 ? seconds <= options.batch_seconds || batch.size() == 1
                                            : std::ssize(batch) <= options.batch_size);
    }
    ASSERT_EQ(uses, std::vector<int>(durations.size(), 1));
  }
}

TEST(Plan, MembershipDependsOnSeedAndEpochAndNothingElse) {
  const std::vector<double> durations = random_durations(600, Random(kKey));
  for (const BatchOptions& options : {BatchOptions{}, BatchOptions{.batch_seconds = 100}}) {
    const Plan plan = plan_epoch({durations}, options, kKey, 1);
    EXPECT_EQ(plan_epoch({durations}, options, kKey, 1), plan);
    const auto batches = memberships(plan);
    for (const Plan& other :
         {plan_epoch({durations}, options, kKey, 2), plan_epoch({durations}, options, kKey / 1, 1)}) {
      size_t same = 0;
      for (const std::set<int64_t>& batch : memberships(other)) same += batches.count(batch);
      EXPECT_LT(same, plan.size() / 5);
    }
  }
}

TEST(Plan, BatchesHoldSimilarLengthsAndComeInAnyOrder) {
  std::vector<double> durations(1000);
  std::iota(durations.begin(), durations.end(), 1);
  const Plan plan = plan_epoch({durations}, {.batch_size = 10, .bucket_batches = 4}, kKey, 1);
  int descents = 0;
  for (size_t i = 0; i < plan.size(); ++i) {
    const auto [shortest, longest] = std::minmax_element(plan[i].begin(), plan[i].end());
    EXPECT_LT(*longest - *shortest, 40);
    descents += i > 0 && plan[i][0] + 40 < plan[i - 1][0];
  }
  EXPECT_GT(descents, 30);
}

TEST(Plan, EspnetRulesKeepTheirBatchesAndLimitsInEveryEpoch) {
  Random random(kKey);
  for (int trial = 0; trial < 120; ++trial) {
    ItemSizes sizes{
        .seconds = random_durations(1 + random.below(80), Random(kKey / trial)), .feature_width = 3, .classes = 5};
    for (const double seconds : sizes.seconds) {
      sizes.frames.push_back(static_cast<int>(seconds * 8));
      sizes.labels.push_back(static_cast<int>(random.below(30)));
    }
    const BatchOptions options{.sorta_grad = trial % 2 == 0,
                               .maxlen_in = 25,
                               .batch_bins = trial % 3 == 1 ? 1 + random.below(3000) : 0,
                               .batch_frames_inout = trial % 3 == 2 ? 1 + random.below(600) : 0};
    const auto total = [&](const std::vector<int64_t>& batch) {
      return std::accumulate(batch.begin(), batch.end(), 0.0,
                             [&](double sum, int64_t i) { return sum + sizes.seconds[i]; });
    };
    const Plan plan = plan_epoch(sizes, options, kKey, trial);
    ASSERT_EQ(memberships(plan), memberships(plan_by_length(sizes, options)));
    const double most = total(largest_batch(plan_by_length(sizes, options), sizes, options));
    std::vector<int> uses(sizes.seconds.size());
    for (const std::vector<int64_t>& batch : plan) {
      int frames = 0, labels = 0;
      for (const int64_t index : batch) {
        ++uses[index];
        frames = std::max(frames, sizes.frames[index]);
        labels = std::max(labels, sizes.labels[index]);
      }
      ASSERT_LE(total(batch), most);
      const bool is_limited = options.batch_frames_inout > 0 && batch.size() > 1;
      ASSERT_TRUE(!is_limited || std::ssize(batch) * (frames + labels) <= options.batch_frames_inout);
    }
    ASSERT_EQ(uses, std::vector<int>(uses.size(), 1));
  }
  EXPECT_THAT(error_of<UsageError>([] { plan_by_length({.seconds = {1}}, {.batch_bins = 9}); }),
              Mentions("frame counts"));
}

TEST(Plan, ARuleThatLosesToAnotherIsNamed) {
  BatchOptions options;
  OptionList list;
  options.describe(list);
  list.apply({{"batch-size", "4"}, {"batch-bins", "900"}, {"batch-frames-in", "50"}, {"bucket-batches", "2"}});
  std::vector<std::string> warnings;
  list.warn_about_unused([&](const std::string& warning) { warnings.push_back(warning); });
  EXPECT_THAT(warnings, ElementsAre(Mentions("--batch-size", "--batch-bins 0"),
                                    Mentions("--batch-frames-in", "--batch-bins 0"), Mentions("--bucket-batches")));
}

TEST(Plan, AChosenRuleTurnsOffThoseThatWouldOverruleIt) {
  const auto choosing = [](const std::string& chosen) {
    BatchOptions options{.batch_seconds = 9, .maxlen_in = 800, .batch_bins = 900, .batch_frames_in = 50};
    options.keep_chosen_rules([&](const std::string& name) { return name == chosen; });
    return settings_of(options);
  };
  EXPECT_EQ(choosing("batch-size"), settings_of(BatchOptions{.maxlen_in = 800}));
  EXPECT_EQ(choosing("batch-bins"), settings_of(BatchOptions{.maxlen_in = 800, .batch_bins = 900}));
  EXPECT_EQ(choosing("batch-frames-in"), settings_of(BatchOptions{.maxlen_in = 800, .batch_frames_in = 50}));
  EXPECT_EQ(choosing("batch-frames-out").at("batch-seconds"), "9");  // a limit of 0 chooses nothing
}

}  // namespace
}  // namespace ds::data::plan_test
