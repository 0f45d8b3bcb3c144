#include "engine/lm/arpa.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <deque>
#include <numbers>
#include <optional>
#include <unordered_map>

#include "common/strings.h"
#include "engine/lm/gzip.h"

namespace ds::lm {
namespace {

using namespace std::string_view_literals;

constexpr size_t kLongestArpaLine = 1 << 18;
constexpr int64_t kLongestArpaPreamble = 10000;  // in lines
constexpr float kLog10OfZero = -99;

struct OtherFormat {
  std::string_view start, what;
};

constexpr std::string_view kIrstlmFormat =
    "one of IRSTLM's own formats. Convert it with `compile-lm --text=yes IN OUT.arpa`";
constexpr std::string_view kUtf16Format = "UTF-16. Save it as UTF-8";
constexpr OtherFormat kOtherFormats[] = {
    {"mmap lm http://kheafield.com/code",
     "a KenLM binary. Give the ARPA file that build_binary made it from, which may be gzipped, or build a model from "
     "text with `dsengine-data lm`"},
    {"SRILM_BINARY_NGRAM", "an SRILM binary. Convert it with `ngram -order N -lm IN -write-lm OUT.arpa`"},
    {"iARPA", kIrstlmFormat},
    {"qARPA", kIrstlmFormat},
    {"blmt", kIrstlmFormat},
    {"Qblmt", kIrstlmFormat},
    {"BZh", "compressed with bzip2. Unpack it, or compress it with gzip"},
    {"\3757zXZ", "compressed with xz. Unpack it, or compress it with gzip"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd. Unpack it, or compress it with gzip"},
    {"PK\x03\x04", "a zip archive. Unpack it"},
    {"\xFF\xFE", kUtf16Format},
    {"\xFE\xFF", kUtf16Format},
};

bool separates_fields(char c) { return c == ' ' || c == '\t'; }

// The lines that are not blank, trimmed, whatever ends them.
class ArpaLines {
 public:
  ArpaLines(const std::string& name, const ReadBytes& read) : name_(name), read_(read), buffer_(kLongestArpaLine) {
    refill();
    if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
  }

  std::string_view upcoming() const { return rest_; }
  int64_t number() const { return number_; }

  // Empty at the end. It lasts until the next call.
  std::string_view next() {
    for (;;) {
      const auto length = static_cast<size_t>(
          std::find_if(rest_.begin(), rest_.end(), [](char c) { return c == '\n' || c == '\r'; }) - rest_.begin());
      // One byte more tells "\r" from "\r\n".
      if (length + 1 >= rest_.size() && !ended_) {
        refill();
        continue;
      }
      if (rest_.empty()) return {};
      const std::string_view line = trim(rest_.substr(0, length));
      rest_.remove_prefix(std::min(rest_.size(), length + (rest_.substr(length).starts_with("\r\n") ? 2 : 1)));
      ++number_;
      if (!line.empty()) return line;
    }
  }

 private:
  void refill() {
    if (rest_.size() == buffer_.size())
      fail("{} is not an ARPA file: line {} has more than {} bytes", name_, number_ + 1, kLongestArpaLine);
    size_t size = rest_.size();
    std::copy(rest_.begin(), rest_.end(), buffer_.begin());
    while (size < buffer_.size() && !ended_) {
      const size_t count = read_(std::span(buffer_).subspan(size));
      ended_ = count == 0;
      size += count;
    }
    rest_ = {buffer_.data(), size};
  }

  const std::string& name_;
  const ReadBytes& read_;
  std::vector<char> buffer_;
  std::string_view rest_;
  int64_t number_ = 0;
  bool ended_ = false;
};

template <class Number>
std::optional<Number> whole_field_as(std::string_view field) {
  Number value{};
  const auto result = std::from_chars(field.data(), field.data() + field.size(), value);
  if (result.ec != std::errc() || result.ptr != field.data() + field.size()) return std::nullopt;
  return value;
}

class ArpaParser {
 public:
  ArpaParser(const std::string& name, const ReadBytes& read) : name_(name), lines_(name, read) {}

  NgramModel parse(const Warn& warn) {
    skip_preamble();
    read_counts();
    const auto order = static_cast<int>(counts_.size());
    std::vector<Ngram> unigrams = read_section(1, nullptr);
    NgramModel model(order, {words_.begin(), words_.end()}, std::move(unigrams));
    for (int n = 2; n <= order; ++n) repeats_ += model.add_order(read_section(n, &model));
    expect("\\end\\");
    lines_.next();  // so that a damaged gzip file's checksum is reached
    if (repeats_ > 0) warn(fmt::format("{}: left out {} that it lists twice", name_, counted(repeats_, "n-gram")));
    if (orphans_ > 0) {
      warn(fmt::format("{}: left out {} whose words or history it does not list, the first on line {}", name_,
                       counted(orphans_, "n-gram"), first_orphan_));
    }
    return model;
  }

 private:
  using Ngram = NgramModel::Ngram;

  [[noreturn]] void refuse(const std::string& cause) const { fail("{} line {}: {}", name_, lines_.number(), cause); }

  void advance() {
    line_ = lines_.next();
    if (line_.empty()) fail("{} is cut short: it ends on line {}, with no \\end\\", name_, lines_.number());
  }

  void expect(std::string_view heading) const {
    if (line_ != heading) refuse(fmt::format("expected {}", heading));
  }

  void skip_preamble() {
    for (const OtherFormat& format : kOtherFormats) {
      if (trim(lines_.upcoming()).starts_with(format.start)) fail("{} is {}", name_, format.what);
    }
    for (line_ = lines_.next(); line_ != "\\data\\"; line_ = lines_.next()) {
      if (line_.empty() || lines_.number() > kLongestArpaPreamble)
        fail("{} is not an ARPA file: it has no \\data\\ line. `dsengine-data lm` builds one from text", name_);
    }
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
    if (orphans_++ == 0) first_orphan_ = lines_.number();
    return false;
  }

  const std::string& name_;
  ArpaLines lines_;
  std::string_view line_;
  std::vector<std::string_view> fields_;
  std::vector<int64_t> counts_;
  std::deque<std::string> words_;  // which never move, since `ids_` refers to them
  std::unordered_map<std::string_view, NgramModel::Word> ids_;
  std::vector<NgramModel::Word> latest_;
  int64_t repeats_ = 0, orphans_ = 0, first_orphan_ = 0;
};

}  // namespace

NgramModel parse_arpa(const std::string& name, const ReadBytes& read, const Warn& warn) {
  return ArpaParser(name, read).parse(warn);
}

NgramModel read_arpa(const std::filesystem::path& path, const Warn& warn) {
  GzipReader file(path);
  return parse_arpa(
      path.string(), [&file](std::span<char> buffer) { return file.read(buffer); }, warn);
}

}  // namespace ds::lm
