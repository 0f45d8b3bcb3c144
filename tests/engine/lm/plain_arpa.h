// What the language model's tests share, and an ARPA scorer that has no code in common with the engine's.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "engine/lm/arpa.h"
#include "engine/lm/kneser_ney.h"

namespace ds::test {

inline std::vector<std::string> words_in(const std::string& text) {
  std::istringstream in(text);
  return {std::istream_iterator<std::string>(in), {}};
}

inline void fail_on_warning(const std::string& text) { ADD_FAILURE() << text; }

inline lm::NgramModel parsed(std::string_view text, const Warn& warn = fail_on_warning) {
  const auto next_line = [&text](std::string_view& line) {
    if (text.empty()) return false;
    line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return true;
  };
  return lm::parse_arpa("lm.arpa", next_line, warn);
}

inline std::string kneser_ney_text(const std::vector<std::string>& lines, const lm::KneserNeyOptions& options) {
  lm::Sentences sentences;
  for (const std::string& line : lines) {
    const std::vector<std::string> words = words_in(line);
    sentences.add(std::vector<std::string_view>(words.begin(), words.end()));
  }
  std::string text;
  lm::write_kneser_ney(sentences, options, [&](std::string_view piece) { text += piece; });
  return text;
}

// Its logarithms are the file's, to base 10.
class PlainArpa {
 public:
  using Words = std::vector<std::string>;

  explicit PlainArpa(const std::string& text) {
    std::istringstream in(text);
    size_t n = 0;
    for (std::string line; std::getline(in, line);) {
      if (line.ends_with("-grams:")) ++n;
      const Words fields = words_in(line);
      if (n == 0 || fields.size() <= n) continue;
      const Words words(fields.begin() + 1, fields.begin() + 1 + static_cast<int64_t>(n));
      entries_[words] = {std::stod(fields[0]), fields.size() > n + 1 ? std::stod(fields.back()) : 0};
    }
  }

  bool knows(const std::string& word) const { return entries_.contains({word}); }

  // Of the last word, after the others.
  double last_word(const Words& words) const {
    if (entries_.contains(words)) return entries_.at(words).first;
    const auto context = entries_.find({words.begin(), words.end() - 1});
    return (context == entries_.end() ? 0 : context->second.second) + last_word({words.begin() + 1, words.end()});
  }

  double sentence(Words words) const {
    words.emplace_back("</s>");
    Words history{"<s>"};
    double sum = 0;
    for (const std::string& word : words) {
      history.push_back(knows(word) ? word : "<unk>");
      sum += last_word(history);
    }
    return sum;
  }

 private:
  std::map<Words, std::pair<double, double>> entries_;
};

}  // namespace ds::test
