#include "models/whisper/special_tokens.h"

#include <algorithm>

#include "common/strings.h"
#include "data/text/byte_pairs.h"

namespace ds::whisper {

SpecialTokens::SpecialTokens(const data::Labels& labels, bool multilingual)
    : classes(labels.size()),
      start(labels.start()),
      end(labels.end()),
      first_timestamp(classes),
      writes_text_(classes),
      language_labels_(labels.languages()) {
  const std::vector<std::string>& symbols = labels.symbols();
  const bool are_whispers = labels.spec().units == data::Units::bytes;
  for (int32_t id = 0; id < classes; ++id)
    writes_text_[id] = are_whispers ? id < end : id == labels.unknown() || !labels.spec().roles.has_id(id);
  if (!are_whispers) return;
  const auto id_of = [&](std::string_view symbol) {
    const auto found = std::find(symbols.begin() + end, symbols.end(), symbol);
    if (found == symbols.end()) fail("Whisper's vocabulary has no {}", symbol);
    return static_cast<int32_t>(found - symbols.begin());
  };
  previous = id_of("<|startofprev|>");
  no_speech = labels.blank();
  no_timestamps = id_of("<|notimestamps|>");
  transcribe = id_of("<|transcribe|>");
  translate = id_of("<|translate|>");
  first_timestamp = no_timestamps + 1;
  is_english_only = !multilingual;
  for (int32_t id = start + 1; multilingual && id < translate; ++id) {
    if (!data::is_control_symbol(symbols[id]) || symbols[id].size() < 4)
      fail("token {} of Whisper's vocabulary is no language", id);
    languages.push_back(symbols[id].substr(2, symbols[id].size() - 4));
  }
}

int32_t SpecialTokens::language_token(const std::string& wanted) const {
  const std::optional<int> label = language_labels_.find(wanted);
  const bool is_english = label && language_labels_.code_of(*label) == "en";
  if (ascii_lower(wanted) == "auto" || (is_english_only && is_english)) return kNoToken;
  if (is_english_only)
    fail<UsageError>("--language {:.40} needs a multilingual Whisper; take the model without .en in its name", wanted);
  if (!has_languages())
    fail<UsageError>("--language {:.40} needs Whisper's own tokens, and this model has other labels", wanted);
  if (!label) {
    fail<UsageError>("--language \"{:.40}\" is not one that this model knows. Give auto, or one of {}", wanted,
                     language_labels_.codes());
  }
  return *label;
}

std::vector<int32_t> SpecialTokens::prefix(int32_t language, Whisper::Task task, bool timestamps) const {
  std::vector<int32_t> tokens = {start};
  if (has_languages())
    tokens.insert(tokens.end(), {language, task == Whisper::Task::translate ? translate : transcribe});
  if (!timestamps && no_timestamps != kNoToken) tokens.push_back(no_timestamps);
  return tokens;
}

}  // namespace ds::whisper
