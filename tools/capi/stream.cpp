#include "data/audio/limits.h"
#include "engine/infer/live.h"
#include "tools/capi/handles.h"

struct ds_stream {
  std::shared_ptr<ds::capi::SessionState> session;
  int32_t sample_rate;
  std::unique_ptr<ds::LiveRecognizer> recognizer;

  void start() {
    recognizer = std::make_unique<ds::LiveRecognizer>(*session->stream, *session->loaded->model,
                                                      session->rules.decoding, sample_rate, session->rules.streaming);
  }
};

namespace ds::capi {
namespace {

std::unique_ptr<ds_stream> open_live_stream(const ds_session& session, int32_t sample_rate) {
  const LoadedModel& loaded = *session.state->loaded;
  loaded.require(DS_CAN_STREAM);
  if (sample_rate < data::kMinSampleRate || sample_rate > data::kMaxSampleRate)
    fail<UsageError>("sample_rate must be from {} to {}, not {}", data::kMinSampleRate, data::kMaxSampleRate,
                     sample_rate);
  if (session.state->diarizer)
    loaded.warn("a stream's words get no speakers, since a diarizer needs the whole recording");
  auto stream = std::make_unique<ds_stream>(ds_stream{session.state, sample_rate});
  stream->start();
  return stream;
}

LiveRecognizer& recognizer_of(ds_stream* stream) { return *required(stream, "stream")->recognizer; }

std::unique_ptr<ds_result> lone_result(Transcript transcript) {
  std::vector<Transcript> one;
  one.push_back(std::move(transcript));
  return std::make_unique<ds_result>(std::move(one));
}

}  // namespace
}  // namespace ds::capi

ds_status ds_stream_create(ds_session* session, int32_t sample_rate, ds_stream** stream) {
  using namespace ds::capi;
  return create(stream, [&] { return open_live_stream(*required(session, "session"), sample_rate); });
}

ds_status ds_stream_feed(ds_stream* stream, const float* samples, size_t count) {
  using namespace ds::capi;
  return guarded([&] { recognizer_of(stream).feed({count > 0 ? required(samples, "samples") : samples, count}); });
}

ds_status ds_stream_partial(ds_stream* stream, ds_result** result) {
  using namespace ds::capi;
  return create(result, [&] { return lone_result(recognizer_of(stream).partial()); });
}

ds_status ds_stream_partial_from(ds_stream* stream, size_t first_word, size_t* settled_words, ds_result** result) {
  using namespace ds::capi;
  return create(result, [&] {
    *required(settled_words, "settled_words") = recognizer_of(stream).settled_words();
    return lone_result(recognizer_of(stream).partial_from(first_word));
  });
}

ds_status ds_stream_finish(ds_stream* stream, ds_result** result) {
  using namespace ds::capi;
  return create(result, [&] { return lone_result(recognizer_of(stream).finish()); });
}

ds_status ds_stream_reset(ds_stream* stream) {
  using namespace ds::capi;
  return guarded([&] { required(stream, "stream")->start(); });
}

void ds_stream_free(ds_stream* stream) { delete stream; }
