#include "data/transcripts/seglst.h"

#include "common/strings.h"
#include "data/manifests/json_records.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

std::string required_text(const JsonFields& segment, const char* key) {
  const std::optional<std::string> text = segment.text({key});
  if (!text) fail("the segment has no \"{}\", which SegLST needs", key);
  return normalize_text(*text);
}

TranscriptLine seglst_segment(const JsonRecord& record) {
  if (!record.problem.empty()) throw Error(record.problem);
  const JsonFields& fields = record.fields;
  const std::optional<double> start = fields.seconds("start_time"), end = fields.seconds("end_time");
  if (start.has_value() != end.has_value())
    fail(R"(the segment must have both "start_time" and "end_time", or neither)");
  if (end < start) fail("the segment ends at {} s, before its start at {} s", end.value_or(0), start.value_or(0));
  return {.id = required_text(fields, "session_id"),
          .text = required_text(fields, "words"),
          .speaker = normalize_text(fields.text({"speaker"}).value_or("")),
          .line = record.line,
          .start = start.value_or(0),
          .end = end.value_or(0)};
}

}  // namespace

bool looks_like_seglst(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('[') && !text.starts_with('{')) return false;
  const std::string_view inside = trim(text.substr(1));
  const bool has_objects = text.starts_with('[') ? inside.starts_with('{') : inside.starts_with('"');
  return inside == "]" || (has_objects && inside.find("\"session_id\"") != std::string_view::npos);
}

TranscriptFile parse_seglst(const TranscriptSource& source) {
  TranscriptFile file{.path = source.path, .format = TranscriptFormat::seglst};
  TextStream text(source.path, source.text);
  for_each_json_record(text, [&](const JsonRecord& record) {
    try {
      file.transcripts.push_back(seglst_segment(record));
      const bool is_timed = record.fields.has("start_time");
      if (file.transcripts.size() == 1) file.has_times = is_timed;
      if (is_timed != file.has_times) {
        fail("of this segment and that of line {}, only one has times. Give all segments times, or none.",
             file.transcripts.front().line);
      }
    } catch (const Error& error) {
      fail("{} line {}: {}", source.path, record.line, error.what());
    }
  });
  return file;
}

}  // namespace ds::data
