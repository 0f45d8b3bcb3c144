// How a command line's words are told apart.
#include "tools/cli/syntax.h"

#include "tests/tools/support/program_test.h"

namespace ds::test::syntax_test {
namespace {

using cli::Takes;

// Each argument as spelling(values).
std::string split_line(const Words& words) {
  const cli::Syntax syntax = {{"--flag", Takes::nothing},         {"--one-value"},           {"-v"},
                              {"--maybe", Takes::optional_value}, {"--list", Takes::values}, {"section.key"}};
  std::string text;
  for (const cli::Argument& argument : cli::split_words(words, syntax))
    text += fmt::format("{}({}) ", argument.spelling, argument.text());
  return text;
}

TEST(Syntax, ArgumentsKeepTheirOrder) {
  EXPECT_EQ(
      split_line({"a", "--flag", "b", "section.key=1", "--one_value", "-.5", "-", "--other=2", "--flag=no", "x=y"}),
      "(a) --flag(true) (b) section.key(1) --one_value(-.5) (-) --other() --flag(no) (x=y) ");
  EXPECT_EQ(split_line({"-v", "1", "-v=2", "--maybe", "--maybe", "3"}), "-v(1) -v(2) --maybe() --maybe(3) ");
}

TEST(Syntax, AListEndsAtAnOptionAKeyOrTwoDashes) {
  EXPECT_EQ(split_line({"--list", "a", "-1", "--list", "section.key=b", "section.key=c", "d"}),
            "--list(a,-1) --list(section.key=b) section.key(c) (d) ");
  EXPECT_EQ(split_line({"--list", "a", "--", "--flag", "section.key=b", "--"}),
            "--list(a) (--flag) (section.key=b) (--) ");
}

TEST(Syntax, AMissingValueNeverTakesTheNextOption) {
  EXPECT_EQ(split_line({"--one-value=", "a"}), "--one-value() (a) ");
  for (const Words& words : {Words{"--one-value"}, Words{"--one-value", "--flag"}})
    EXPECT_THAT(error_of<UsageError>([&] { split_line(words); }), Mentions("--one-value needs a value"));
}

}  // namespace
}  // namespace ds::test::syntax_test
