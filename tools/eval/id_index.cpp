#include "tools/eval/id_index.h"

#include <algorithm>

#include "common/strings.h"
#include "data/audio/folder.h"
#include "data/text/text_rules.h"

namespace ds::cli {
namespace {

std::string folded_id(std::string_view id) {
  return data::is_utf8(id) ? data::TextRules{.letter_case = data::TextCase::fold}.apply(id) : std::string(trim(id));
}

// "a/b/c", "b/c" and "c" for "a/b/c.wav".
std::vector<std::string> endings_of_path(std::string path) {
  std::replace(path.begin(), path.end(), '\\', '/');
  std::replace(path.begin(), path.end(), ' ', '_');
  if (data::names_audio(path)) path.erase(path.rfind('.'));
  std::vector<std::string> endings{path};
  constexpr size_t kDeepest = 32;
  for (size_t slash = path.find('/'); slash != std::string::npos && endings.size() < kDeepest;
       slash = path.find('/', slash + 1))
    endings.push_back(path.substr(slash + 1));
  return endings;
}

}  // namespace

IdIndex::IdIndex(const std::vector<std::string>& ids) {
  for (size_t place = 0; place < ids.size(); ++place) exact_.try_emplace(ids[place], place);
}

void IdIndex::index_spellings() const {
  for (const auto& [id, place] : exact_) {
    const auto add = [first = place](Places& places, const std::string& key) {
      if (const auto [entry, is_new] = places.try_emplace(key, first); !is_new) entry->second.reset();
    };
    const std::string folded = folded_id(id);
    const std::vector<std::string> endings = endings_of_path(folded);
    add(folded_, folded);
    add(files_, endings.front());
    for (const std::string& ending : endings) add(file_endings_, ending);
  }
}

std::optional<size_t> IdIndex::find(std::string_view id) const {
  if (const auto found = exact_.find(std::string(id)); found != exact_.end()) return found->second;
  if (folded_.empty()) index_spellings();
  const std::string folded = folded_id(id);
  if (const auto found = folded_.find(folded); found != folded_.end()) return found->second;
  const std::vector<std::string> endings = endings_of_path(folded);
  if (const auto found = files_.find(endings.front()); found != files_.end()) return found->second;
  if (const auto found = file_endings_.find(endings.front()); found != file_endings_.end()) return found->second;
  for (const std::string& ending : endings) {
    if (const auto found = files_.find(ending); found != files_.end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace ds::cli
