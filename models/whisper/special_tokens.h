#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/text/labels.h"
#include "models/whisper/architecture.h"

namespace ds::whisper {

constexpr int32_t kNoToken = -1;

// What the decoder is told its job with. Labels that are not Whisper's own have only a start and an end.
struct SpecialTokens {
  SpecialTokens(const data::Labels& labels, bool multilingual);

  bool has_languages() const { return !languages.empty(); }
  bool has_timestamps() const { return first_timestamp < classes; }
  bool is_timestamp(int32_t id) const { return id >= first_timestamp; }
  // An English-only vocabulary has these too, and no use for them.
  bool is_language(int32_t id) const { return id > start && id < translate; }
  bool is_text(int32_t id) const { return writes_text_[id]; }

  // For a code, a name in English or "<|code|>"; kNoToken for "auto". Throws UsageError for any other.
  int32_t language_token(const std::string& wanted) const;
  // What comes before a text. `language` is not used if there are none.
  std::vector<int32_t> prefix(int32_t language, Whisper::Task task, bool timestamps) const;

  int32_t classes, start, end;
  int32_t previous = kNoToken, no_speech = kNoToken, no_timestamps = kNoToken, transcribe = kNoToken,
          translate = kNoToken;
  int32_t first_timestamp;
  std::vector<std::string> languages;  // their tokens follow the start's
  bool is_english_only = false;

 private:
  std::vector<bool> writes_text_;
  data::LanguageLabels language_labels_;
};

}  // namespace ds::whisper
