// Interpolated modified Kneser-Ney smoothing (Chen and Goodman, 1998).
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ds::lm {

// Sentences as one sequence of word numbers, each between <s> and </s>.
class Sentences {
 public:
  static constexpr int32_t kUnknown = 0, kStart = 1, kEnd = 2;

  Sentences();

  // No word is empty or holds white space. <s> and </s> are passed over, and so is a sentence without other words.
  void add(std::span<const std::string_view> words);

  int64_t count() const { return count_; }
  const std::vector<std::string>& words() const { return words_; }
  const std::vector<int32_t>& tokens() const { return tokens_; }

 private:
  std::vector<std::string> words_;
  std::unordered_map<std::string, int32_t> ids_;
  std::vector<int32_t> tokens_;
  int64_t count_ = 0;
};

struct KneserNeyOptions {
  int order = 3;
  // For each order, n-grams seen at most this often are left out, and such words become <unk>. The numbers never fall,
  // and the last holds for all higher orders.
  std::vector<int> prune{0};

  // Throws UsageError.
  void validate() const;
};

struct OrderSummary {
  int64_t ngrams = 0;
  // The text has too few rare n-grams to estimate discounts from, so they are 0.5, 1 and 1.5.
  bool fixed_discounts = false;
};

// Writes an ARPA file in pieces. Throws if there are no sentences.
std::vector<OrderSummary> write_kneser_ney(const Sentences& sentences, const KneserNeyOptions& options,
                                           const std::function<void(std::string_view)>& write);

}  // namespace ds::lm
