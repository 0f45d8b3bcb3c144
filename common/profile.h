// Where a process's time goes. While the profile is off, a span costs one atomic load.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>

namespace ds::profile {

using Clock = std::chrono::steady_clock;

// Throws if the profile is on already, or if `trace` cannot be written.
void start(const std::filesystem::path& trace);
bool is_on();
// For a run of several processes: all but the first put their number in the trace's name.
void set_process(int process);
// Writes the Chrome trace, turns the profile off, and returns a table of the time under each name.
std::string finish();

// Work on the calling thread, for as long as it lives. `name` must be a literal. Spans may nest, and the table gives
// each the time that those inside it leave.
class Span {
 public:
  explicit Span(const char* name) {
    if (is_on()) open(name);
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() {
    if (name_ != nullptr) close();
  }

 private:
  void open(const char* name);
  void close() noexcept;

  const char* name_ = nullptr;
  Span* outer_ = nullptr;
  Clock::time_point begin_;
  Clock::duration inside_{};
};

// Work that a device has timed by itself.
void add_device_work(std::string_view device, const char* name, Clock::time_point begin, Clock::time_point end);

}  // namespace ds::profile
