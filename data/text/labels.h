#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/label_scheme.h"
#include "common/random.h"
#include "data/text/language_labels.h"
#include "data/text/roles.h"
#include "data/text/text_rules.h"

namespace ds::data {

class Speller;
struct Spelling;

// What a text is cut into.
enum class Units {
  characters,
  dictionary,  // the tokens of an ESPnet dictionary, of any length
  subwords,    // the pieces of a SentencePiece model
  phones,      // tokens that are written with spaces between them
  bytes,       // the tokens of a byte-level BPE, which spell any text
};

// Their <unk>, if they have one, is a unit among the others.
constexpr bool are_tokens(Units units) { return units == Units::dictionary || units == Units::phones; }

// All that a model file stores about labels.
struct LabelSpec {
  // Every label in the order of ids, the special ones included. The names of those are only for show.
  std::vector<std::string> symbols;
  Roles roles;
  Units units = Units::characters;
  std::string tokenizer;  // the SentencePiece model for subwords, or the merges for bytes
  // For each label, the training utterances that hold it; for the end symbol, all of them. Empty if not known.
  std::vector<int64_t> counts;
  TextRules text;
  // By id, the labels that write this symbol instead of their own, which is then only a name. So two labels can write
  // the same text. An empty symbol writes nothing.
  std::map<int, std::string> stand_ins;
};

// A model's output classes: units of text, and special symbols. A label's id is its position.
// Threads may share it.
class Labels {
 public:
  static constexpr std::string_view kUnknown = "<unk>";

  // Throws for a repeated unit, and for a character label that is not one character.
  explicit Labels(LabelSpec spec);
  // Characters, with the blank among them: {"_", "a"}.
  Labels(std::vector<std::string> symbols, int blank);

  // These add the special symbols themselves. Errors name the file and the entry.
  // The characters of the normalised `texts`, in code point order.
  static Labels from_texts(std::span<const std::string_view> texts, LabelScheme scheme = LabelScheme::blank);
  // A JSON array of characters, or one to a line. "_" is the blank, but under pad_start_end an ordinary label.
  static Labels read(const std::filesystem::path& path, LabelScheme scheme = LabelScheme::blank);
  // ESPnet's units.txt: lines of `token id`.
  static Labels read_dictionary(const std::filesystem::path& path, LabelScheme scheme);
  static Labels read_tokenizer(const std::filesystem::path& path, LabelScheme scheme);
  // The same units among another scheme's special symbols.
  Labels with_scheme(LabelScheme scheme) const;
  // With a label for each of these too, after the others.
  Labels with_characters(std::u32string_view characters) const;
  // For labels that are phones, the same with every other phone of the normalised `text`.
  Labels with_phones_of(std::string_view text) const;

  const LabelSpec& spec() const { return spec_; }
  const std::vector<std::string>& symbols() const { return spec_.symbols; }
  int size() const { return static_cast<int>(spec_.symbols.size()); }
  int blank() const { return spec_.roles.blank; }
  // -1 if there is none.
  int start() const { return spec_.roles.start; }
  int end() const { return spec_.roles.end; }
  int unknown() const { return spec_.roles.unknown; }
  const LanguageLabels& languages() const { return *languages_; }
  // Stands for all that decides how a text is spelt.
  RandomKey key() const;
  void set_counts(std::vector<int64_t> counts);
  void set_text_rules(const TextRules& rules) { spec_.text = rules; }

  // Any text in the form that the model was trained on, and is scored in.
  std::string normalize(std::string_view text) const { return spec_.text.apply(text); }

  // The ids of a normalised text, with no start or end. What no label spells becomes unknown(), or if there is no such
  // label, there is no result. The text <unk> is that label too.
  std::optional<std::vector<int>> encode(std::string_view text) const;
  // The characters of a normalised text that no label spells, repeats included.
  std::u32string unknown_characters(std::string_view text) const;
  // The label on a line of the dictionary, counted from 1 as ESPnet's token ids are.
  std::optional<int> dictionary_entry(int64_t number) const;
  // The number of such lines.
  int dictionary_size() const;
  // Leaves out the special symbols, but for unknown(). Pass the result through normalize() before scoring it. A part
  // of a character becomes U+FFFD.
  std::string decode(std::span<const int> ids) const;
  // The same with such parts as they are.
  std::string bytes_of(std::span<const int> ids) const;

 private:
  Spelling spell(std::string_view text) const;

  LabelSpec spec_;
  std::shared_ptr<const Speller> speller_;
  std::shared_ptr<const LanguageLabels> languages_;
};

}  // namespace ds::data
