#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "tools/serve/batcher.h"

namespace ds::serve {

// The audio of one turn of a live client, and its text. A model that can stream hears it as it comes, and any other at
// its end.
class LiveTurn {
 public:
  // `tell` gets the text a part at a time.
  LiveTurn(Batcher& device, bool streams, std::function<void(const std::string& more)> tell)
      : device_(device), streams_(streams), tell_(std::move(tell)) {}
  LiveTurn(const LiveTurn&) = delete;
  LiveTurn& operator=(const LiveTurn&) = delete;
  ~LiveTurn() { clear(); }

  size_t samples() const { return fed_ + unheard_.size(); }
  void add(std::span<const float> samples) { unheard_.insert(unheard_.end(), samples.begin(), samples.end()); }
  // Before catch_up() has had any.
  void keep_last(size_t count);
  void clear();

  void catch_up(const Work& work, int sample_rate);
  // The whole text, or nothing if it was abandoned. The next turn may then begin.
  std::optional<std::string> finish(const Work& work, int sample_rate, const std::function<bool()>& is_abandoned);

 private:
  void tell_words(std::span<const dsengine::Word> words);
  std::optional<dsengine::Transcript> hear_whole(Job job);

  Batcher& device_;
  bool streams_;
  std::function<void(const std::string&)> tell_;
  std::vector<float> unheard_;
  std::optional<dsengine::Stream> stream_;
  size_t fed_ = 0, told_words_ = 0;
  std::map<std::string, double> seconds_by_language_;  // of all turns
};

}  // namespace ds::serve
