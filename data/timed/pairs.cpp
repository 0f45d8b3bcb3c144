#include "data/timed/pairs.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "common/error.h"
#include "common/strings.h"
#include "data/audio/folder.h"
#include "data/text/pattern.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

// The earlier say more about speakers.
constexpr std::array<std::string_view, 4> kTimedExtensions = {".eaf", ".textgrid", ".vtt", ".srt"};

size_t format_rank(const fs::path& path) {
  return std::ranges::find(kTimedExtensions, ascii_lower(without_gz(path).extension().string())) -
         kTimedExtensions.begin();
}

bool ends_in_tag(const fs::path& stem) {
  static const Pattern kLanguage(R"(^\.[a-z]{2,3}(?:[-_][A-Za-z0-9]++)*+$)");
  return names_audio(stem) || kLanguage.is_in(stem.extension().string());
}

// The stems that its recording may have, from the longest: talk.en.sdh, talk.en, talk.
std::vector<std::string> stems_for(const fs::path& transcript) {
  std::vector<std::string> stems = {without_gz(transcript).stem().string()};
  while (ends_in_tag(stems.back())) stems.push_back(fs::path(stems.back()).stem().string());
  return stems;
}

// "en" for talk.en-US.vtt, and "" for talk.vtt or talk.wav.vtt.
std::string language_in(const std::string& name, const std::string& stem) {
  const std::vector<std::string> stems = stems_for(name);
  for (auto longer = std::find(stems.rbegin(), stems.rend(), stem); longer != stems.rend(); ++longer) {
    if (*longer == stem || names_audio(*longer)) continue;
    const std::string tag = fs::path(*longer).extension().string().substr(1);
    return tag.substr(0, tag.find_first_of("-_"));
  }
  return "";
}

// A damaged file links to nothing, so its recording is reported to have no transcript.
std::vector<LinkedMedia> media_linked_by(const fs::path& elan) try {
  return read_timed_text(elan).media;
} catch (const Error&) {
  return {};
}

}  // namespace

bool names_timed_text(const fs::path& path) { return format_rank(path) < kTimedExtensions.size(); }

std::string recording_stem_of(const fs::path& transcript) { return stems_for(transcript).back(); }

std::map<std::string, std::string> recordings_among(const std::set<std::string>& names) {
  std::map<std::string, std::string> recordings;
  const auto is_plain = [](std::string_view name) { return name.ends_with(".wav") || name.ends_with(".flac"); };
  for (const std::string& name : names) {
    if (!names_audio(name)) continue;
    std::string& chosen = recordings[fs::path(name).stem().string()];
    if (chosen.empty() || (is_plain(name) && !is_plain(chosen))) chosen = name;
  }
  return recordings;
}

TimedFiles::TimedFiles(const fs::path& folder, const std::set<std::string>& names) {
  if (std::ranges::none_of(names, names_timed_text)) return;
  for (const auto& [stem, audio] : recordings_among(names)) by_stem_.try_emplace(stem);
  for (const std::string& name : names) {
    if (!names_timed_text(name)) continue;
    std::vector<std::string> stems = stems_for(name);
    const auto is_recorded = [&](const std::string& stem) { return by_stem_.contains(stem); };
    if (format_rank(name) == 0 && std::ranges::none_of(stems, is_recorded)) {
      for (const LinkedMedia& media : media_linked_by(folder / name)) {
        for (const std::string& path : media.paths) stems.push_back(fs::path(path).stem().string());
      }
    }
    if (const auto stem = std::ranges::find_if(stems, is_recorded); stem != stems.end())
      by_stem_[*stem].push_back(name);
  }
}

std::string TimedFiles::of(const std::string& stem) const {
  const auto found = by_stem_.find(stem);
  if (found == by_stem_.end() || found->second.empty()) return "";
  const std::string best = std::ranges::min(found->second, {}, [&](const std::string& name) {
    return std::tuple(language_in(name, stem), format_rank(name), name.size());
  });
  const std::string language = language_in(best, stem);
  for (const std::string& other : found->second) {
    if (!language.empty() && language_in(other, stem) != language)
      fail("both {} and {} may be what is spoken; keep one, or name it as the manifest", best, other);
  }
  return best;
}

fs::path recording_of(const fs::path& transcript, const TimedText& text) {
  const fs::path folder = transcript.parent_path();
  std::error_code unreachable;
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.empty() ? "." : folder, unreachable))
    names.insert(entry.path().filename().string());
  const std::map<std::string, std::string> recordings = recordings_among(names);
  for (const std::string& stem : stems_for(transcript)) {
    if (names_audio(stem) && names.contains(stem)) return folder / stem;
    if (recordings.contains(stem)) return folder / recordings.at(stem);
  }
  for (const LinkedMedia& media : text.media) {
    for (const std::string& path : media.paths) {
      if (names_audio(path) && fs::is_regular_file(folder / path, unreachable)) return folder / path;
    }
  }
  fail("{} has no recording beside it, such as {}.wav", transcript.string(), recording_stem_of(transcript));
}

}  // namespace ds::data
