// How each kind of unit turns text into label ids and back.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ds::data {

// Starts a word in SentencePiece's pieces, and in the dictionaries made from them.
constexpr std::string_view kWordMark = "\u2581";
constexpr std::string_view kSpaceToken = "<space>";

struct Unit {
  std::string symbol;
  int id = 0;
};

struct Spelling {
  std::vector<int> ids;    // -1 where no unit fits
  std::u32string unknown;  // the characters in those places
};

class Speller {
 public:
  virtual ~Speller() = default;

  virtual Spelling spell(std::string_view text) const = 0;
  // What a unit adds to a text.
  virtual std::string text_of(const std::string& symbol) const = 0;
};

// Each throws for units that it cannot tell apart.
std::shared_ptr<const Speller> make_character_speller(std::span<const Unit> units);
// Takes the longest token that fits, from left to right.
std::shared_ptr<const Speller> make_dictionary_speller(std::span<const Unit> units);
// Takes what lies between spaces as one unit.
std::shared_ptr<const Speller> make_phone_speller(std::span<const Unit> units);
// `model` is the bytes of a SentencePiece model, and `units` are its subword_units(). An imported model may also have
// units for its unknown and control pieces, which spell nothing.
std::shared_ptr<const Speller> make_subword_speller(std::string_view model, std::span<const Unit> units);

// The pieces that stand for text, in the model's order. Throws if the bytes are no SentencePiece model.
std::vector<std::string> subword_units(std::string_view model);

// The character that a label stands for in normalised text. `id` is for messages.
char32_t character_of(const std::string& symbol, int id);
std::string with_spaces_for_word_marks(std::string_view symbol);

}  // namespace ds::data
