#include <sentencepiece_processor.h>

#include <algorithm>

#include "common/error.h"
#include "data/text/speller.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

using sentencepiece::SentencePieceProcessor;

void load(SentencePieceProcessor& processor, std::string_view model) {
  if (model.empty() || !processor.LoadFromSerializedProto(model).ok()) fail("it is not a SentencePiece model");
}

bool stands_for_text(const SentencePieceProcessor& processor, int piece) {
  // A run of byte pieces that a network makes up need not be UTF-8, so what falls back to bytes counts as unknown.
  return !processor.IsControl(piece) && !processor.IsUnknown(piece) && !processor.IsByte(piece);
}

class SubwordSpeller final : public Speller {
 public:
  SubwordSpeller(std::string_view model, std::span<const Unit> units) {
    load(processor_, model);
    ids_.assign(processor_.GetPieceSize(), -1);
    for (const Unit& unit : units) {
      const int piece = processor_.PieceToId(unit.symbol);
      if (processor_.IdToPiece(piece) != unit.symbol || processor_.IsByte(piece)) {
        fail("the tokenizer has no piece \"{:.40}\"", unit.symbol);
      }
      if (stands_for_text(processor_, piece)) ids_[piece] = unit.id;
    }
  }

  Spelling spell(std::string_view text) const override {
    Spelling spelling;
    std::string unknown;
    for (const std::string& symbol : processor_.EncodeAsPieces(text)) {
      const int piece = processor_.PieceToId(symbol);
      if (ids_[piece] >= 0 || spelling.ids.empty() || spelling.ids.back() >= 0) spelling.ids.push_back(ids_[piece]);
      if (ids_[piece] >= 0) continue;
      // A byte is written <0x41>.
      unknown += processor_.IsByte(piece) ? std::string(1, static_cast<char>(std::stoi(symbol.substr(1), nullptr, 16)))
                                          : symbol;
    }
    spelling.unknown = code_points(unknown);
    return spelling;
  }

  std::string text_of(const std::string& symbol) const override {
    return processor_.IsControl(processor_.PieceToId(symbol)) ? "" : with_spaces_for_word_marks(symbol);
  }

 private:
  SentencePieceProcessor processor_;
  std::vector<int> ids_;  // by piece
};

}  // namespace

std::shared_ptr<const Speller> make_subword_speller(std::string_view model, std::span<const Unit> units) {
  return std::make_shared<SubwordSpeller>(model, units);
}

std::vector<std::string> subword_units(std::string_view model) {
  SentencePieceProcessor processor;
  load(processor, model);
  std::vector<std::string> units;
  for (int piece = 0; piece < processor.GetPieceSize(); ++piece) {
    if (stands_for_text(processor, piece)) units.push_back(processor.IdToPiece(piece));
  }
  if (!std::all_of(units.begin(), units.end(), is_utf8)) fail("it has a piece that is not UTF-8");
  return units;
}

}  // namespace ds::data
