#include "tools/eval/espnet_result.h"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

namespace ds::cli {
namespace {

std::string espnet_token(const std::string& symbol) { return symbol == " " ? "<space>" : symbol; }

std::string with_spaces(const auto& items) { return fmt::format("{}", fmt::join(items, " ")); }

nlohmann::json espnet_reference(const data::Utterance& utterance, const data::Labels& labels) {
  nlohmann::json entry = {{"text", std::string(utterance.text)}};
  if (utterance.token_ids) {
    entry["token"] = std::string(utterance.tokens);
    entry["tokenid"] = std::string(*utterance.token_ids);
  } else if (const auto ids = labels.encode(labels.normalize(utterance.text))) {
    std::vector<std::string> tokens;
    for (const int id : *ids) tokens.push_back(espnet_token(labels.symbols()[id]));
    entry["token"] = with_spaces(tokens);
    entry["tokenid"] = with_spaces(*ids);
  }
  return entry;
}

}  // namespace

std::string as_espnet_result(const Evaluation& evaluation, const data::Corpus& corpus, const data::Labels& labels) {
  std::map<std::string_view, data::Utterance> by_id;
  for (const data::Utterance& utterance : corpus) by_id[utterance.id] = utterance;
  std::map<std::string, int> id_of;
  for (int id = 0; id < labels.size(); ++id) id_of[labels.symbols()[id]] = id;

  nlohmann::json all;
  for (const ScoredUtterance& scored : evaluation.utterances) {
    const data::Utterance& utterance = by_id.at(scored.id);
    nlohmann::json outputs = nlohmann::json::array();
    for (const Alternative& alternative : scored.nbest) {
      std::vector<std::string> tokens;
      std::vector<int> ids;
      std::string text;
      for (const std::string& symbol : alternative.tokens) {
        tokens.push_back(espnet_token(symbol));
        ids.push_back(id_of.at(symbol));
        text += tokens.back() == "<space>" ? " " : symbol;
      }
      nlohmann::json entry = espnet_reference(utterance, labels);
      entry.update({{"name", fmt::format("target1[{}]", outputs.size() + 1)},
                    {"score", alternative.score},
                    {"rec_text", text},
                    {"rec_token", with_spaces(tokens)},
                    {"rec_tokenid", with_spaces(ids)}});
      outputs.push_back(std::move(entry));
    }
    all["utts"][scored.id] = {{"utt2spk", std::string(utterance.speaker)}, {"output", outputs}};
  }
  return all.dump(4, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace ds::cli
