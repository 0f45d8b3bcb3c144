#include "data/text/tokenizer_training.h"

#include <sentencepiece_trainer.h>

#include <algorithm>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/profile.h"
#include "data/text/piece_model.h"

namespace ds::data {
namespace {

// SentencePiece ends the process past its own limits, which are a little higher.
constexpr size_t kMostSentenceBytes = 60'000;
constexpr size_t kMostTokenizerTextBytes = size_t{1} << 30;

const std::vector<std::string> kKindNames = {"unigram", "bpe", "char"};

class Sentences final : public sentencepiece::SentenceIterator {
 public:
  explicit Sentences(std::span<const std::string> texts) : rest_(texts) {}

  bool done() const override { return rest_.empty(); }
  void Next() override { rest_ = rest_.subspan(1); }
  const std::string& value() const override { return rest_.front(); }
  sentencepiece::util::Status status() const override { return {}; }

 private:
  std::span<const std::string> rest_;
};

using TrainerSettings = std::unordered_map<std::string, std::string>;

// A piece for each character, however many there are.
const TrainerSettings kAllCharacters = {
    {"model_type", "char"}, {"use_all_vocab", "true"}, {"vocab_size", std::to_string(TokenizerOptions().vocab_size)}};

// `settings` are added to those that all our models have.
sentencepiece::util::Status learn(std::span<const std::string> texts, TrainerSettings settings, std::string& model) {
  settings.insert({
      {"use_all_vocab", "false"},
      {"character_coverage", "1"},
      {"normalization_rule_name", "identity"},
      {"max_sentence_length", std::to_string(kMostSentenceBytes)},
      {"bos_id", "-1"},  // each architecture adds its own
      {"eos_id", "-1"},
      {"num_threads", "1"},  // sums would depend on their number
      {"minloglevel", "2"},
  });
  Sentences sentences(texts);
  return sentencepiece::SentencePieceTrainer::Train(settings, &sentences, &model);
}

// The library's own messages start with its source code, and advise options that we do not have.
void require_fitting_size(std::span<const std::string> texts, TrainerSettings settings, int vocab_size) {
  const auto pieces_under = [&](const TrainerSettings& trial) {
    std::string model;
    return learn(texts, trial, model).ok() ? std::ssize(PieceModel::parse(model).pieces) : 0;
  };
  if (const int64_t least = pieces_under(kAllCharacters); least > vocab_size)
    fail("the text's characters and <unk> need {} pieces, but --vocab-size is {}; raise it", least, vocab_size);
  settings["hard_vocab_limit"] = "false";
  if (const int64_t most = pieces_under(settings); most > 0 && most < vocab_size)
    fail("this text yields at most {} pieces, but --vocab-size is {}; lower it, or add text", most, vocab_size);
}

}  // namespace

void TokenizerOptions::describe(OptionList& options) {
  options.add_choice("model-type", kind, kKindNames, "How the pieces are chosen; char takes each character");
  options.add("vocab-size", vocab_size, "Number of pieces, <unk> included")
      .within(2, 1'000'000)
      .only_with("--model-type unigram or bpe", [this] { return kind != Kind::characters; });
}

void require_learnable(std::string_view text) {
  if (text.size() > kMostSentenceBytes) fail("the text has more than {} bytes", kMostSentenceBytes);
  for (const std::string_view reserved : {"\u2581", "\u2585"}) {
    if (text.find(reserved) != std::string_view::npos) fail("the text has {}, which SentencePiece reserves", reserved);
  }
}

std::string train_tokenizer(std::span<const std::string> texts, const TokenizerOptions& options) {
  const profile::Span span("learn a tokenizer");
  size_t bytes = 0;
  for (const std::string& text : texts) {
    require_learnable(text);
    bytes += text.size();
  }
  if (bytes == 0) fail("there is no text to learn from");
  if (bytes > kMostTokenizerTextBytes) fail("there is more than 1 GiB of text; use a sample of it");

  const bool takes_characters = options.kind == TokenizerOptions::Kind::characters;
  const TrainerSettings settings = takes_characters
                                       ? kAllCharacters
                                       : TrainerSettings{{"model_type", kKindNames[static_cast<size_t>(options.kind)]},
                                                         {"vocab_size", std::to_string(options.vocab_size)}};
  std::string model;
  const auto status = learn(texts, settings, model);
  if (status.ok()) return model;
  if (!takes_characters) require_fitting_size(texts, settings, options.vocab_size);
  fail("SentencePiece could not learn from this text: {}", status.message());
}

}  // namespace ds::data
