#include "engine/train/run/identity.h"

#include <fmt/format.h>

#include "common/strings.h"

namespace ds {
namespace {

constexpr std::string_view kScoringLabel = "scoring's ";

std::string shown(const std::string& setting) { return setting.empty() ? "not given" : setting; }

std::string shown(const std::vector<Fingerprint>& parts) {
  std::string text;
  for (const Fingerprint& part : parts) {
    if (!text.empty()) text += " and ";
    if (part.count > 0) text += counted(part.count, "item") + " with ";
    text += "hash " + part.hash;
  }
  return text.empty() ? "none" : text;
}

template <class Map>
void list_changes(const Map& before, const Map& now, std::string_view label, std::vector<std::string>& texts) {
  for (const auto& [name, value] : now) {
    if (const auto old = before.find(name); old != before.end() && old->second != value)
      texts.push_back(fmt::format("{}{} was {:.60} and is now {:.60}", label, name, shown(old->second), shown(value)));
  }
}

}  // namespace

Fingerprint Fingerprint::of(uint64_t hash, int64_t count) { return {fmt::format("{:016x}", hash), count}; }

Settings RunIdentity::as_text() const {
  Settings all = settings;
  for (const auto& [name, value] : scoring) all[fmt::format("{}{}", kScoringLabel, name)] = value;
  for (const Fingerprints* group : {&model, &data}) {
    for (const auto& [name, parts] : *group) all[name] = shown(parts);
  }
  return all;
}

IdentityChanges changes_between(const RunIdentity& before, const RunIdentity& now) {
  IdentityChanges changes;
  list_changes(before.settings, now.settings, "", changes.texts);
  list_changes(before.scoring, now.scoring, kScoringLabel, changes.texts);
  list_changes(before.model, now.model, "", changes.texts);
  changes.only_of_data = changes.texts.empty();
  list_changes(before.data, now.data, "", changes.texts);
  return changes;
}

}  // namespace ds
