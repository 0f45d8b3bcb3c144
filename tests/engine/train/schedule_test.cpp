#include "engine/optim/schedule.h"

#include <gtest/gtest.h>

#include "engine/optim/epsilon_schedule.h"

namespace ds::test::schedule_test {
namespace {

TEST(Schedule, AnnealDividesAfterEachEpochDownToTheFloor) {
  const Schedule schedule({.lr = 1, .anneal = 2, .min_lr = 0.2}, 100);
  EXPECT_EQ(schedule.lr(9, 0), 1);
  EXPECT_EQ(schedule.lr(10, 1), 0.5);
  EXPECT_EQ(schedule.lr(20, 2), 0.25);
  EXPECT_EQ(schedule.lr(30, 3), 0.2);
}

TEST(Schedule, LinearRisesToThePeakAndEndsAtTheFloor) {
  const Schedule schedule({.lr = 1, .decay = Decay::linear, .min_lr = 0.2, .warmup_fraction = 0.2, .warmup_from = 0.5},
                          21);
  EXPECT_DOUBLE_EQ(schedule.lr(0, 0), 0.625);
  EXPECT_DOUBLE_EQ(schedule.lr(3, 0), 1);
  EXPECT_DOUBLE_EQ(schedule.lr(12, 5), 0.6);
  EXPECT_DOUBLE_EQ(schedule.lr(20, 9), 0.2);
}

TEST(Schedule, CosineFollowsHalfAPeriod) {
  const Schedule schedule({.lr = 1, .decay = Decay::cosine, .warmup_steps = 2}, 9);
  EXPECT_DOUBLE_EQ(schedule.lr(0, 0), 0.5);
  EXPECT_DOUBLE_EQ(schedule.lr(4, 0), 0.75);
  EXPECT_NEAR(schedule.lr(8, 0), 0, 1e-15);
}

TEST(Schedule, NoamPeaksAtTheEndOfItsWarmUpAndMayLag) {
  const Schedule schedule({.lr = 2, .decay = Decay::noam, .min_lr = 0.02, .warmup_steps = 4}, 10, /*noam_width=*/16);
  EXPECT_DOUBLE_EQ(schedule.lr(0, 0), 0.0625);
  EXPECT_DOUBLE_EQ(schedule.lr(3, 0), 0.25);
  EXPECT_DOUBLE_EQ(schedule.lr(15, 0), 0.125);
  EXPECT_DOUBLE_EQ(schedule.lr(9999, 0), 0.02);
  const Schedule lagging({.lr = 2, .decay = Decay::noam, .warmup_steps = 4, .noam_delay = 1}, 10, 16);
  EXPECT_DOUBLE_EQ(lagging.lr(1, 0), 0.0625);
  EXPECT_DOUBLE_EQ(lagging.lr(4, 0), 0.25);
}

TEST(Schedule, ARunOfOneStepStillLearns) { EXPECT_EQ(Schedule({.lr = 1, .decay = Decay::linear}, 1).lr(0, 0), 1); }

TEST(EpsilonSchedule, ShrinksWithEachRecoveryButOnlyForAdadelta) {
  const EpsilonOptions options{.decay = 0.01, .reload_best = false};
  const EpsilonSchedule schedule(options, {.kind = OptimizerKind::adadelta, .epsilon = 1e-8});
  EXPECT_EQ(schedule.scale(0), 1);
  EXPECT_DOUBLE_EQ(schedule.scale(2), 1e-4);
  const Recovery second = schedule.next_recovery(1).value_or(Recovery{.reloads_best = true});
  EXPECT_EQ(second.change, "an eps of 1e-12");
  EXPECT_FALSE(second.reloads_best);
  EXPECT_FALSE(EpsilonSchedule(options, {.kind = OptimizerKind::adam}).next_recovery(0));
  EXPECT_FALSE(EpsilonSchedule({}, {.kind = OptimizerKind::adadelta}).next_recovery(0));
}

}  // namespace
}  // namespace ds::test::schedule_test
