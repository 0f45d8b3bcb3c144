#include "engine/lm/arpa.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <deque>
#include <numbers>
#include <optional>
#include <unordered_map>

#include "common/profile.h"
#include "common/strings.h"

namespace ds::lm {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kLongestArpaPreamble = 10000;  // in lines
constexpr float kLog10OfZero = -99;

struct OtherFormat {
  std::string_view start, what;
};

constexpr std::string_view kIrstlmFormat =
    "one of IRSTLM's own formats. Convert it with `compile-lm --text=yes IN OUT.arpa`";
constexpr OtherFormat kOtherFormats[] = {
    {"mmap lm http://kheafield.com/code",
     "a KenLM binary. Give the ARPA file that build_binary made it from, which may be gzipped, or build a model from "
     "text with `dsengine-data lm`"},
    {"SRILM_BINARY_NGRAM", "an SRILM binary. Convert it with `ngram -order N -lm IN -write-lm OUT.arpa`"},
    {"iARPA", kIrstlmFormat},
    {"qARPA", kIrstlmFormat},
    {"blmt", kIrstlmFormat},
    {"Qblmt", kIrstlmFormat},
};

bool separates_fields(char c) { return c == ' ' || c == '\t'; }

template <class Number>
std::optional<Number> whole_field_as(std::string_view field) {
  Number value{};
  const auto result = std::from_chars(field.data(), field.data() + field.size(), value);
  if (result.ec != std::errc() || result.ptr != field.data() + field.size()) return std::nullopt;
  return value;
}

class ArpaParser {
 public:
  ArpaParser(const std::string& name, const NextLine& next_line) : name_(name), next_line_(next_line) {}

  NgramModel parse(const Warn& warn) {
    skip_preamble();
    read_counts();
    const auto order = static_cast<int>(counts_.size());
    std::vector<Ngram> unigrams = read_section(1, nullptr);
    NgramModel model(order, {words_.begin(), words_.end()}, std::move(unigrams));
    for (int n = 2; n <= order; ++n) repeats_ += model.add_order(read_section(n, &model));
    expect("\\end\\");
    try_advance();  // on to a gzip file's checksum
    if (repeats_ > 0) warn(fmt::format("{}: left out {} that it lists twice", name_, counted(repeats_, "n-gram")));
    if (orphans_ > 0) {
      warn(fmt::format("{}: left out {} whose words or history it does not list, the first on line {}", name_,
                       counted(orphans_, "n-gram"), first_orphan_));
    }
    return model;
  }

 private:
  using Ngram = NgramModel::Ngram;

  [[noreturn]] void refuse(const std::string& cause) const { fail("{} line {}: {}", name_, line_number_, cause); }

  // To the next line that is not blank.
  bool try_advance() {
    while (next_line_(line_)) {
      ++line_number_;
      line_ = trim(line_);
      if (!line_.empty()) return true;
    }
    return false;
  }

  void advance() {
    if (!try_advance()) fail("{} is cut short: it ends on line {}, with no \\end\\", name_, line_number_);
  }

  void expect(std::string_view heading) const {
    if (line_ != heading) refuse(fmt::format("expected {}", heading));
  }

  void skip_preamble() {
    while (line_number_ < kLongestArpaPreamble && try_advance()) {
      if (line_ == "\\data\\") return;
      refuse_other_formats(name_, line_);
    }
    fail("{} is not an ARPA file: it has no \\data\\ line. `dsengine-data lm` builds one from text", name_);
  }

  void read_counts() {
    int64_t total = 0;
    for (advance(); line_.starts_with("ngram"); advance()) {
      const std::vector<std::string_view> sides = split(line_.substr("ngram"sv.size()), '=');
      const auto count = sides.size() == 2 ? whole_field_as<int64_t>(trim(sides[1])) : std::nullopt;
      if (!count || *count < 0 || whole_field_as<size_t>(trim(sides[0])) != counts_.size() + 1)
        refuse(fmt::format("expected \"ngram {}=COUNT\"", counts_.size() + 1));
      if (counts_.size() == NgramModel::kMaxOrder)
        refuse(fmt::format("the order is above the limit of {}", NgramModel::kMaxOrder));
      if (*count > (counts_.empty() ? INT32_MAX - 1 : NgramModel::kMaxNgrams - total))
        refuse("there are more n-grams than the limit of 4 billion; prune the model");
      total += counts_.emplace_back(*count);
    }
    if (counts_.empty() || counts_[0] == 0) refuse("the header counts no words");
  }

  // `model` has the lower orders, if there are any.
  std::vector<Ngram> read_section(int n, const NgramModel* model) {
    const int64_t promised = counts_[n - 1];
    std::vector<Ngram> ngrams;
    const std::string heading = fmt::format("\\{}-grams:", n);
    if (promised == 0 && line_ != heading) return ngrams;
    expect(heading);
    int64_t listed = 0;
    for (advance(); !line_.starts_with('\\'); advance()) {
      if (++listed > promised) refuse(fmt::format("there are more {}-grams than the header's {}", n, promised));
      // The header may lie, so memory follows what has been read.
      if (ngrams.size() == ngrams.capacity()) ngrams.reserve(std::min(promised, 8 * listed));
      split_fields(n);
      Ngram ngram{.context = NgramModel::kNoHistory,
                  .log_prob = std::min(logarithm(fields_[0]), 0.0F),  // IRSTLM's rounding can pass 0
                  .backoff = std::ssize(fields_) > n + 1 ? logarithm(fields_.back()) : 0};
      if (model == nullptr ? name_word(ngram) : find_words(*model, n, ngram)) ngrams.push_back(ngram);
    }
    if (listed < promised) refuse(fmt::format("the header promises {} {}-grams, but {} came", promised, n, listed));
    return ngrams;
  }

  void split_fields(int n) {
    fields_.clear();
    for (auto at = line_.begin(); at != line_.end();) {
      const auto end = std::find_if(at, line_.end(), separates_fields);
      fields_.emplace_back(at, end);
      at = std::find_if_not(end, line_.end(), separates_fields);
    }
    if (std::ssize(fields_) <= n || std::ssize(fields_) > n + 2)
      refuse(fmt::format("expected a log-probability, {} and perhaps a back-off weight", counted(n, "word")));
  }

  float logarithm(std::string_view field) const {
    const std::optional<double> value = whole_field_as<double>(field);
    if (!value || std::isnan(*value)) refuse(fmt::format("\"{}\" is not a number", field.substr(0, 40)));
    return static_cast<float>(std::clamp<double>(*value, kLog10OfZero, -kLog10OfZero) * std::numbers::ln10);
  }

  bool name_word(Ngram& ngram) {
    if (ids_.contains(fields_[1])) {
      ++repeats_;
      return false;
    }
    ngram.word = static_cast<NgramModel::Word>(words_.size());
    ids_.emplace(words_.emplace_back(fields_[1]), ngram.word);
    return true;
  }

  bool find_words(const NgramModel& model, int n, Ngram& ngram) {
    // Files are sorted in some way, so a line shares many words with the one before.
    latest_.resize(n, NgramModel::kNoWord);
    for (int i = 0; i < n; ++i) {
      if (latest_[i] != NgramModel::kNoWord && words_[latest_[i]] == fields_[i + 1]) continue;
      const auto found = ids_.find(fields_[i + 1]);
      latest_[i] = found == ids_.end() ? NgramModel::kNoWord : found->second;
    }
    const bool known = std::find(latest_.begin(), latest_.end(), NgramModel::kNoWord) == latest_.end();
    ngram.context = known ? model.context_of(std::span(latest_).first(n - 1)) : NgramModel::kNoContext;
    ngram.word = latest_.back();
    if (ngram.context != NgramModel::kNoContext) return true;
    if (orphans_++ == 0) first_orphan_ = line_number_;
    return false;
  }

  const std::string& name_;
  const NextLine& next_line_;
  int64_t line_number_ = 0;
  std::string_view line_;
  std::vector<std::string_view> fields_;
  std::vector<int64_t> counts_;
  std::deque<std::string> words_;  // which never move, since `ids_` refers to them
  std::unordered_map<std::string_view, NgramModel::Word> ids_;
  std::vector<NgramModel::Word> latest_;
  int64_t repeats_ = 0, orphans_ = 0, first_orphan_ = 0;
};

}  // namespace

NgramModel parse_arpa(const std::string& name, const NextLine& next_line, const Warn& warn) {
  const profile::Span span("read a language model");
  return ArpaParser(name, next_line).parse(warn);
}

void refuse_other_formats(const std::string& name, std::string_view start) {
  for (const OtherFormat& format : kOtherFormats) {
    if (start.starts_with(format.start)) fail("{} is {}", name, format.what);
  }
}

}  // namespace ds::lm
