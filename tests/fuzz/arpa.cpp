#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>

#include "engine/lm/arpa.h"
#include "engine/lm/language_model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using ds::lm::NgramModel;
  std::string_view text(reinterpret_cast<const char*>(data), size);
  const auto next_line = [&text](std::string_view& line) {
    if (text.empty()) return false;
    line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return true;
  };
  const ds::Warn quiet = [](const std::string& /*text*/) {};
  try {
    const ds::lm::LanguageModel model(
        "input", ds::lm::parse_arpa("input", next_line, quiet), ds::lm::Alphabet({"", "a", "b", " "}),
        [](std::string_view word) { return std::string(word); }, quiet);
    const NgramModel& ngrams = model.ngrams();
    NgramModel::Context context = ngrams.start();
    for (const uint8_t byte : std::span(data, size)) {
      const NgramModel::Step step = ngrams.step(context, static_cast<NgramModel::Word>(byte % ngrams.words().size()));
      context = step.next;
      if (!std::isfinite(step.log_prob + ngrams.end(context))) std::abort();
    }
  } catch (const ds::Error&) {
    return 0;
  }
  return 0;
}
