#include "data/manifests/espnet_manifest.h"

#include <istream>
#include <nlohmann/json.hpp>
#include <vector>

#include "data/manifests/json_manifest.h"
#include "data/manifests/json_source.h"

namespace ds::data {
namespace {

using nlohmann::json;

// What one utterance's entry says.
struct Entry {
  ManifestRow row;
  std::string feat, filetype = "mat";
  std::vector<int64_t> shape;
  bool has_text = false, has_several = false;

  // `path` is such as "input/0/feat".
  void set(std::string_view path, std::string value) {
    has_text = has_text || path == "output/0/text";
    has_several = has_several || path.starts_with("input/1/") || path.starts_with("output/1/");
    if (path == "input/0/feat") {
      feat = std::move(value);
    } else if (path == "input/0/filetype") {
      filetype = std::move(value);
    } else if (path == "output/0/text") {
      row.text = std::move(value);
    } else if (path == "output/0/tokenid") {
      row.token_ids = std::move(value);
    } else if (path == "output/0/token") {
      row.tokens = std::move(value);
    } else if (path == "utt2spk") {
      row.speaker = std::move(value);
    }
  }

  std::string problem(const ManifestOptions& options) const {
    if (has_several) return "it has several inputs or outputs, but a model takes one of each";
    if (options.needs_text && !has_text) return "it has no transcript: output[0].text is missing";
    if (!options.needs_speech) return "";
    if (feat.empty()) return "it names no features: input[0].feat is missing";
    if (filetype == "mat" || filetype == "sound") return "";
    return fmt::format("its filetype is \"{:.20}\", but only Kaldi's matrices (mat) and sound are read", filetype);
  }

  ManifestRow finish(const ManifestOptions& options) {
    row.problem = problem(options);
    (filetype == "sound" ? row.audio : row.features) = std::move(feat);
    if (shape.size() == 2) row.features_size = {static_cast<int32_t>(shape[0]), static_cast<int32_t>(shape[1])};
    return std::move(row);
  }
};

// Follows the parser through {"utts": {KEY: ENTRY}}.
class Handler final : public nlohmann::json_sax<json> {
 public:
  Handler(std::string_view name, JsonSource& source, const ManifestOptions& options, const RowSink& sink)
      : name_(name), source_(source), options_(options), sink_(sink) {}

  void require_utterances() const {
    if (!has_utterances_) refuse_unknown_json(name_);
  }

  bool null() override { return after_value(); }
  bool boolean(bool /*value*/) override { return after_value(); }
  bool binary(binary_t& /*value*/) override { return after_value(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return after_value(); }
  bool number_unsigned(number_unsigned_t value) override { return number_integer(static_cast<int64_t>(value)); }
  bool number_integer(number_integer_t value) override {
    if (in_entry() && path().starts_with("input/0/shape/")) entry_.shape.push_back(value);
    if (in_entry() && path() == "output/0/shape/1") entry_.row.token_classes = static_cast<int32_t>(value);
    std::string text = std::to_string(value);  // a speaker or a lone token id may be written as a number
    return string(text);
  }
  bool string(string_t& value) override {
    if (in_entry()) entry_.set(path(), std::move(value));
    return after_value();
  }

  bool start_object(size_t /*size*/) override { return enter({}); }
  bool start_array(size_t /*size*/) override { return enter({.is_array = true}); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(string_t& text) override {
    levels_.back().key = std::move(text);
    if (at_entry()) entry_ = {.row = {.line = source_.line(), .id = levels_.back().key}};
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const json::exception& error) override {
    if (levels_.empty()) require_utterances();  // JSON lines, most likely
    source_.refuse(error.what());
  }

 private:
  struct Level {
    bool is_array = false;
    std::string key;
    int64_t index = 0;
  };
  static constexpr size_t kEntryDepth = 2;

  bool in_utterances() const {
    return levels_.size() >= kEntryDepth && levels_[0].key == "utts" && !levels_[1].is_array;
  }
  bool at_entry() const { return levels_.size() == kEntryDepth && in_utterances(); }
  bool in_entry() const { return levels_.size() > kEntryDepth && in_utterances(); }

  std::string path() const {
    std::string text;
    for (size_t i = kEntryDepth; i < levels_.size(); ++i) {
      if (i > kEntryDepth) text += '/';
      text += levels_[i].is_array ? std::to_string(levels_[i].index) : levels_[i].key;
    }
    return text;
  }

  bool enter(Level level) {
    source_.check_depth(std::ssize(levels_));
    levels_.push_back(std::move(level));
    has_utterances_ = has_utterances_ || at_entry();
    return true;
  }
  bool leave() {
    levels_.pop_back();
    return after_value();
  }
  bool after_value() {
    if (!levels_.empty()) ++levels_.back().index;
    if (!at_entry()) return true;
    sink_(entry_.finish(options_));
    source_.end_entry();
    return true;
  }

  std::string_view name_;
  JsonSource& source_;
  const ManifestOptions& options_;
  const RowSink& sink_;
  std::vector<Level> levels_;
  Entry entry_;
  bool has_utterances_ = false;
};

}  // namespace

void read_espnet_manifest(TextStream& text, const ManifestOptions& options, const RowSink& sink) {
  JsonSource source(text);
  std::istream stream(&source);
  Handler handler(text.name(), source, options, sink);
  json::sax_parse(stream, &handler, json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  handler.require_utterances();
}

}  // namespace ds::data
