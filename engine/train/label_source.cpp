#include "engine/train/label_source.h"

#include <fmt/format.h>
#include <xxhash.h>

namespace ds {

void LabelSource::describe(OptionList& list) {
  list.group("Labels; by default they are the characters of the training text");
  list.add("labels-path", labels_path_, "The alphabet, as a JSON array with \"_\" for the blank");
  list.add("dict", dictionary_, "ESPnet's units.txt; the token ids in a data.json are then the targets");
  list.add("tokenizer", tokenizer_, "A SentencePiece model, such as dsengine-data tokenizer writes");
  list.add("extend-labels", extends_, "Add the training text's other characters to those labels, or to the model's");
  list.add("allow-unk", allows_unknown_,
           "Learn <unk> for characters that are not labels, if there is one; on with --dict");
}

std::optional<data::Labels> LabelSource::read(LabelScheme scheme, const Model* origin) const {
  int given = 0;
  for (const std::string* path : {&labels_path_, &dictionary_, &tokenizer_}) given += path->empty() ? 0 : 1;
  if (given > 1) fail<UsageError>("give only one of --labels-path, --dict and --tokenizer");
  if (!labels_path_.empty()) return data::Labels::read(labels_path_, scheme);
  if (!dictionary_.empty()) return data::Labels::read_dictionary(dictionary_, scheme);
  if (!tokenizer_.empty()) return data::Labels::read_tokenizer(tokenizer_, scheme);
  if (origin != nullptr && origin->has_labels()) return origin->labels();
  return std::nullopt;
}

Settings identity_of(const data::Labels& labels) {
  const data::LabelSpec& spec = labels.spec();
  const bool are_characters = spec.units == data::Units::characters;
  Settings identity = {{"labels", fmt::format("{}", fmt::join(spec.symbols, are_characters ? "" : " "))}};
  if (spec.units == data::Units::subwords)
    identity["tokenizer"] = fmt::format("{:016x}", XXH3_64bits(spec.tokenizer.data(), spec.tokenizer.size()));
  return identity;
}

}  // namespace ds
