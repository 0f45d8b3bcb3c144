#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ds {

// A total over a data set and what it is divided by. Keeping both lets sets be pooled.
struct Figure {
  std::string name;  // as metrics.jsonl has it after "val_"
  double total = 0, count = 0;

  // NaN if nothing was counted.
  double value() const;
};

// How a model did on one validation set, or on several pooled.
struct Scores {
  // Error rates in percent, such as "wer" and "cer". The first is the one to judge by, and the others break ties.
  std::vector<Figure> errors;
  Figure loss{"loss"};
  std::vector<Figure> others;
  int64_t utterances = 0;
  bool finite = true;   // false if any output held a NaN
  int64_t capped = 0;   // utterances whose text the search cut off at its length limit
  int64_t skipped = 0;  // rows that are in none of the figures

  Scores& operator+=(const Scores& other);
  // Null if there is none of this name among the others.
  const Figure* other(const std::string& name) const;
  // "WER 43.6%  CER 14.2%"
  std::string headline() const;
};

constexpr const char* kTeacherForcedAccuracy = "teacher_forced_accuracy";

// What makes one model better than another.
enum class Criterion { error, loss, accuracy };

// Lower is better, compared in order.
std::vector<double> standing(const Scores& scores, Criterion criterion);

}  // namespace ds
