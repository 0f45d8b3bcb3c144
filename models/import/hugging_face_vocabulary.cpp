#include "models/import/hugging_face_vocabulary.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "data/text/speller.h"

namespace ds {
namespace {

class CtcTokenizerFiles {
 public:
  explicit CtcTokenizerFiles(const HuggingFaceFolder& folder)
      : folder_(folder),
        config_(folder.optional_json("tokenizer_config.json")),
        special_(folder.optional_json("special_tokens_map.json")) {}

  bool lowers_case() const { return config_.flag("do_lower_case").value_or(false); }

  // A token is saved as its text, or as an object that has it.
  std::string special_token(const std::string& role, const std::string& usual) const {
    for (const JsonSettings* file : {&config_, &special_}) {
      if (file->has(role))
        return (file->has_section(role) ? file->section(role).text("content") : file->text(role)).value_or(usual);
    }
    return usual;
  }

  // Empty for an id that has no token. Tokenizers often have a few more than the output layer.
  std::vector<std::string> tokens_by_id(int64_t classes) const {
    std::vector<std::string> tokens(classes);
    for (const JsonSettings& ids : {vocabulary(), folder_.optional_json("added_tokens.json")}) {
      for (const std::string& token : ids.keys()) {
        const int64_t id = ids.integer(token).value_or(-1);
        if (id < 0) fail("{}: the token \"{:.40}\" has the id {}", ids.place(), token, id);
        if (id >= classes) continue;
        if (!tokens[id].empty() && tokens[id] != token)
          fail(R"({}: "{:.40}" and "{:.40}" both have the id {})", ids.place(), tokens[id], token, id);
        tokens[id] = token;
      }
    }
    const JsonSettings added = config_.section("added_tokens_decoder");
    for (int64_t id = 0; id < classes; ++id) {
      if (tokens[id].empty()) tokens[id] = added.section(std::to_string(id)).text("content").value_or("");
    }
    return tokens;
  }

 private:
  // A multilingual model has one for each language.
  JsonSettings vocabulary() const {
    if (!folder_.has("vocab.json"))
      fail("{} has an output layer but no vocab.json; save the model's processor there too", folder_.path().string());
    const JsonSettings all = folder_.optional_json("vocab.json");
    const std::string language = config_.text("target_lang").value_or("");
    return all.has_section(language) ? all.section(language) : all;
  }

  const HuggingFaceFolder& folder_;
  JsonSettings config_, special_;
};

// transformers trains with the config's blank, but decodes with the tokenizer's.
int ctc_blank_of(const HuggingFaceFolder& folder, const std::vector<std::string>& tokens, const std::string& padding,
                 std::vector<std::string>& warnings) {
  const int64_t trained = folder.config().integer("pad_token_id").value_or(0);
  const int64_t decoded = std::find(tokens.begin(), tokens.end(), padding) - tokens.begin();
  const int64_t blank = decoded < std::ssize(tokens) ? decoded : trained;
  if (blank < 0 || blank >= std::ssize(tokens))
    fail("{}: \"pad_token_id\" is {}, but there are {} labels", folder.config().place(), blank, tokens.size());
  if (blank != trained) {
    warnings.push_back(
        fmt::format("{}: \"pad_token_id\" is {}, but the tokenizer's {:.40} has the id {} and is taken as the blank",
                    folder.config().place(), trained, padding, blank));
  }
  return static_cast<int>(blank);
}

// `wanted`, doubled until no label has that name.
std::string unused_token(const data::Labels& labels, std::string wanted) {
  for (int id = 0; id < labels.size(); ++id) {
    if (id != labels.blank() && labels.symbols()[id] == wanted) return unused_token(labels, wanted + wanted);
  }
  return wanted;
}

}  // namespace

data::LabelSpec read_ctc_vocabulary(const HuggingFaceFolder& folder, int64_t classes,
                                    std::vector<std::string>& warnings) {
  constexpr int64_t kMostClasses = 1 << 20;
  if (classes > kMostClasses)
    fail("{} has {} labels, and the limit is {}", folder.path().string(), classes, kMostClasses);
  const CtcTokenizerFiles files(folder);
  data::LabelSpec spec{.symbols = files.tokens_by_id(classes), .units = data::Units::dictionary};
  spec.blank = ctc_blank_of(folder, spec.symbols, files.special_token("pad_token", "<pad>"), warnings);

  const std::string delimiter = files.special_token("word_delimiter_token", "|");
  const bool has_delimiter = std::count(spec.symbols.begin(), spec.symbols.end(), delimiter) > 0;
  const std::string unknown = files.special_token("unk_token", "<unk>");
  const data::TextRules lower{.letter_case = data::TextCase::lower};
  std::set<std::string> seen;
  for (int id = 0; id < classes; ++id) {
    std::string& symbol = spec.symbols[id];
    if (symbol == (has_delimiter ? delimiter : " ")) {
      symbol = data::kSpaceToken;
    } else if (symbol == unknown && id != spec.blank) {
      symbol = data::Labels::kUnknown;
    } else if (files.lowers_case()) {
      symbol = lower.apply(symbol);
    }
    // No transcript could have been spelled with these, but their rows must keep their places.
    if (symbol.empty() || symbol == " " || !seen.insert(symbol).second) symbol = fmt::format("<unused{}>", id);
  }
  return spec;
}

HuggingFaceFiles ctc_vocabulary_files(const data::Labels& labels) {
  const std::vector<std::string>& symbols = labels.symbols();
  const auto marks_words = [](const std::string& symbol) { return symbol.find(data::kWordMark) != std::string::npos; };
  if (labels.spec().units == data::Units::subwords || std::any_of(symbols.begin(), symbols.end(), marks_words))
    fail("the model's labels are subwords, and transformers' CTC tokenizer takes only characters");

  const std::string padding = unused_token(labels, "<pad>"), delimiter = unused_token(labels, "|");
  nlohmann::ordered_json vocabulary;
  for (int id = 0; id < labels.size(); ++id)
    vocabulary[id == labels.blank() ? padding : labels.decode({&id, 1}) == " " ? delimiter : symbols[id]] = id;
  const auto if_present = [&](const char* token) {
    return vocabulary.contains(token) ? nlohmann::ordered_json(token) : nlohmann::ordered_json();
  };
  const nlohmann::ordered_json config = {{"tokenizer_class", "Wav2Vec2CTCTokenizer"},
                                         {"pad_token", padding},
                                         {"word_delimiter_token", delimiter},
                                         {"unk_token", data::Labels::kUnknown},
                                         {"bos_token", if_present("<s>")},
                                         {"eos_token", if_present("</s>")},
                                         {"do_lower_case", false},
                                         {"clean_up_tokenization_spaces", false}};
  return {{"vocab.json", vocabulary.dump(2) + '\n'}, {"tokenizer_config.json", config.dump(2) + '\n'}};
}

}  // namespace ds
