// From tokenizer.json, or else from the three files that came before it.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/text_file.h"
#include "engine/io/json.h"
#include "models/whisper/import.h"

namespace ds {
namespace {

using nlohmann::json;

class WhisperVocabulary {
 public:
  WhisperVocabulary(const HuggingFaceFolder& folder, int64_t classes) : folder_(folder), symbols_(classes) {}

  data::LabelSpec read() {
    folder_.has("tokenizer.json") ? read_tokenizer() : read_older_files();
    data::LabelSpec spec{.units = data::Units::bytes, .tokenizer = std::move(merges_)};
    const int no_timestamps = id_of("<|notimestamps|>");
    for (int id = 0; id < std::ssize(symbols_); ++id) {
      // Older folders leave the timestamps out.
      if (!symbols_[id] && id <= no_timestamps)
        fail("the tokenizer in {} has no token {}", folder_.path().string(), id);
      spec.symbols.push_back(symbols_[id] ? *symbols_[id] : fmt::format("<|{:.2f}|>", 0.02 * (id - no_timestamps - 1)));
    }
    const int no_speech = no_timestamps - 1;  // which has two spellings
    spec.roles = {
        .blank = no_speech, .pad = no_speech, .start = id_of("<|startoftranscript|>"), .end = id_of("<|endoftext|>")};
    if (spec.roles.end >= spec.roles.start || spec.roles.start >= id_of("<|translate|>") ||
        id_of("<|translate|>") >= no_speech)
      fail("the special tokens in {} are not in Whisper's order", folder_.path().string());
    return spec;
  }

 private:
  template <class Use>
  void with_json(const char* file, const Use& use) const {
    const std::filesystem::path path = folder_.path() / file;
    const std::string text = read_text_file(path);
    try {
      use(parse_shallow_json(text, 16));
    } catch (const std::exception& error) {
      fail("{} cannot be used: {:.300}", path.string(), error.what());
    }
  }

  void add(const std::string& symbol, int64_t id) {
    if (id < 0 || id >= std::ssize(symbols_))
      fail("token {} is \"{:.40}\", but the network has {} tokens", id, symbol, symbols_.size());
    symbols_[id] = symbol;
  }

  void add_all(const json& ids) {
    for (const auto& [symbol, id] : ids.items()) add(symbol, id);
  }

  void read_tokenizer() {
    with_json("tokenizer.json", [this](const json& tokenizer) {
      add_all(tokenizer.at("model").at("vocab"));
      for (const json& token : tokenizer.at("added_tokens")) add(token.at("content"), token.at("id"));
      for (const json& merge : tokenizer.at("model").at("merges"))
        merges_ += (merge.is_string() ? merge.get<std::string>()
                                      : merge.at(0).get<std::string>() + ' ' + merge.at(1).get<std::string>()) +
                   '\n';
    });
  }

  void read_older_files() {
    if (!folder_.has("vocab.json") || !folder_.has("merges.txt") || !folder_.has("added_tokens.json"))
      fail(
          "{} has no tokenizer.json; save the model's processor there too, or copy that file from the model that it "
          "was tuned from",
          folder_.path().string());
    for (const char* file : {"vocab.json", "added_tokens.json"})
      with_json(file, [this](const json& ids) { add_all(ids); });
    merges_ = read_text_file(folder_.path() / "merges.txt");
    std::erase(merges_, '\r');
    if (merges_.starts_with("#version")) merges_.erase(0, std::min(merges_.find('\n'), merges_.size() - 1) + 1);
  }

  int id_of(const std::string& symbol) const {
    const auto found = std::find(symbols_.begin(), symbols_.end(), symbol);
    if (found == symbols_.end())
      fail("the tokenizer in {} is not Whisper's: it has no {}", folder_.path().string(), symbol);
    return static_cast<int>(found - symbols_.begin());
  }

  const HuggingFaceFolder& folder_;
  std::vector<std::optional<std::string>> symbols_;
  std::string merges_;
};

}  // namespace

data::LabelSpec import_whisper_vocabulary(const HuggingFaceFolder& folder, int64_t classes) {
  return WhisperVocabulary(folder, classes).read();
}

}  // namespace ds
