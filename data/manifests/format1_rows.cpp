#include "data/manifests/format1_rows.h"

#include "data/audio/resample.h"

namespace ds::data {

Corpus rows_of_format_1(const Corpus& corpus) {
  constexpr int kDecodedRate = 48000, kInputRate = 16000;
  const auto at_input_rate = [](int64_t sample) { return (sample + 1) / (kDecodedRate / kInputRate); };
  Corpus rows(corpus.sample_rate());
  for (Utterance row : corpus) {
    if (row.segment && row.file_rate == kDecodedRate && (row.audio.ends_with(".opus") || row.audio.ends_with(".ogg"))) {
      const int64_t first = at_input_rate(row.segment->first);
      row.segment = {first, at_input_rate(row.segment->first + row.segment->count) - first};
      row.samples = resampled_length(row.segment->count, kInputRate, corpus.sample_rate());
    }
    rows.add(row);
  }
  return rows;
}

}  // namespace ds::data
