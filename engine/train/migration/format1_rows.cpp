#include "engine/train/migration/format1_rows.h"

#include "data/audio/resample.h"

namespace ds {

data::Corpus rows_of_format_1(const data::Corpus& corpus) {
  constexpr int kDecodedRate = 48000, kInputRate = 16000;
  const auto at_input_rate = [](int64_t sample) { return (sample + 1) / (kDecodedRate / kInputRate); };
  data::Corpus rows(corpus.sample_rate());
  for (data::Utterance row : corpus) {
    if (row.segment && row.file_rate == kDecodedRate && (row.audio.ends_with(".opus") || row.audio.ends_with(".ogg"))) {
      const int64_t first = at_input_rate(row.segment->first);
      row.segment = {first, at_input_rate(row.segment->first + row.segment->count) - first};
      row.samples = data::resampled_length(row.segment->count, kInputRate, corpus.sample_rate());
    }
    rows.add(row);
  }
  return rows;
}

}  // namespace ds
