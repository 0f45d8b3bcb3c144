#include "data/text/tokenizer_json.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <tuple>

#include "common/base64.h"
#include "common/error.h"
#include "data/text/piece_model.h"
#include "data/text/speller.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

using TokenizerJson = nlohmann::json;
using TokenPiece = PieceModel::Piece;
using PieceRole = PieceModel::Role;

constexpr size_t kLargestTokenizerMiB = 64;
constexpr int kMostTokens = 1'000'000;
constexpr int kDeepestTokenizer = 16;
constexpr size_t kLongestPiece = 1000;

// The steps of a normaliser or a pre-tokenizer, in order.
void collect_steps(const TokenizerJson& step, const char* list_name, std::vector<const TokenizerJson*>& steps) {
  if (step.is_null()) return;
  if (step.at("type") != "Sequence") return steps.push_back(&step);
  for (const TokenizerJson& inner : step.at(list_name)) collect_steps(inner, list_name, steps);
}

std::vector<const TokenizerJson*> steps_of(const TokenizerJson& file, const char* name, const char* list_name) {
  std::vector<const TokenizerJson*> steps;
  if (file.contains(name)) collect_steps(file.at(name), list_name, steps);
  return steps;
}

// Strip and Replace tidy the spaces, which SentencePiece does by itself.
void read_preparation(const TokenizerJson& file, PieceModel& model) {
  for (const TokenizerJson* step : steps_of(file, "normalizer", "normalizers")) {
    const std::string type = step->at("type");
    if (type == "Precompiled") {
      model.character_map = from_base64(step->at("precompiled_charsmap").get<std::string>());
    } else if (type != "Strip" && type != "Replace") {
      fail("its normalizer {:.40} is not supported", type);
    }
  }
  const auto steps = steps_of(file, "pre_tokenizer", "pretokenizers");
  if (steps.empty() || steps[0]->at("type") != "Metaspace" || steps[0]->at("replacement") != kWordMark) {
    fail("its pre_tokenizer is not Metaspace with SentencePiece's word mark");
  }
  model.marks_first_word =
      steps[0]->value("prepend_scheme", "") != "never" && steps[0]->value("add_prefix_space", true);
}

TokenPiece& piece_at(std::vector<TokenPiece>& pieces, const TokenizerJson& id, const std::string& text) {
  if (!id.is_number_unsigned() || id >= pieces.size()) {
    fail("the token \"{:.40}\" has the id {:.40}, but the model has {} outputs", text, id.dump(), pieces.size());
  }
  TokenPiece& piece = pieces[id.get<size_t>()];
  if (!piece.text.empty() && piece.text != text) fail("\"{:.40}\" and \"{:.40}\" have one id", piece.text, text);
  if (text.size() > kLongestPiece) fail("the token \"{:.40}\" has more than {} bytes", text, kLongestPiece);
  piece.text = text;
  return piece;
}

// SentencePiece joins the pair whose result scores best, so a piece scores by the first merge that gives it.
void read_bpe(const TokenizerJson& bpe, std::vector<TokenPiece>& pieces) {
  std::map<std::string, float> ranks;
  for (const TokenizerJson& merge : bpe.at("merges")) {
    std::string joined =
        merge.is_string() ? merge.get<std::string>() : merge.at(0).get<std::string>() + merge.at(1).get<std::string>();
    std::erase(joined, ' ');
    ranks.emplace(joined, static_cast<float>(ranks.size()));
  }
  for (const auto& token : bpe.at("vocab").items()) {
    TokenPiece& piece = piece_at(pieces, token.value(), token.key());
    const auto found = ranks.find(piece.text);
    piece.score = -(found != ranks.end() ? found->second : static_cast<float>(ranks.size()));
  }
}

void read_unigram(const TokenizerJson& unigram, std::vector<TokenPiece>& pieces) {
  size_t id = 0;
  for (const TokenizerJson& token : unigram.at("vocab")) piece_at(pieces, id++, token.at(0)).score = token.at(1);
}

// A piece for each label.
PieceModel read_pieces(const TokenizerJson& file, int64_t classes) {
  PieceModel model{.pieces = std::vector<TokenPiece>(classes)};
  read_preparation(file, model);
  const TokenizerJson& listed = file.at("model");
  const std::string type = listed.at("type");
  if (type != "BPE" && type != "Unigram")
    fail("it is a {:.40} tokenizer, and only BPE and Unigram are supported", type);
  model.method = type == "BPE" ? PieceModel::Method::bpe : PieceModel::Method::unigram;
  type == "BPE" ? read_bpe(listed, model.pieces) : read_unigram(listed, model.pieces);
  for (const TokenizerJson& token : file.value("added_tokens", TokenizerJson::array())) {
    piece_at(model.pieces, token.at("id"), token.at("content")).role =
        token.value("special", false) ? PieceRole::control : PieceRole::user_defined;
  }
  const TokenizerJson unknown_id = listed.value("unk_id", TokenizerJson());
  const TokenizerJson unknown = listed.value("unk_token", TokenizerJson());
  for (size_t id = 0; id < model.pieces.size(); ++id) {
    TokenPiece& piece = model.pieces[id];
    if (unknown_id == id || unknown == piece.text) piece.role = PieceRole::unknown;
    if (piece.text == "<0x80>") fail("it has tokens for single bytes, which are not supported");
  }
  return model;
}

bool is_one_character(const TokenPiece& piece) {
  return piece.role == PieceRole::normal && code_points(piece.text).size() == 1;
}

LabelSpec labels_of_pieces(PieceModel model, int blank) {
  std::vector<TokenPiece>& pieces = model.pieces;
  if (pieces[blank].text.empty()) pieces[blank].text = kPadToken;
  for (TokenPiece& piece : pieces) {
    // Such as <|nospeech|>, which NVIDIA's tokenizers list as if it were text.
    if (piece.role == PieceRole::user_defined && piece.text.starts_with("<|") && piece.text.ends_with("|>"))
      piece.role = PieceRole::control;
  }
  LabelSpec spec{.roles = {.blank = blank}};
  for (const TokenPiece& piece : pieces) {
    if (piece.text.empty()) fail("it has no token for output {} of the model's {}", spec.symbols.size(), pieces.size());
    spec.symbols.push_back(piece.text);
  }
  pieces.erase(pieces.begin() + blank);
  if (!model.marks_first_word && std::all_of(pieces.begin(), pieces.end(), is_one_character)) {
    for (std::string& symbol : spec.symbols) symbol = with_spaces_for_word_marks(symbol);
    return spec;
  }
  // SentencePiece needs a piece for the unknown, even if the model has no output for it.
  if (std::none_of(pieces.begin(), pieces.end(),
                   [](const TokenPiece& piece) { return piece.role == PieceRole::unknown; })) {
    pieces.push_back({std::string(Labels::kUnknown), 0, PieceRole::unknown});
  }
  spec.units = Units::subwords;
  spec.tokenizer = model.serialized();
  return spec;
}

// The reverse: a piece for each label.
PieceModel pieces_of(const LabelSpec& labels, std::string_view blank_token) {
  if (labels.units == Units::dictionary) fail("the tokens of an ESPnet dictionary cannot be written as a tokenizer");
  PieceModel model{.method = PieceModel::Method::characters, .marks_first_word = false};
  if (labels.units == Units::subwords) model = PieceModel::parse(labels.tokenizer);
  if (model.method == PieceModel::Method::word) fail("a SentencePiece model of whole words cannot be written");
  std::map<std::string, TokenPiece> known;
  for (const TokenPiece& piece : model.pieces) known[piece.text] = piece;
  model.pieces.clear();
  for (const std::string& symbol : labels.symbols) {
    const auto found = known.find(symbol);
    model.pieces.push_back(found != known.end() ? found->second
                                                : TokenPiece{symbol == " " ? std::string(kWordMark) : symbol});
  }
  model.pieces.at(labels.roles.blank) = {std::string(blank_token), 0, PieceRole::control};
  return model;
}

TokenizerJson bpe_of(const std::vector<TokenPiece>& pieces) {
  TokenizerJson bpe = {{"type", "BPE"}, {"fuse_unk", true}, {"merges", TokenizerJson::array()}};
  for (size_t id = 0; id < pieces.size(); ++id) {
    bpe["vocab"][pieces[id].text] = id;
    if (pieces[id].role == PieceRole::unknown) bpe["unk_token"] = pieces[id].text;
  }
  std::vector<std::tuple<float, std::string, std::string>> merges;
  for (const TokenPiece& piece : pieces) {
    for (size_t cut = 1; piece.role == PieceRole::normal && cut < piece.text.size(); ++cut) {
      const std::string left = piece.text.substr(0, cut), right = piece.text.substr(cut);
      if (bpe["vocab"].contains(left) && bpe["vocab"].contains(right)) merges.emplace_back(-piece.score, left, right);
    }
  }
  std::sort(merges.begin(), merges.end());
  for (const auto& [rank, left, right] : merges) bpe["merges"].push_back(TokenizerJson::array({left, right}));
  return bpe;
}

TokenizerJson unigram_of(const std::vector<TokenPiece>& pieces) {
  TokenizerJson unigram = {{"type", "Unigram"}, {"unk_id", nullptr}};
  for (size_t id = 0; id < pieces.size(); ++id) {
    unigram["vocab"].push_back(TokenizerJson::array({pieces[id].text, pieces[id].score}));
    if (pieces[id].role == PieceRole::unknown) unigram["unk_id"] = id;
  }
  return unigram;
}

}  // namespace

LabelSpec parse_tokenizer_json(std::string_view text, int64_t classes, int64_t blank) {
  if (text.size() > kLargestTokenizerMiB << 20) fail("it is larger than {} MiB", kLargestTokenizerMiB);
  if (classes > kMostTokens) fail("a model of more than {} outputs is not supported", kMostTokens);
  if (blank < 0 || blank >= classes) fail("the blank's id is {}, but the model has {} outputs", blank, classes);
  const auto limit_depth = [](int depth, TokenizerJson::parse_event_t /*event*/, const TokenizerJson& /*value*/) {
    if (depth > kDeepestTokenizer) fail("it is nested more than {} deep", kDeepestTokenizer);
    return true;
  };
  try {
    return labels_of_pieces(read_pieces(TokenizerJson::parse(text, limit_depth), classes), static_cast<int>(blank));
  } catch (const TokenizerJson::exception& error) {
    fail("it is not a tokenizer's JSON: {:.200}", error.what());
  }
}

LabelSpec pieces_and_blank(std::string_view sentencepiece_model) {
  PieceModel model = PieceModel::parse(sentencepiece_model);
  if (std::ranges::count(model.pieces, PieceRole::byte, &TokenPiece::role) > 0)
    fail("it has tokens for single bytes, which are not supported");
  const auto blank = static_cast<int>(model.pieces.size());
  model.pieces.push_back({"<blank>"});
  return labels_of_pieces(std::move(model), blank);
}

std::string to_tokenizer_json(const LabelSpec& labels, std::string_view blank_token) {
  const PieceModel model = pieces_of(labels, blank_token);
  const TokenizerJson marks = {{"type", "Metaspace"},
                               {"replacement", kWordMark},
                               {"prepend_scheme", model.marks_first_word ? "always" : "never"},
                               {"split", true}};
  TokenizerJson file = {
      {"version", "1.0"},
      {"pre_tokenizer", marks},
      {"decoder", marks},
      {"model", model.method == PieceModel::Method::unigram ? unigram_of(model.pieces) : bpe_of(model.pieces)}};
  if (!model.character_map.empty()) {
    file["normalizer"] = {{"type", "Precompiled"}, {"precompiled_charsmap", to_base64(model.character_map)}};
  }
  for (size_t id = 0; id < model.pieces.size(); ++id) {
    const TokenPiece& piece = model.pieces[id];
    if (piece.role == PieceRole::normal) continue;
    file["added_tokens"].push_back({{"id", id},
                                    {"content", piece.text},
                                    {"special", piece.role != PieceRole::user_defined},
                                    {"single_word", false},
                                    {"lstrip", false},
                                    {"rstrip", false},
                                    {"normalized", false}});
  }
  return file.dump(2) + '\n';
}

}  // namespace ds::data
