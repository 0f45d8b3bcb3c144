#include "tools/eval/only_ids.h"

#include <unordered_set>

#include "common/strings.h"
#include "common/text_file.h"
#include "tools/eval/id_index.h"

namespace ds::cli {

data::Corpus rows_with_ids(const data::Corpus& corpus, const std::string& id_file) {
  std::vector<std::string> ids;
  for (const data::Utterance& utterance : corpus) ids.emplace_back(utterance.id);
  for (const data::Skipped& row : corpus.skipped()) ids.emplace_back(row.utterance.id);
  const IdIndex known(ids);
  std::unordered_set<std::string_view> wanted;
  const std::string text = read_text_file(id_file);
  int64_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).empty()) continue;
    const std::optional<size_t> place = known.find(line);
    if (!place) fail("{} line {}: no row of the manifests has the id \"{:.80}\"", id_file, number, trim(line));
    wanted.insert(ids[*place]);
  }
  if (wanted.empty()) fail("{} holds no ids", id_file);

  data::Corpus chosen(corpus.sample_rate());
  for (const data::Utterance& utterance : corpus) {
    if (wanted.contains(utterance.id)) chosen.add(utterance);
  }
  for (const data::Skipped& row : corpus.skipped()) {
    if (wanted.contains(row.utterance.id)) chosen.add(row.utterance, row.reason);
  }
  return chosen;
}

}  // namespace ds::cli
