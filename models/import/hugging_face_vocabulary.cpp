#include "models/import/hugging_face_vocabulary.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "common/text_file.h"
#include "data/text/speller.h"
#include "models/import/blank.h"

namespace ds {
namespace {

constexpr const char* kPhoneTokenizer = "Wav2Vec2PhonemeCTCTokenizer";

struct CtcToken {
  std::string text;       // empty for an id that has no token
  bool is_added = false;  // it is not from vocab.json
};

class CtcTokenizerFiles {
 public:
  explicit CtcTokenizerFiles(const HuggingFaceFolder& folder)
      : folder_(folder),
        config_(folder.optional_json("tokenizer_config.json")),
        special_(folder.optional_json("special_tokens_map.json")) {
    const JsonSettings& source = config_.has("tokenizer_class") ? config_ : folder.config();
    const std::string kind = source.text("tokenizer_class").value_or("Wav2Vec2CTCTokenizer");
    if (kind.find("Wav2Vec2") == std::string::npos) {
      fail(R"({}: "tokenizer_class" is {:.60}, but only Wav2Vec2CTCTokenizer and {} are supported)", source.place(),
           kind, kPhoneTokenizer);
    }
    has_phones_ = kind.find("Phoneme") != std::string::npos;
  }

  bool has_phones() const { return has_phones_; }
  bool lowers_case() const { return !has_phones_ && config_.flag("do_lower_case").value_or(false); }
  std::string padding() const { return special_token("pad_token", "<pad>"); }
  std::string unknown() const { return special_token("unk_token", "<unk>"); }
  std::string start() const { return special_token("bos_token", "<s>"); }
  std::string end() const { return special_token("eos_token", "</s>"); }
  std::string delimiter() const { return special_token("word_delimiter_token", has_phones_ ? "" : "|"); }
  std::string delimiter_text() const {
    return has_phones_ ? "" : config_.text("replace_word_delimiter_char").value_or(" ");
  }

  // Tokenizers often have a few more than the output layer.
  std::vector<CtcToken> tokens_by_id(int64_t classes, std::vector<std::string>& warnings) const {
    std::vector<CtcToken> tokens(classes);
    const JsonSettings ids = vocabulary();
    const JsonSettings described = config_.section("added_tokens_decoder");
    const auto described_token = [&](int64_t id) {
      return described.section(std::to_string(id)).text("content").value_or("");
    };
    // Of tokens that share an id, transformers writes one that it holds as an added token, and else the last.
    const auto claim = [&](const std::string& token, int64_t id) {
      if (token == padding()) return 3;
      if (token == described_token(id)) return 2;
      return (has_phones_ ? token == unknown() : data::code_points(token).size() > 1) ? 1 : 0;
    };
    for (const std::string& token : tokens_as_written()) {
      const int64_t id = ids.has(token) ? id_in(ids, token) : classes;
      if (id < classes && (tokens[id].text.empty() || claim(token, id) >= claim(tokens[id].text, id)))
        tokens[id].text = token;
    }

    const JsonSettings added = folder_.optional_json("added_tokens.json");
    for (const std::string& token : added.keys()) {
      const int64_t id = id_in(added, token);
      if (id >= classes || tokens[id].text == token) continue;
      if (tokens[id].text.empty()) {
        tokens[id] = {token, true};
      } else {
        warnings.push_back(fmt::format(R"({}: "{:.40}" is left out, as its id {} is that of "{:.40}")", added.place(),
                                       token, id, tokens[id].text));
      }
    }
    for (int64_t id = 0; id < classes; ++id) {
      if (tokens[id].text.empty()) tokens[id] = {described_token(id), true};
    }
    return tokens;
  }

 private:
  static int64_t id_in(const JsonSettings& ids, const std::string& token) {
    const int64_t id = ids.integer(token).value_or(-1);
    if (id < 0) fail("{}: the token \"{:.40}\" has the id {}", ids.place(), token, id);
    return id;
  }

  // A token is saved as its text, or as an object that has it.
  std::string special_token(const std::string& role, const std::string& usual) const {
    for (const JsonSettings* file : {&config_, &special_}) {
      if (file->has(role))
        return (file->has_section(role) ? file->section(role).text("content") : file->text(role)).value_or(usual);
    }
    return usual;
  }

  std::string language() const { return config_.text("target_lang").value_or(""); }

  // A multilingual model has one for each language.
  JsonSettings vocabulary() const {
    if (!folder_.has("vocab.json"))
      fail("{} has an output layer but no vocab.json; save the model's processor there too", folder_.path().string());
    const JsonSettings all = folder_.optional_json("vocab.json");
    return all.has_section(language()) ? all.section(language()) : all;
  }

  // In the order of the file, which a parsed object has lost.
  std::vector<std::string> tokens_as_written() const {
    using Json = nlohmann::json;
    const std::string wanted = language();
    std::vector<std::string> outer, of_language;
    const auto note_key = [&](int depth, Json::parse_event_t event, const Json& key) {
      if (event == Json::parse_event_t::key && (depth == 1 || outer.back() == wanted))
        (depth == 1 ? outer : of_language).push_back(key.get<std::string>());
      return true;
    };
    std::ignore = Json::parse(read_text_file(folder_.path() / "vocab.json"), note_key);
    return of_language.empty() ? outer : of_language;
  }

  const HuggingFaceFolder& folder_;
  JsonSettings config_, special_;
  bool has_phones_ = false;
};

// -1 if there is none.
int id_of_token(const std::vector<CtcToken>& tokens, const std::string& text) {
  for (const bool is_added : {false, true}) {
    for (int id = 0; id < std::ssize(tokens) && !text.empty(); ++id) {
      if (tokens[id].text == text && tokens[id].is_added == is_added) return id;
    }
  }
  return -1;
}

// Of tokens that write the same text, the one that transformers would train gets the symbol and the others stand in.
data::LabelSpec labels_of_ctc_tokens(const CtcTokenizerFiles& files, const std::vector<CtcToken>& tokens, int blank) {
  data::LabelSpec spec{.symbols = std::vector<std::string>(tokens.size()),
                       .roles = {.blank = blank},
                       .units = files.has_phones() ? data::Units::phones : data::Units::dictionary};
  const data::TextRules lower{.letter_case = data::TextCase::lower}, upper{.letter_case = data::TextCase::upper};
  const std::string delimiter = files.delimiter(), unknown = files.unknown();
  const bool lowers_case = files.lowers_case();
  const auto symbol_of = [&](int id) -> std::string {
    const std::string& text = tokens[id].text;
    if (id == blank) return lowers_case ? lower.apply(text) : text;
    if (text.empty() || text == unknown) return std::string(data::Labels::kUnknown);
    if (text == tokens[blank].text) return "";
    if (files.has_phones()) return text == " " ? "" : text;
    if (text == delimiter || text == " ") return std::string(data::kSpaceToken);
    return lowers_case ? lower.apply(text) : text;
  };
  const auto rank_of = [&](int id) {
    const auto& [text, is_added] = tokens[id];
    if (id == blank || text == delimiter) return is_added ? 1 : 0;
    return is_added ? 4 : text == " " || (lowers_case && upper.apply(text) != text) ? 3 : 2;
  };
  std::multimap<int, int> ids_by_rank;
  for (int id = 0; id < std::ssize(tokens); ++id) ids_by_rank.emplace(rank_of(id), id);

  std::set<std::string> written;
  for (const auto& [rank, id] : ids_by_rank) {
    const std::string symbol = symbol_of(id);
    const bool is_own =
        !tokens[id].text.empty() && !symbol.empty() &&
        written.insert(symbol == data::kSpaceToken ? " " : data::with_spaces_for_word_marks(symbol)).second;
    spec.symbols[id] = is_own ? symbol : fmt::format("<unused{}>", id);
    if (id == blank) continue;
    if (!is_own) spec.stand_ins[id] = symbol;
    if (!delimiter.empty() && tokens[id].text == delimiter && files.delimiter_text() != " ")
      spec.stand_ins[id] = files.delimiter_text();
  }
  return spec;
}

// `wanted`, doubled until no label has that name.
std::string unused_token(const data::Labels& labels, std::string wanted) {
  for (int id = 0; id < labels.size(); ++id) {
    if (id != labels.blank() && labels.symbols()[id] == wanted) return unused_token(labels, wanted + wanted);
  }
  return wanted;
}

bool is_only_a_name(const data::Labels& labels, int id) {
  return labels.spec().stand_ins.contains(id) && labels.symbols()[id].starts_with("<unused");
}

// -1 if there is none. Among phones it is the one with a symbol that writes nothing.
int delimiter_of(const data::Labels& labels) {
  for (int id = 0; id < labels.size(); ++id) {
    if (id == labels.blank() || is_only_a_name(labels, id)) continue;
    if (labels.spec().stand_ins.contains(id) || labels.decode({&id, 1}) == " ") return id;
  }
  return -1;
}

}  // namespace

// transformers trains with the config's blank but decodes with the tokenizer's, and fairseq trains with <s>.
void read_ctc_vocabulary(const HuggingFaceFolder& folder, int64_t classes, ForeignModel& foreign) {
  constexpr int64_t kMostClasses = 1 << 20;
  if (classes > kMostClasses)
    fail("{} has {} labels, and the limit is {}", folder.path().string(), classes, kMostClasses);
  const CtcTokenizerFiles files(folder);
  const std::vector<CtcToken> tokens = files.tokens_by_id(classes, foreign.warnings);
  const int64_t configured = folder.config().integer("pad_token_id").value_or(0);
  const int trained = configured >= 0 && configured < classes ? static_cast<int>(configured) : -1;
  const int decoded = id_of_token(tokens, files.padding()), start = id_of_token(tokens, files.start());
  if (trained < 0 && decoded < 0)
    fail("{}: \"pad_token_id\" is {}, but there are {} labels", folder.config().place(), configured, classes);

  data::LabelSpec& spec = foreign.labels.emplace(labels_of_ctc_tokens(files, tokens, decoded < 0 ? trained : decoded));
  // One that names a letter was left at its default.
  if (trained >= 0 && (trained == start || trained == id_of_token(tokens, files.end()))) move_blank(spec, trained);
  if (decoded >= 0 && decoded != configured) {
    foreign.warnings.push_back(fmt::format(
        "{}: \"pad_token_id\" is {}, but the tokenizer's {:.40} has the id {}; label {} is taken as the blank",
        folder.config().place(), configured, files.padding(), decoded, spec.roles.blank));
  }
  for (const int rival : {trained, decoded, start == 0 ? 0 : -1}) {
    if (rival >= 0 && rival != spec.roles.blank) foreign.rival_blanks.push_back(rival);
  }
}

HuggingFaceFiles ctc_vocabulary_files(const data::Labels& labels) {
  using Json = nlohmann::ordered_json;
  const data::LabelSpec& spec = labels.spec();
  const auto marks_words = [](const std::string& symbol) { return symbol.find(data::kWordMark) != std::string::npos; };
  if (spec.units == data::Units::subwords || std::any_of(spec.symbols.begin(), spec.symbols.end(), marks_words))
    fail("the model's labels are subwords, and transformers' CTC tokenizer takes only characters");

  const bool has_phones = spec.units == data::Units::phones;
  const int space = delimiter_of(labels);
  const std::string padding = unused_token(labels, "<pad>");
  const std::string delimiter = has_phones && space >= 0 ? spec.symbols[space] : unused_token(labels, "|");
  // A token has one id in vocab.json, and any more as an added token. An id with no token is read as <unk>.
  Json vocabulary, repeats = Json::object();
  for (int id = 0; id < labels.size(); ++id) {
    if (!is_only_a_name(labels, id)) {
      vocabulary[id == labels.blank() ? padding : id == space ? delimiter : spec.symbols[id]] = id;
    } else if (const std::string& symbol = spec.stand_ins.at(id); symbol != data::Labels::kUnknown) {
      repeats[std::to_string(id)]["content"] = symbol.empty() ? padding : labels.decode({&id, 1}) == " " ? " " : symbol;
    } else if (labels.unknown() < 0) {
      vocabulary.emplace(symbol, id);  // transformers would otherwise give it another label's id
    }
  }
  const auto if_present = [&](const std::string& token) { return vocabulary.contains(token) ? Json(token) : Json(); };
  Json config = {{"tokenizer_class", has_phones ? kPhoneTokenizer : "Wav2Vec2CTCTokenizer"},
                 {"pad_token", padding},
                 {"word_delimiter_token", has_phones ? if_present(delimiter) : Json(delimiter)},
                 {"unk_token", data::Labels::kUnknown},
                 {"bos_token", if_present("<s>")},
                 {"eos_token", if_present("</s>")},
                 {has_phones ? "do_phonemize" : "do_lower_case", false},
                 {"clean_up_tokenization_spaces", false}};
  if (!has_phones && spec.stand_ins.contains(space)) config["replace_word_delimiter_char"] = spec.stand_ins.at(space);
  if (!repeats.empty()) config["added_tokens_decoder"] = repeats;
  return {{"vocab.json", vocabulary.dump(2) + '\n'}, {"tokenizer_config.json", config.dump(2) + '\n'}};
}

}  // namespace ds
