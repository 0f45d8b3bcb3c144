#include "common/options.h"

#include "tests/support/errors.h"

namespace ds::test::options_test {
namespace {

struct Sample {
  enum class Cell { gru, lstm };
  int layers = 5;
  double rate = 3e-4;
  bool both_ways = true;
  Cell cell = Cell::gru;
  std::vector<int> strides = {2, 1};
  std::vector<std::string> files;

  void describe(OptionList& list) {
    list.add("hidden-layers", layers, "").within(1, 64);
    list.add("lr", rate, "").at_least(0);
    list.add("bidirectional", both_ways, "");
    list.add_choice("rnn-type", cell, {"gru", "lstm"}, "");
    list.add("strides", strides, "").at_least(1).only_with("--rnn-type gru", [this] { return cell == Cell::gru; });
    list.add("files", files, "");
  }
};

class Options : public ::testing::Test {
 protected:
  Options() { sample.describe(list); }
  std::string refusal(const std::string& name, const std::string& text) {
    return error_of<UsageError>([&] { list.at(name).set(text); });
  }

  Sample sample;
  OptionList list;
};

TEST_F(Options, SurviveBeingStoredAsText) {
  const Sample other{7, 0.1 + 0.2, false, Sample::Cell::lstm, {3, 4, 5}, {"a b.csv", "c,d.csv"}};
  list.apply(settings_of(other));
  EXPECT_EQ(sample.layers, 7);
  EXPECT_EQ(sample.rate, 0.1 + 0.2);
  EXPECT_FALSE(sample.both_ways);
  EXPECT_EQ(sample.cell, Sample::Cell::lstm);
  EXPECT_EQ(sample.strides, other.strides);
  EXPECT_EQ(sample.files, other.files);
}

TEST_F(Options, WrongValuesAreRefusedByName) {
  EXPECT_THAT(refusal("hidden-layers", "2.5"), Mentions("--hidden-layers", "whole number", "2.5"));
  EXPECT_THAT(refusal("hidden-layers", "0"), Mentions("from 1 to 64"));
  EXPECT_THAT(refusal("hidden-layers", "99999999999"), Mentions("out of range"));
  EXPECT_THAT(refusal("lr", "nan"), Mentions("--lr", "a number"));
  EXPECT_THAT(refusal("lr", "0,1"), Mentions("--lr", "0,1"));
  EXPECT_THAT(refusal("rnn-type", "elman"), Mentions("gru, lstm", "elman"));
  EXPECT_THAT(refusal("strides", "2,0"), Mentions("at least 1"));
  EXPECT_THAT(refusal("bidirectional", "maybe"), Mentions("true or false"));
  EXPECT_THAT(refusal("hiden-layer", "3"), Mentions("did you mean --hidden-layers"));
  EXPECT_EQ(list.settings(), settings_of(Sample()));
}

TEST_F(Options, OneWithNoEffectEarnsAWarning) {
  std::vector<std::string> warnings;
  const Warn collect = [&](const std::string& text) { warnings.push_back(text); };
  list.at("rnn-type").set("lstm");
  list.warn_about_unused(collect);
  EXPECT_TRUE(warnings.empty());
  list.at("strides").set("1,1");
  list.warn_about_unused(collect);
  EXPECT_THAT(warnings, ::testing::ElementsAre(Mentions("--strides", "--rnn-type gru")));
}

}  // namespace
}  // namespace ds::test::options_test
