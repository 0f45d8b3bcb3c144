#include "engine/train/save_folder/run_log.h"

#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <limits>
#include <numeric>

#include "common/random.h"
#include "common/strings.h"
#include "engine/infer/evaluate.h"
#include "engine/train/report/axis.h"
#include "engine/train/report/chart.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ds::test::run_log_test {
namespace {

using report::Axis;
using report::Series;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

RunDescription description() { return {.model = "tiny", .devices = "cpu", .size = {.steps = 20, .epochs = 2}}; }

StepReport step_report(int64_t step, double loss) {
  return {.step = step,
          .epoch = 1 + (step - 1) / 10,
          .result = {.loss = loss, .gradient_norm = 2 * loss, .applied = std::isfinite(loss)},
          .lr = 0.001,
          .utterances = 4,
          .audio_seconds = 12.5,
          .seconds = 0.125,
          .data_wait_seconds = 0.03125,
          .rank_wait_seconds = 0.0625};
}

Scores heard_as(const std::string& hypothesis) {
  Evaluation evaluation{.frames = 8, .blank_frames = 2};
  evaluation.add({.reference = "ab cd", .hypothesis = hypothesis, .loss = 1.5});
  return evaluation.scores();
}

void log_validation(RunLog& log, int64_t step, const Validation& validation, bool best) {
  log.add_validation({.step = step, .epoch = 1 + (step - 1) / 10, .validation = &validation, .keep = best});
}

// Validates, samples and syncs at every fifth step. Step 7 is skipped.
void log_steps(RunLog& log, int64_t first, int64_t last) {
  for (int64_t step = first; step <= last; ++step) {
    log.add_step(step_report(step, step == 7 ? NAN : 100.0 / step));
    if (step % 5 != 0) continue;
    log_validation(log, step, {{{"dev", heard_as(step == 10 ? "ab cx" : "x")}}}, step <= 10);
    log.add_sample(step, {.reference = "ab cd", .hypothesis = fmt::format("guess {}", step)});
    log.sync();
  }
}

std::string between(const std::string& text, std::string_view open, std::string_view close) {
  const size_t begin = text.find(open) + open.size();
  return text.substr(begin, text.find(close, begin) - begin);
}

class RunLogTest : public ::testing::Test {
 protected:
  std::string metrics() const { return read_file(folder_ / "metrics.jsonl"); }
  std::string progress() const { return read_file(folder_ / "progress.jsonl"); }
  std::string page(RunLog& log, bool live = false) const {
    log.write_report(live ? "training" : "finished", live);
    return read_file(folder_ / "report.html");
  }
  // The page without its styles and the time of writing.
  std::string content(RunLog& log) const { return between(page(log), "<main>", "</main>"); }
  std::string run_from(int64_t resumed_step) const {
    RunLog log(folder_.path(), description(), resumed_step);
    log_steps(log, resumed_step + 1, 20);
    return content(log);
  }

  TempDir folder_;
};

TEST_F(RunLogTest, WritesEachLineAtOnce) {
  RunLog log(folder_.path(), description(), 0);
  log.add_step(step_report(1, 2.5));
  log.add_step(step_report(2, kInfinity));
  log_validation(log, 2, {{{"dev", heard_as("ab cx")}}}, false);
  EXPECT_THAT(split(metrics(), '\n'),
              ElementsAre(R"({"step":1,"epoch":1,"loss":2.5,"grad_norm":5.0,"lr":0.001,"utterances":4,"audio_s":12.5})",
                          R"({"step":2,"epoch":1,"loss":null,"grad_norm":null,"lr":0.001,"utterances":4,)"
                          R"("audio_s":12.5,"skipped":true})",
                          R"({"step":2,"epoch":1,"val_loss":1.5,"val_wer":50.0,"val_cer":25.0,)"
                          R"("val_blank_percent":25.0,"val_utterances":1})",
                          ""));
}

TEST_F(RunLogTest, SumsTheTimesOfNeighbouringSteps) {
  RunLog log(folder_.path(), description(), 0);
  for (int64_t step = 1; step <= 5; ++step) log.add_step(step_report(step, 1));
  log.sync();
  EXPECT_THAT(
      split(progress(), '\n'),
      ElementsAre(R"({"step":4,"steps":4,"seconds":0.5,"audio_s":50.0,"data_wait_s":0.125,"rank_wait_s":0.25})",
                  R"({"step":5,"steps":1,"seconds":0.125,"audio_s":12.5,"data_wait_s":0.03125,"rank_wait_s":0.0625})",
                  ""));
}

TEST_F(RunLogTest, TheShareOfPeakIsOfTheStepsThatHaveOne) {
  EXPECT_THAT(run_from(0), Not(HasSubstr("Share of peak")));
  {
    RunLog log(folder_.path(), description(), 10);
    for (const int64_t step : {11, 12}) {
      StepReport report = step_report(step, 1);
      report.seconds_at_peak = report.seconds * (step == 11 ? 0.25 : 0.5);
      log.add_step(report);
    }
    log.sync();
  }
  RunLog resumed(folder_.path(), description(), 12);
  EXPECT_THAT(between(content(resumed), "Share of peak", "</dd>"), HasSubstr("37.5%"));
}

TEST_F(RunLogTest, ResumesToTheUnbrokenRunsFilesWhereverTheyWereTorn) {
  const std::string whole_page = run_from(0), whole_metrics = metrics(), whole_progress = progress();
  const std::vector<std::string> tails = {"", "\n", std::string(70000, '\0'), "\xFF\xFE{[\n17\n{\"step\":\"3\"}\n",
                                          "\n{\"step\":2}\n"};
  Random random(RandomKey(1));
  for (int trial = 0; trial < 30; ++trial) {
    const int64_t resumed_step = 5 * (1 + random.below(3));
    // What was synced survives, and any part of the rest.
    const auto torn = [&](const std::string& text) {
      const size_t synced = text.find('\n', text.rfind(fmt::format("\"step\":{},", resumed_step))) + 1;
      return text.substr(0, synced + random.below(trial % 2 == 0 ? 20 : std::ssize(text))) + tails[trial % 5];
    };
    folder_.write("metrics.jsonl", torn(whole_metrics));
    folder_.write("progress.jsonl", torn(whole_progress));
    ASSERT_EQ(run_from(resumed_step), whole_page) << "trial " << trial;
    ASSERT_EQ(metrics(), whole_metrics) << "trial " << trial;
    ASSERT_EQ(progress(), whole_progress) << "trial " << trial;
  }
}

TEST_F(RunLogTest, AFreshStartEmptiesTheLogs) {
  run_from(0);
  const RunLog log(folder_.path(), description(), 0);
  EXPECT_EQ(metrics(), "");
  EXPECT_EQ(progress(), "");
}

TEST_F(RunLogTest, ResumesWithItsFilesMissing) {
  RunLog log(folder_.path(), description(), 10);
  log_steps(log, 11, 12);
  EXPECT_THAT(metrics(), ::testing::StartsWith(R"({"step":11,)"));
  EXPECT_THAT(content(log), HasSubstr("step 12 of 20"));
}

TEST_F(RunLogTest, ADamagedLineDoesNotCostTheLinesAfterIt) {
  run_from(0);
  std::string damaged = metrics();
  damaged.replace(damaged.find(R"({"step":3,)"), 5, "#####");
  damaged.replace(damaged.find("0.001"), 5, "\"odd\"");
  folder_.write("metrics.jsonl", damaged);
  EXPECT_THAT(run_from(15), HasSubstr("at step 10"));
  EXPECT_EQ(metrics(), damaged);
}

TEST_F(RunLogTest, NamesAFileThatItCannotWrite) {
  EXPECT_THAT(error_of([&] { RunLog(folder_ / "absent", description(), 0); }), Mentions("absent/metrics.jsonl"));
}

TEST_F(RunLogTest, AFullDiskLeavesTheLastReportWhole) {
  RunLog log(folder_.path(), description(), 0);
  const std::string before = page(log);
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit small{.rlim_cur = 100, .rlim_max = usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string error = error_of([&] { page(log); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(error, Mentions("report.html", "too large"));
  EXPECT_EQ(read_file(folder_ / "report.html"), before);
}

TEST_F(RunLogTest, TheReportStatesTheRun) {
  EXPECT_THAT(run_from(0),
              Mentions("step 20 of 20\nepoch 2 of 2", "50.00%", "CER 25.00%\nat step 10", "1 skipped step",
                       "per second <b>100</b>", "for data <b>25%</b>", "for other ranks <b>50%</b>", "guess 20"));
}

TEST(Standing, TheLossSettlesWhichOfEqualErrorRatesIsBestUnlessItIsTheCriterion) {
  const auto place = [](const std::string& heard, double loss, Criterion criterion) {
    Scores scores = heard_as(heard);
    scores.loss.total = loss;
    return standing(scores, criterion);
  };
  EXPECT_LT(place("", 2, Criterion::error), place("", 3, Criterion::error));
  EXPECT_LT(place("", 3, Criterion::error), place("", NAN, Criterion::error));
  EXPECT_LT(place("ab", 3, Criterion::error), place("", 2, Criterion::error));
  EXPECT_LT(place("", 2, Criterion::loss), place("ab", 3, Criterion::loss));
}

TEST_F(RunLogTest, SeveralSetsAreLoggedAndDrawnEachOnItsOwnAndPooled) {
  RunLog log(folder_.path(), description(), 0);
  log_validation(log, 1, {{{"<clean>", heard_as("ab cd")}, {"other", heard_as("")}}}, true);
  EXPECT_THAT(split(metrics(), '\n'),
              ElementsAre(Mentions(R"("val_wer":0.0)", R"("set":"<clean>")"),
                          Mentions(R"("val_wer":100.0)", R"("set":"other")"),
                          Mentions(R"("val_wer":50.0)", R"("val_utterances":2,"best":true})"), ""));
  EXPECT_THAT(content(log), Mentions("WER of each validation set", "&#60;clean&#62; <b>0%", "other <b>100%", "50.00%"));
}

TEST_F(RunLogTest, TheReportNeedsNoOtherFileAndReloadsOnlyWhileLive) {
  RunLog log(folder_.path(), description(), 0);
  log_steps(log, 1, 10);
  EXPECT_THAT(page(log, true), Mentions("http-equiv=\"refresh\"", "class=\"live\"", "to go"));
  const std::string ended = page(log, false);
  for (const char* part : {"http-equiv", "class=\"live\"", "to go", "://", "src=", "url(", "{{"}) {
    EXPECT_THAT(ended, Not(HasSubstr(part)));
  }
}

TEST_F(RunLogTest, UsersTextStaysText) {
  RunDescription run = description();
  run.model = run.devices = run.identity.settings["<u>"] = "<u>";
  RunLog log(folder_.path(), run, 0);
  log.add_sample(1, {.reference = "</dd><u> & \"{{charts}}\"", .hypothesis = "שלום 你好\x01"});
  log.add_sample(2, {.reference = "caf\xE9", .hypothesis = ""});
  log.write_report("<u>", true);
  const std::string html = read_file(folder_ / "report.html");
  EXPECT_THAT(html, Not(HasSubstr("<u>")));
  EXPECT_THAT(html, Mentions("&#60;/dd&#62;&#60;u&#62; &#38; &#34;{{charts}}&#34;", "dir=\"auto\">שלום 你好\uFFFD<"));
  EXPECT_THAT(progress(), HasSubstr("caf\uFFFD"));
}

TEST_F(RunLogTest, ChartsHaveFiniteCoordinatesWhateverTheValues) {
  const std::vector<std::vector<double>> cases = {
      {},      {3},         {0, 0},           {5, 5, 5},      {NAN, kInfinity},
      {-2, 7}, {1e-320, 1}, {1e-320, 1e-319}, {1e-30, 1e308}, {-1e308, 1e308}};
  for (const std::vector<double>& losses : cases) {
    RunLog log(folder_.path(), description(), 0);
    for (int64_t i = 0; i < std::ssize(losses); ++i) log.add_step(step_report(i + 1, losses[i]));
    const std::string html = content(log);
    EXPECT_THAT(html, Mentions("<h3>Loss", "not validated"));
    for (const char* part : {"nan", "inf", "Validation errors"}) EXPECT_THAT(html, Not(HasSubstr(part)));
  }
}

TEST_F(RunLogTest, TheReportStaysSmall) {
  RunLog log(folder_.path(), description(), 0);
  std::string long_text;
  for (int i = 0; i < 5000; ++i) long_text += "语";
  for (int64_t step = 1; step <= 5000; ++step) {
    log.add_step(step_report(step, step % 3 == 0 ? NAN : step % 17));
    if (step % 200 == 0) log.add_sample(step, {.reference = long_text});
  }
  const std::string html = page(log);
  EXPECT_LT(html.size(), 150000);
  EXPECT_THAT(html, Mentions("1,666 skipped steps", "语…<", "Step 5000"));
}

TEST(ReportSeries, BucketsSummariseExactlyTheirSteps) {
  Random random(RandomKey(2));
  std::vector<double> values(10007);
  Series series;
  for (int64_t step = 0; step < std::ssize(values); ++step) {
    series.add(step, values[step] = random.below(500) == 0 ? 1e6 : random.uniform());
  }
  EXPECT_LE(series.buckets().size(), Series::kMostBuckets);
  EXPECT_GT(series.buckets().size(), Series::kMostBuckets / 2);
  int64_t next = 0;
  for (const Series::Bucket& bucket : series.buckets()) {
    ASSERT_EQ(bucket.first_step, next);
    next = bucket.last_step + 1;
    const auto first = values.begin() + bucket.first_step, last = values.begin() + next;
    EXPECT_EQ(bucket.low, *std::min_element(first, last));
    EXPECT_EQ(bucket.high, *std::max_element(first, last));
    EXPECT_NEAR(bucket.mean(), std::accumulate(first, last, 0.0) / (last - first), 1e-6);
  }
  EXPECT_EQ(next, std::ssize(values));
}

TEST(ReportSeries, ALightValueSharesItsPointWithTheNext) {
  Series series(/*least_weight=*/1);
  series.add(1, 10, 1);
  series.add(2, 50, 0.25);
  series.add(3, 10, 1);
  ASSERT_EQ(series.buckets().size(), 2);
  EXPECT_EQ(series.buckets()[1].mean(), 18);
}

TEST(ReportChart, PlacesPointsAndSkippedSteps) {
  Series series;
  series.add(1, 100);
  series.add(2, 10);
  series.add(3, NAN);
  series.add(4, 1);
  report::Chart chart{.curves = {{"loss", &series}}, .skipped = &series};
  EXPECT_THAT(draw_chart(chart, 4), Mentions("25.00,0.0 50.00,90.0 100.00,99.0", "class=\"skipped\" x1=\"75.00%\""));
  chart.may_be_logarithmic = true;
  EXPECT_THAT(draw_chart(chart, 4), Mentions("25.00,0.0 50.00,50.0 100.00,100.0", "log scale"));
}

std::vector<std::string> labels(const Axis& axis) {
  std::vector<std::string> texts(axis.ticks.size());
  std::transform(axis.ticks.begin(), axis.ticks.end(), texts.begin(), report::short_number);
  return texts;
}

TEST(ReportAxis, TicksAreRoundNumbers) {
  EXPECT_THAT(labels(Axis::of_steps(0)), ElementsAre("0", "1"));
  EXPECT_THAT(labels(Axis::of_steps(1700000)), ElementsAre("0", "500k", "1M", "1.5M"));
  EXPECT_THAT(labels(Axis::linear(1e-5, 3e-4)), ElementsAre("0", "5e-5", "1e-4", "1.5e-4", "2e-4", "2.5e-4", "3e-4"));
  EXPECT_THAT(labels(Axis::fitting(3, 70)), ElementsAre("2", "5", "10", "20", "50", "100"));
  EXPECT_THAT(labels(Axis::fitting(0.07, 1200)), ElementsAre("0.1", "1", "10", "100", "1k"));
}

TEST(ReportAxis, CoversAnyRangeWithAFewTicks) {
  Random random(RandomKey(3));
  for (int trial = 0; trial < 2000; ++trial) {
    const double least = std::pow(10, random.uniform(-12, 12));
    const double greatest = least * std::pow(10, random.uniform(0, trial % 2 == 0 ? 3 : 40));
    const Axis axis = Axis::fitting(least, greatest);
    ASSERT_GE(axis.place(least), -1e-6) << least << " to " << greatest;
    ASSERT_LE(axis.place(greatest), 1 + 1e-6) << least << " to " << greatest;
    ASSERT_GE(axis.ticks.size(), 3) << least << " to " << greatest;
    ASSERT_LE(axis.ticks.size(), 8) << least << " to " << greatest;
  }
}

}  // namespace
}  // namespace ds::test::run_log_test
