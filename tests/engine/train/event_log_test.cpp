// The event files, through a reader that shares no code with their writer.
#include "engine/train/save_folder/event_log.h"

#include <cmath>
#include <cstring>
#include <map>
#include <numeric>

#include "engine/train/save_folder/run_log.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ds::test::event_log_test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

template <class Number>
Number take(std::string_view& bytes) {
  Number number{};
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  bytes = bytes.substr(sizeof number);
  return number;
}

uint64_t take_varint(std::string_view& bytes) {
  const auto byte = take<uint8_t>(bytes);
  return byte < 128 ? byte : byte - 128 + 128 * take_varint(bytes);
}

// Each field's bytes, by its number.
std::multimap<uint64_t, std::string_view> fields_of(std::string_view bytes) {
  std::multimap<uint64_t, std::string_view> fields;
  while (!bytes.empty()) {
    const uint64_t key = take_varint(bytes), type = key % 8;
    std::string_view rest = bytes;
    if (type == 0) take_varint(rest);
    const size_t size = type == 0 ? bytes.size() - rest.size() : type == 2 ? take_varint(bytes) : type == 1 ? 8 : 4;
    fields.emplace(key / 8, bytes.substr(0, size));
    bytes = bytes.substr(size);
  }
  return fields;
}

std::string_view field_of(std::string_view message, uint64_t number) {
  const auto fields = fields_of(message);
  return fields.contains(number) ? fields.find(number)->second : std::string_view();
}

uint32_t checksum_of(std::string_view bytes) {
  uint32_t crc = 0xFFFFFFFF;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc % 2 == 1 ? (crc >> 1) ^ 0x82F63B78 : crc >> 1;
  }
  return ((~crc >> 15) | (~crc << 17)) + 0xA282EAD8;
}

struct Curve {
  std::vector<uint64_t> steps;
  std::vector<double> times;
  std::vector<float> values;
  std::vector<std::string> texts;
};

std::map<std::string, Curve> curves_in(const std::string& file) {
  std::map<std::string, Curve> curves;
  for (std::string_view rest = file; !rest.empty();) {
    const uint32_t of_length = checksum_of(rest.substr(0, 8));
    const auto length = take<uint64_t>(rest);
    EXPECT_EQ(take<uint32_t>(rest), of_length);
    const std::string_view event = rest.substr(0, length);
    rest = rest.substr(length);
    EXPECT_EQ(take<uint32_t>(rest), checksum_of(event));
    for (const auto& [number, value] : fields_of(field_of(event, 5))) {
      Curve& curve = curves[std::string(field_of(value, 1))];
      std::string_view time = field_of(event, 1), step = field_of(event, 2), scalar = field_of(value, 2);
      curve.times.push_back(take<double>(time));
      curve.steps.push_back(take_varint(step));
      if (!scalar.empty()) curve.values.push_back(take<float>(scalar));
      if (scalar.empty() && field_of(field_of(field_of(value, 9), 1), 1) == "text")
        curve.texts.emplace_back(field_of(field_of(value, 8), 8));
    }
  }
  return curves;
}

class EventFiles : public ::testing::Test {
 protected:
  // An attempt that resumes after a step, and dies after another. Its losses are `level` plus the step.
  void attempt(int64_t resumed, int64_t last, double level) const {
    RunLog log(folder.path(), {}, resumed);
    for (int64_t step = std::max<int64_t>(resumed, 0) + 1; step <= last; ++step) {
      log.add_step({.step = step, .result = {.loss = level + step, .applied = true}, .audio_seconds = 3, .seconds = 1});
      if (step % 50 == 0) log.add_sample(step, {.reference = "a", .hypothesis = "b"});
    }
  }
  fs::path only_file() const {
    std::vector<fs::path> files = own_event_files(folder.path());
    EXPECT_LE(files.size(), 2);
    std::erase_if(files, [](const fs::path& file) { return fs::is_empty(file); });
    EXPECT_EQ(files.size(), 1);
    return files.at(0);
  }
  std::map<std::string, Curve> curves() const { return curves_in(read_file(only_file())); }
  void expect_steps_up_to(size_t last) const {
    std::vector<uint64_t> steps(last);
    std::iota(steps.begin(), steps.end(), 1);
    EXPECT_EQ(curves()["train/loss"].steps, steps);
  }

  TempDir folder;
};

TEST_F(EventFiles, HoldStepsValidationsSpeedsAndSamplesAsPlainText) {
  RunLog log(folder.path(), {}, -1);
  log.add_step({.step = 1, .result = {.loss = 2.5, .terms = {{"ctc", 1.5}}}, .audio_seconds = 3, .seconds = 1});
  log.add_step({.step = 2, .result = {.loss = NAN}});
  const Validation validation{{{"near", {.errors = {{"wer", 100, 4}}}}, {"far", {.errors = {{"wer", 300, 4}}}}}};
  log.add_validation({.step = 2, .validation = &validation});
  log.add_sample(2, {.reference = "it's <b>*é*</b>\n# [a](b)", .hypothesis = "&amp;"});
  std::map<std::string, Curve> found = curves();
  EXPECT_THAT(found["train/loss"].values, ElementsAre(2.5, ::testing::IsNan()));
  EXPECT_THAT(found["train/loss_ctc"].values, ElementsAre(1.5));
  EXPECT_THAT(found["val/wer"].values, ElementsAre(50));
  EXPECT_THAT(found["val far/wer"].values, ElementsAre(75));
  EXPECT_THAT(found["speed/audio_s_per_s"].values, ElementsAre(3));
  EXPECT_THAT(found["sample"].texts, ElementsAre("**Reference:** it's &#60;b&#62;&#42;é&#42;&#60;/b&#62; &#35; "
                                                 "&#91;a&#93;&#40;b&#41;\n\n**Hypothesis:** &#38;amp;"));
}

TEST_F(EventFiles, AResumedRunHasEachStepOnceAndKeepsItsTimes) {
  attempt(-1, 200, 1000);
  const fs::path first = only_file();
  const Curve before = curves()["train/loss"];
  attempt(140, 210, 2000);
  EXPECT_GT(only_file(), first);
  EXPECT_EQ(read_file(first), "");
  expect_steps_up_to(210);
  const Curve after = curves()["train/loss"];
  EXPECT_EQ(after.values.at(139), 1140);
  EXPECT_EQ(after.values.at(140), 2141);
  EXPECT_EQ(after.times.at(139), before.times.at(139));
  EXPECT_GE(after.times.at(140), before.times.back());
  EXPECT_THAT(curves()["sample"].steps, ElementsAre(50, 100, 150, 200));
  attempt(-1, 3, 0);
  expect_steps_up_to(3);
}

TEST_F(EventFiles, OneThatIsTornDamagedOrMissingIsMadeAgainFromTheLogs) {
  attempt(-1, 20, 0);
  fs::resize_file(only_file(), fs::file_size(only_file()) / 2);
  attempt(20, 21, 0);
  expect_steps_up_to(21);
  folder.write(only_file().filename().string(), read_file(only_file()).replace(200, 300, 300, '\xff'));
  attempt(21, 22, 0);
  expect_steps_up_to(22);
  fs::remove(only_file());
  attempt(22, 23, 0);
  expect_steps_up_to(23);
}

TEST_F(EventFiles, ThoseOfOtherProgramsStayWhateverTheirNames) {
  attempt(-1, 2, 0);
  const fs::path ours = only_file(), theirs = folder.write("events.out.tfevents.1700000000.host", "theirs");
  folder.write(ours.filename().string(), "also theirs");
  attempt(2, 3, 0);
  expect_steps_up_to(3);
  EXPECT_EQ(read_file(ours), "also theirs");
  EXPECT_EQ(read_file(theirs), "theirs");
}

}  // namespace
}  // namespace ds::test::event_log_test
