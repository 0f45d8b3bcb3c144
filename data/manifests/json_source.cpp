#include "data/manifests/json_source.h"

#include <algorithm>

#include "common/error.h"

namespace ds::data {

void JsonSource::check_depth(int64_t depth) const {
  if (depth >= kMostJsonDepth) fail("{} line {}: the JSON is over {} levels deep", text_.name(), line_, kMostJsonDepth);
}

void JsonSource::refuse(std::string_view what) const {
  fail("{} is not valid JSON: {:.200}", text_.name(), what.substr(what.find("] ") + 2));  // after the error's code
}

JsonSource::int_type JsonSource::underflow() {
  if (at_line_end_) ++line_;
  at_line_end_ = false;
  if (block_.empty()) block_ = text_.next_block();
  if (block_.empty()) return traits_type::eof();
  const size_t count = std::min(block_.find('\n'), block_.size() - 1) + 1;
  if ((entry_bytes_ += count) > kMostLineBytes)
    fail("{} line {}: an entry is longer than the limit of {} MiB", text_.name(), line_, kMostLineBytes >> 20);
  char* start = const_cast<char*>(block_.data());  // only ever read
  setg(start, start, start + count);
  at_line_end_ = block_[count - 1] == '\n';
  block_.remove_prefix(count);
  return traits_type::to_int_type(*start);
}

}  // namespace ds::data
