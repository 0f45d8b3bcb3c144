// What the columns of a table, or the keys of a JSON row, mean. Both go by the same names.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>

#include "data/manifests/manifest.h"

namespace ds::data {

enum class Column { audio, text, text_file, rttm, speaker, language, id, start, end, duration, channel, skip };

class Columns {
 public:
  static constexpr size_t kAbsent = std::string::npos;

  // Letter case, spaces and punctuation make no difference. Of several names for one thing, the most usual counts.
  explicit Columns(std::span<const std::string> names);

  // Among the names, or kAbsent.
  size_t index_of(Column column) const { return at(column).index; }
  bool has(Column column) const { return index_of(column) != kAbsent; }
  bool has_words() const { return has(Column::text) || has(Column::text_file); }
  int known() const;

  // `value` is asked only for the columns that there are. Throws for a wrong value, after setting the row's names.
  void fill(ManifestRow& row, const std::function<std::string(Column)>& value) const;

 private:
  struct Choice {
    size_t index = kAbsent;
    size_t rank = kAbsent;  // the lowest wins
    std::string name;
    double per_second = 1;  // of a time; 0 for a unit that has no fixed length
  };

  const Choice& at(Column column) const { return choices_[static_cast<size_t>(column)]; }
  Choice& at(Column column) { return choices_[static_cast<size_t>(column)]; }
  std::optional<double> seconds_in(Column column, const std::string& value) const;
  void set_times(ManifestRow& row, const std::string& start, const std::string& end, const std::string& duration) const;

  std::array<Choice, static_cast<size_t>(Column::skip) + 1> choices_;
};

// Whether a transcript is rather the name of a file that holds it.
bool names_a_transcript(std::string_view text);

}  // namespace ds::data
