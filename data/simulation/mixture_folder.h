#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "data/simulation/mixer.h"

namespace ds::data {

// Writes mixtures as a Kaldi directory: wav/, wav.scp, reco2dur, rttm, segments, utt2spk and spk2utt.
class MixtureFolder {
 public:
  // Creates the folder. Throws if it holds anything already.
  MixtureFolder(const std::filesystem::path& folder, int sample_rate);
  // Unless finish() has returned, takes away what it wrote, so that the same command can be given again.
  ~MixtureFolder();
  MixtureFolder(const MixtureFolder&) = delete;
  MixtureFolder& operator=(const MixtureFolder&) = delete;

  // Ids must come in sorted order.
  void add(const std::string& id, const Mixture& mixture);
  // Writes the lists, wav.scp last: a folder that has it is whole.
  void finish();

 private:
  struct Segment {
    std::string recording;
    Turn turn;
  };

  void write(const std::string& name, std::string_view bytes);

  std::filesystem::path folder_;
  int sample_rate_;
  bool is_new_ = false, finished_ = false;
  std::vector<std::string> written_{"wav"};
  std::string index_, durations_, rttm_;
  std::map<std::string, Segment> segments_;  // by utterance id
};

}  // namespace ds::data
