// TensorBoard's file format: `Event` messages of Protocol Buffers, each in a TFRecord.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "common/file.h"

namespace ds::report {

// In the first kilobyte of each file of ours.
constexpr std::string_view kEventWriter = "dsengine-train";

// The values of one event. Tags and texts are UTF-8.
class EventValues {
 public:
  void add_scalar(std::string_view tag, double value);
  void add_markdown(std::string_view tag, std::string_view markdown);

  // `time` is in seconds since 1970.
  std::string as_record(int64_t step, double time) const;

 private:
  std::string summary_;
};

// What a file starts with. It tells a TensorBoard that has seen an earlier file of the run to forget that.
std::string opening_records(double time);

// For each record that EventValues made, as far as the file is sound.
void visit_event_times(const File& file, const std::function<void(int64_t step, double time)>& visit);

// Markdown that shows just this text, anywhere but at the start of a line.
std::string as_markdown(std::string_view text);

}  // namespace ds::report
