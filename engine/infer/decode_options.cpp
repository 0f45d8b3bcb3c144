#include "engine/infer/decode_options.h"

#include "common/strings.h"
#include "common/text_file.h"
#include "data/text/unicode.h"
#include "engine/decode/guide.h"
#include "engine/infer/arpa_file.h"
#include "engine/infer/guided_form.h"
#include "engine/model/recognition_network.h"

namespace ds {
namespace {

constexpr size_t kMostBoostedBytes = 16 << 20;

// A model file may come from anyone, so it chooses no file to open and no words to favour.
Settings stored_defaults(const Model& model, const Warn& warn) {
  Settings stored = model.decoding();
  for (const char* name : {"lm-path", "boost-file", "boost", "prompt"}) {
    if (const auto item = stored.extract(name); item && !item.mapped().empty())
      warn(fmt::format("the model file's --{} is ignored: only its user can give that", name));
  }
  return stored;
}

lm::Alphabet alphabet_of(const data::Labels& labels, GuidedForm form) {
  std::vector<std::string> texts(labels.size());
  for (int id = 0; id < labels.size(); ++id) texts[id] = in_guided_form(labels.decode({&id, 1}), form);
  // It is a word that nothing spells, and its letters are no labels.
  if (labels.unknown() >= 0) texts[labels.unknown()] = "\uFFFD";
  return lm::Alphabet(std::move(texts));
}

std::string as_guided(std::string_view text, const data::Labels& labels, GuidedForm form) {
  const std::string normal = labels.normalize(text);
  return form == GuidedForm() ? normal : data::normalize_text(in_guided_form(normal, form));
}

class PhraseList {
 public:
  PhraseList(const data::Labels& labels, const Guidance& guidance)
      : labels_(labels), alphabet_(guidance.alphabet), form_(guidance.form) {}

  void add(std::string_view phrase, const std::string& where) {
    if ((bytes_ += phrase.size()) > kMostBoostedBytes)
      fail("{}: the boosted phrases pass the limit of {} MiB", where, kMostBoostedBytes >> 20);
    if (!data::is_utf8(phrase)) fail("{} is not UTF-8", where);
    if (trim(phrase).empty()) return;
    // Names are typed with capitals, whatever the labels' case.
    for (const std::string& form : {std::string(phrase), ascii_lower(phrase), ascii_upper(phrase)}) {
      std::string text = as_guided(form, labels_, form_);
      if (!text.empty() && alphabet_.first_missing(text).empty()) return phrases_.push_back(std::move(text));
    }
    problems_.push_back(fmt::format("{}: the labels cannot spell \"{:.60}\"", where, trim(phrase)));
  }

  lm::Phrases finish(const Warn& warn) const {
    if (phrases_.empty() && !problems_.empty()) fail<UsageError>("no phrase can be boosted. {}", problems_.front());
    if (phrases_.empty()) warn("there is no phrase to boost");
    for (const std::string& problem : problems_) warn(problem + ", so it is not boosted");
    return {phrases_, alphabet_};
  }

 private:
  const data::Labels& labels_;
  const lm::Alphabet& alphabet_;
  GuidedForm form_;
  std::vector<std::string> phrases_, problems_;
  size_t bytes_ = 0;
};

lm::Phrases read_phrases(const DecodeOptions& options, const data::Labels& labels, const Guidance& guidance,
                         const Warn& warn) {
  PhraseList list(labels, guidance);
  for (const std::string& phrase : options.boost) list.add(phrase, "--boost");
  if (!options.boost_file.empty()) {
    const std::string text = read_text_file(options.boost_file);
    int64_t number = 0;
    for (const std::string_view line : split(text, '\n'))
      list.add(line, fmt::format("{} line {}", options.boost_file, ++number));
  }
  return list.finish(warn);
}

Guidance without_phrases(const std::string& lm_path, const Model& model, const Warn& warn) {
  std::optional<lm::NgramModel> ngrams;
  if (!lm_path.empty()) ngrams = read_arpa(lm_path, warn);
  const GuidedForm form = guided_form(model, ngrams ? ngrams->words() : std::span<const std::string>());
  Guidance guidance{.alphabet = alphabet_of(model.labels(), form), .form = form};
  if (!ngrams) return guidance;
  const auto normalize = [&](std::string_view word) {
    return data::is_utf8(word) ? as_guided(word, model.labels(), form) : "";
  };
  guidance.language_model =
      std::make_shared<lm::LanguageModel>(lm_path, std::move(*ngrams), guidance.alphabet, normalize, warn);
  return guidance;
}

std::shared_ptr<const Guidance> load_guidance(const DecodeOptions& options, const Model& model, const Warn& warn,
                                              const DecodeOptions* earlier) {
  const bool same_lm = earlier != nullptr && earlier->guidance && earlier->lm_path == options.lm_path;
  if (same_lm && earlier->boost == options.boost && earlier->boost_file == options.boost_file) return earlier->guidance;

  Guidance guidance =
      same_lm ? Guidance{earlier->guidance->alphabet, earlier->guidance->language_model, {}, earlier->guidance->form}
              : without_phrases(options.lm_path, model, warn);
  if (options.boosts()) guidance.phrases = read_phrases(options, model.labels(), guidance, warn);
  return std::make_shared<Guidance>(std::move(guidance));
}

// Empty if it cannot be used, which must not keep the model from working.
DecodeOptions with_bundled_lm(const Model& model, const Warn& warn, const DecodeOptions* earlier) try {
  DecodeOptions options{.lm_path = model.bundled_lm_path()};
  options.guidance = load_guidance(options, model, warn, earlier);
  if (earlier == nullptr || earlier->lm_path != options.lm_path)
    warn(fmt::format("decoding with the bundled {}; --decoder greedy goes without it", options.lm_path));
  return options;
} catch (const Error& error) {
  warn(fmt::format("the bundled language model is not used: {}", error.what()));
  return {};
}

void warn_about_others_options(const Model& model, const Settings& given, const Warn& warn) {
  const RecognitionNetwork& network = as_recognizer(model.network());
  Settings unused = network.takes_prompts() ? Settings() : settings_of(Prompting());
  if (network.skips_speech()) unused.erase("fallback");
  if (!network.keeps_to_a_script()) unused["script"];
  for (const auto& [name, value] : unused) {
    if (!given.contains(name)) continue;
    const bool offers_script = name == "language" && network.keeps_to_a_script();
    warn(fmt::format("--{} has no effect on a {} model{}", name, model.architecture_name(),
                     offers_script ? ", which takes none; --script, such as Latin, keeps it to one alphabet" : ""));
  }
}

}  // namespace

DecodeOptions decode_options(const Model& model, const Settings& given, const Warn& warn,
                             const DecodeOptions* earlier) {
  const Warn tell = warn ? warn : [](const std::string& /*text*/) {};
  auto options = overlay<DecodeOptions>(stored_defaults(model, tell), given);
  DecodeOptions bundled;
  const bool declines_lm =
      given.contains("lm-path") || (given.contains("decoder") && options.decoder == Decoder::greedy);
  if (!model.bundled_lm_path().empty() && !declines_lm) {
    bundled = with_bundled_lm(model, tell, earlier);
    options.lm_path = bundled.lm_path;
    if (bundled.guidance) earlier = &bundled;
  }
  const RecognitionNetwork& network = as_recognizer(model.network());
  if (options.asks_for_guidance() && options.decoder == Decoder::greedy) {
    if (!given.contains("decoder")) {
      options.decoder = Decoder::beam;
    } else if (!network.guides_greedy_search()) {
      fail<UsageError>("--decoder greedy can use no language model or boost; leave it out, or give --decoder beam");
    }
  }
  network.search(options)->warn_about_unused(given, tell);
  warn_about_others_options(model, given, tell);
  if (options.asks_for_guidance()) options.guidance = load_guidance(options, model, tell, earlier);
  return options;
}

}  // namespace ds
