#include "common/file.h"
#include "common/strings.h"
#include "data/manifests/manifest.h"
#include "data/text/speller.h"
#include "data/text/text_file.h"
#include "data/text/text_rules.h"
#include "data/text/tokenizer_training.h"
#include "tools/cli/console.h"
#include "tools/data/commands.h"

namespace ds::cli {
namespace {

struct TokenizerArguments {
  std::vector<std::string> manifests, text_files;
  std::string out;
  bool strict = false;
  data::TokenizerOptions tokenizer;
  data::TextRules text;

  void describe(OptionList& list) {
    list.add("manifest", manifests, "Manifests whose transcripts to learn from; their audio is not opened");
    list.add("text", text_files, "Text files with a sentence on each line");
    list.add("out", out, "The model file to write, for dsengine-train --tokenizer (required)");
    list.add("strict", strict, "Stop at a bad line instead of skipping it");
    tokenizer.describe(list);
    text.describe(list);
  }
};

std::vector<std::string> read_sentences(const TokenizerArguments& options) {
  std::vector<std::string> sentences;
  const auto add = [&](std::string_view file, int64_t line, const std::function<std::string()>& read) {
    try {
      std::string text = options.text.apply(read());
      data::require_learnable(text);
      if (!text.empty()) sentences.push_back(std::move(text));
    } catch (const Error& error) {
      if (options.strict) fail("{} line {}: {}", file, line, error.what());
      warn(fmt::format("skipped {} line {}: {}", file, line, error.what()));
    }
  };
  for (const std::string& manifest : options.manifests) {
    const std::filesystem::path folder = data::folder_of_manifest(manifest);
    const auto take = [&](const data::ManifestRow& row) {
      add(row.file.empty() ? manifest : row.file, row.line, [&] {
        if (!row.problem.empty()) throw Error(row.problem);
        return data::transcript_of(row, folder);
      });
    };
    data::read_manifest(manifest, take, {.needs_speech = false, .warn = warn});
  }
  for (const std::string& file : options.text_files) {
    const std::string text = data::read_text_file(file);
    int64_t number = 0;
    for (const std::string_view line : split(text, '\n')) add(file, ++number, [&] { return std::string(line); });
  }
  return sentences;
}

}  // namespace

void tokenizer_command(const CommandLine& command_line) {
  TokenizerArguments options;
  OptionList list;
  options.describe(list);
  if (!command_line.parse(list, "Learns a SentencePiece model, whose pieces a recogniser can have as labels.")) return;
  if (options.manifests.empty() && options.text_files.empty()) fail<UsageError>("give --manifest or --text");
  if (options.out.empty()) fail<UsageError>("--out is required");
  list.warn_about_unused(warn);

  AtomicFile file(options.out);  // before the work, in case it cannot be written
  const std::vector<std::string> sentences = read_sentences(options);
  const std::string model = data::train_tokenizer(sentences, options.tokenizer);
  file.write(model);
  file.commit();
  print_result(fmt::format("{}: {} from {}\n", options.out,
                           counted(std::ssize(data::subword_units(model)) + 1, "piece"),
                           counted(std::ssize(sentences), "sentence")));
}

}  // namespace ds::cli
