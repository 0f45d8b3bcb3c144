#include "data/timed/textgrid.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "data/kaldi/table.h"

namespace ds::data {
namespace {

// Both formats are the same numbers, quoted texts and <flags>. The long one adds labels, which Praat passes over too.
class PraatValues {
 public:
  PraatValues(std::string_view name, std::string_view text) : name_(name), rest_(text) {}

  int64_t line() const { return line_; }
  bool at_end() {
    skip_labels();
    return rest_.empty();
  }

  std::string_view word(std::string_view role) {
    if (at_end()) refuse(fmt::format("the file ends where {} should be, so it is cut short", role));
    return take(word_size());
  }

  double number(std::string_view role) {
    const std::string_view written = word(role);
    const std::optional<double> value = parse_seconds(written);
    if (!value) refuse(fmt::format("{} should be a number, but is {:.40}", role, written));
    return *value;
  }

  int64_t count(std::string_view role) {
    constexpr double kMost = 1e9;
    const double value = number(role);
    if (value < 0 || value > kMost || value != std::floor(value)) refuse(fmt::format("{} cannot be {}", role, value));
    return static_cast<int64_t>(value);
  }

  // A quote within it is doubled.
  std::string text(std::string_view role) {
    if (at_end() || rest_[0] != '"') refuse(fmt::format("{} should be in quotes, but is {:.40}", role, word(role)));
    std::string value;
    while (rest_.starts_with('"')) {
      const size_t closing = rest_.find('"', 1);
      if (closing == std::string_view::npos) refuse(fmt::format("{} has no closing quote", role));
      value += take(closing + 1).substr(0, closing);
    }
    if (word_size() > 0 && rest_[0] != '!') refuse(fmt::format("{} has a quote that is not doubled", role));
    return value.substr(1);
  }

  [[noreturn]] void refuse(std::string_view problem) const { fail("{} line {}: {}", name_, line_, problem); }

 private:
  size_t word_size() const { return std::min(rest_.find_first_of(" \t\n="), rest_.size()); }

  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    line_ += std::ranges::count(taken, '\n');
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_labels() {
    constexpr std::string_view kValueStarts = "\"<-.0123456789";
    while (!rest_.empty() && kValueStarts.find(rest_[0]) == std::string_view::npos)
      take(rest_[0] == '!' ? rest_.find('\n') : std::max<size_t>(word_size(), 1));
  }

  std::string_view name_, rest_;
  int64_t line_ = 1;
};

void read_tier(PraatValues& values, std::vector<Tier>& tiers) {
  const std::string kind = values.text("a tier's class");
  const bool has_intervals = kind == "IntervalTier";
  if (!has_intervals && kind != "TextTier") values.refuse(fmt::format("\"{:.40}\" is no class of tier", kind));
  Tier tier{.name = values.text("a tier's name")};
  values.number("a tier's start");
  values.number("a tier's end");
  for (int64_t left = values.count("a tier's size"); left > 0; --left) {
    Cue cue{.start = values.number("a time")};
    cue.line = values.line();
    if (has_intervals) cue.end = values.number("an interval's end");
    cue.text = values.text("the text");
    if (!cue.text.empty()) tier.cues.push_back(std::move(cue));
  }
  if (has_intervals) tiers.push_back(std::move(tier));
}

}  // namespace

std::vector<Tier> parse_textgrid(std::string_view name, std::string_view text) {
  PraatValues values(name, text);
  if (!values.text("the file's type").starts_with("ooTextFile"))
    values.refuse("a chronological TextGrid is not read; in Praat, save it as a text file");
  if (const std::string kind = values.text("the object's class"); kind != "TextGrid")
    values.refuse(fmt::format("it holds a {:.40}, not a TextGrid", kind));
  values.number("the start");
  values.number("the end");
  std::vector<Tier> tiers;
  if (values.word("<exists>") == "<absent>") return tiers;
  const int64_t count = values.count("the number of tiers");
  if (count > int64_t{kMostTiers})
    values.refuse(fmt::format("it has {} tiers, but the limit is {}", count, kMostTiers));
  for (int64_t tier = 0; tier < count; ++tier) read_tier(values, tiers);
  if (!values.at_end()) values.refuse("more follows than the sizes of the tiers say");
  return tiers;
}

}  // namespace ds::data
