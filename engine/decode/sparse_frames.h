// The CTC output of a long recording, in memory that does not depend on the number of classes.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

namespace ds {

// Keeps each frame's likeliest classes. Where the network hears a space, a blank is made as likely, since writers and
// networks disagree on where words part: "to-day", "every one", "U.S.A.".
class SparseFrames {
 public:
  // `space` is -1 if no label is one.
  SparseFrames(int32_t classes, int32_t blank, int32_t space) : classes_(classes), blank_(blank), space_(space) {}

  // [frames, classes]
  void feed(std::span<const float> log_probs);
  // Adds a frame with the space that no network gives at the edge of what it hears.
  void end_piece();

  int32_t classes() const { return classes_; }
  int32_t blank() const { return blank_; }
  int64_t size() const { return std::ssize(frames_); }
  int32_t best(int64_t frame) const { return frames_[frame].ids[0]; }
  // The classes that were not kept get the mean of their log-probabilities.
  void read(int64_t frame, std::span<float> log_probs) const;

  // What greedy decoding gives.
  const std::vector<int32_t>& heard() const { return heard_; }
  // How many of those labels start before the frame, which may be size().
  int64_t heard_before(int64_t frame) const {
    return frame < size() ? frames_[frame].heard_before : std::ssize(heard_);
  }

 private:
  static constexpr int32_t kKept = 6;
  struct Frame {
    std::array<int32_t, kKept> ids{};  // the likeliest first
    std::array<float, kKept> log_probs{};
    float others = 0;
    int32_t heard_before = 0;
  };

  int32_t classes_, blank_, space_;
  std::deque<Frame> frames_;
  std::vector<int32_t> heard_;
};

}  // namespace ds
