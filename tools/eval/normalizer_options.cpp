#include "tools/eval/normalizer_options.h"

#include "common/outputs.h"
#include "hub/hub.h"
#include "models/import/hugging_face_json.h"

namespace ds::cli {

void NormalizerOptions::describe(OptionList& list) {
  list.add_choice("normalizer", kind, {"none", "english", "basic"},
                  "Score under one of Whisper's normalisers, as published WERs are, in place of the text options");
  list.add("spellings", spellings,
           "Its normalizer.json of British and American spellings; by default Whisper's is downloaded")
      .only_with("--normalizer english", [this] { return kind == Kind::english; });
}

std::shared_ptr<const data::Normalizer> NormalizerOptions::make() const {
  if (kind != Kind::english) return kind == Kind::basic ? data::Normalizer::basic() : nullptr;
  std::string path = spellings;
  try {
    if (path.empty()) path = hub::fetch_file("hf:openai/whisper-tiny", "normalizer.json");
  } catch (const Error& error) {
    fail("{}. --normalizer english needs Whisper's normalizer.json; give a copy as --spellings.", error.what());
  }
  outputs::note_input(path);
  const JsonSettings pairs = JsonSettings::read(path);
  data::Normalizer::Spellings american;
  for (const std::string& british : pairs.keys()) american[british] = pairs.text(british).value_or("");
  return data::Normalizer::english(std::move(american));
}

}  // namespace ds::cli
