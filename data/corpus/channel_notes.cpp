#include "data/corpus/channel_notes.h"

#include "common/parallel_for.h"
#include "common/strings.h"
#include "data/audio/audio_file.h"

namespace ds::data {

ChannelNotes::ChannelNotes(const Corpus& corpus, int64_t most_rows, int threads) {
  std::vector<int64_t> rows;
  corpus.for_each("listening to channels", [&](int64_t index, const Utterance& row) {
    if (row.file_channels > 1 && row.channel < 0) rows.push_back(index);
  });
  heard = std::min(std::ssize(rows), most_rows);
  const auto row_of = [&](int64_t i) { return rows[i * std::ssize(rows) / heard]; };
  std::vector<std::vector<int64_t>*> lists(heard);
  parallel_for(heard, threads, [&](int64_t i) {
    const Utterance& row = corpus[row_of(i)];
    const Segment span = row.segment.value_or(Segment{0, kToTheEnd});
    try {
      const ChannelMeter meter = measure_channels(row.source(), span.first, span.count);
      lists[i] = meter.audible_channel() >= 0 ? &cancelling : meter.are_separate() ? &separate : nullptr;
    } catch (const Error&) {
      lists[i] = nullptr;  // whoever reads the row will name its damage
    }
  });
  for (int64_t i = 0; i < heard; ++i) {
    if (lists[i] != nullptr) lists[i]->push_back(row_of(i));
  }
}

void ChannelNotes::report(const Corpus& corpus, const Warn& warn) const {
  const auto tell = [&](const std::vector<int64_t>& rows, std::string_view what) {
    if (rows.empty()) return;
    warn(fmt::format("{}: {} of {} examined, such as {}", what, rows.size(), counted(heard, "row"),
                     corpus[rows.front()].where()));
  };
  tell(cancelling, "the channels cancel each other, so the loudest is used in place of their mean");
  tell(separate, "each channel has its own voice, and they are mixed unless the row gives its channel");
}

}  // namespace ds::data
