#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "data/simulation/mixer.h"

namespace ds::data {

// The start of a mixture's id, by which an earlier simulation's audio is told from recordings.
constexpr std::string_view kMixturePrefix = "mix_";

// Writes mixtures as a Kaldi directory: wav/, wav.scp, reco2dur, rttm, segments, utt2spk and spk2utt.
class MixtureFolder {
 public:
  // Creates the folder. Throws if it holds anything but an earlier simulation, which stays until finish().
  MixtureFolder(const std::filesystem::path& folder, int sample_rate);
  // Unless finish() has returned, takes away what it wrote, so that the same command can be given again.
  ~MixtureFolder();
  MixtureFolder(const MixtureFolder&) = delete;
  MixtureFolder& operator=(const MixtureFolder&) = delete;

  // Ids must come in sorted order.
  void add(const std::string& id, const Mixture& mixture);
  // Puts the audio and the lists in place, wav.scp last: a folder that has it is whole.
  void finish();

 private:
  struct Segment {
    std::string recording;
    Turn turn;
  };

  std::filesystem::path folder_, unfinished_;
  int sample_rate_;
  bool is_new_ = false;
  std::string index_, durations_, rttm_;
  std::map<std::string, Segment> segments_;  // by utterance id
};

}  // namespace ds::data
