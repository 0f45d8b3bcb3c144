#include "common/outputs.h"
#include "common/strings.h"
#include "data/text/speller.h"
#include "data/text/text_rules.h"
#include "data/text/tokenizer_training.h"
#include "tools/cli/console.h"
#include "tools/cli/results.h"
#include "tools/data/commands.h"
#include "tools/data/sentences.h"

namespace ds::cli {
namespace {

struct TokenizerArguments {
  SentenceSources sources;
  std::string out;
  data::TokenizerOptions tokenizer;
  data::TextRules text;

  void describe(OptionList& list) {
    sources.describe(list);
    list.add("out", out, "The model file to write, for dsengine-train --tokenizer (required)");
    tokenizer.describe(list);
    text.describe(list);
  }
};

std::vector<std::string> read_sentences(const TokenizerArguments& options) {
  std::vector<std::string> sentences;
  options.sources.read([&](const std::string& sentence) {
    std::string text = options.text.apply(sentence);
    data::require_learnable(text);
    if (!text.empty()) sentences.push_back(std::move(text));
  });
  return sentences;
}

}  // namespace

void tokenizer_command(const CommandLine& command_line) {
  TokenizerArguments options;
  OptionList list;
  options.describe(list);
  if (!command_line.parse(list, "Learns a SentencePiece model, whose pieces a recogniser can have as labels.")) return;
  options.sources.require_some();
  options.text.validate();
  list.warn_about_unused(warn);

  options.sources.claim_output(options.out);
  const std::vector<std::string> sentences = read_sentences(options);
  const std::string model = data::train_tokenizer(sentences, options.tokenizer);
  outputs::write(options.out, model);
  print_summary(options.out, fmt::format("{} from {}", counted(std::ssize(data::subword_units(model)) + 1, "piece"),
                                         counted(std::ssize(sentences), "sentence")));
}

}  // namespace ds::cli
