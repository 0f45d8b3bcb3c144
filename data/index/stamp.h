// Tells whether files have changed, without opening them.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <tuple>

namespace ds::data {

class Stamp {
 public:
  using Time = std::chrono::system_clock::time_point;

  // Of the file's size, and the times of its last write and its last change of any kind; or of its absence. No program
  // can set the second time back. `read_from` is when the file began to be read, or will.
  void add(const std::string& path, Time read_from = std::chrono::system_clock::now());
  // For anything else that what was read depends on.
  void add_text(std::string_view text);
  void distrust() { is_sure_ = false; }

  // Whether the files are surely as they were when this was taken.
  bool holds_for(const Stamp& now) const { return is_sure_ && hash_ == now.hash_; }

  static auto fields(auto& self) { return std::tie(self.hash_, self.is_sure_); }

 private:
  uint64_t hash_ = 0;
  bool is_sure_ = true;
};

}  // namespace ds::data
