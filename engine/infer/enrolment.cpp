#include "engine/infer/enrolment.h"

#include <algorithm>
#include <map>

#include "data/audio/folder.h"
#include "data/text/unicode.h"
#include "engine/infer/clustering/merges.h"
#include "engine/infer/tracks.h"

namespace ds::clustering {
namespace {

// A sample may have a few words of someone else, so only the largest cluster counts.
Voice main_voice_in(Stream& stream, const Model& model, const std::filesystem::path& sample) {
  const data::AudioSource audio = lone_track_of(sample, {}).source;
  const Segmentation segmentation = segment(stream, model, audio, [](double) {});
  const std::vector<Piece> pieces = embed_pieces(stream, model, audio, segmentation, [](double) {});
  if (pieces.empty()) fail("found no speech in the voice sample {}", sample.string());
  const std::vector<Cluster> clusters =
      Merges(segmentation, pieces).clusters_at(overlay<ClusterOptions>(model.decoding(), {}).threshold);
  Voice sum;
  for (const int64_t piece : *std::ranges::max_element(clusters, {}, &Cluster::size))
    add_voice(pieces[piece].voice, sum);
  return sum;
}

}  // namespace

std::vector<KnownVoice> enrol_folder(Stream& stream, const Model& model, const std::filesystem::path& folder) {
  std::map<std::string, Voice> sums;
  for (const std::filesystem::path& file : data::files_under(folder, "folder of voices")) {
    const std::filesystem::path inside = file.lexically_relative(folder);
    const auto is_hidden = [](const std::filesystem::path& part) { return part.string().starts_with('.'); };
    if (!data::names_audio(file) || std::any_of(inside.begin(), inside.end(), is_hidden)) continue;
    const std::string name = (inside.has_parent_path() ? *inside.begin() : inside.stem()).string();
    if (!data::is_utf8(name) || data::normalize_text(name).empty())
      fail("the voice sample {} needs a name in UTF-8", file.string());
    add_voice(main_voice_in(stream, model, file), sums[data::normalize_text(name)]);
  }
  if (sums.empty()) fail("the folder of voices {} has no audio; it needs NAME.wav for each person", folder.string());
  std::vector<KnownVoice> voices;
  voices.reserve(sums.size());
  for (const auto& [name, sum] : sums) voices.push_back({name, at_unit_length(sum)});
  return voices;
}

}  // namespace ds::clustering
