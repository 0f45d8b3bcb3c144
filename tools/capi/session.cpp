#include "engine/infer/diarize.h"
#include "engine/infer/tracks.h"
#include "tools/capi/handles.h"

namespace ds::capi {
namespace {

constexpr int32_t kMostThreads = 1024;
constexpr int64_t kMostMib = int64_t{1} << 30;

std::unique_ptr<ds_session> open_session(const ds_model& model, ds_session_options options) {
  if (options.threads < 0 || options.threads > kMostThreads)
    fail<UsageError>("threads must be from 0 to {}, not {}", kMostThreads, options.threads);
  if (options.memory_limit_mib < 0 || options.memory_limit_mib > kMostMib)
    fail<UsageError>("memory_limit_mib must be from 0 to {}, not {}", kMostMib, options.memory_limit_mib);
  if (options.shares != nullptr) {
    if (options.shares->state->loaded != model.loaded) fail<UsageError>("a session shares only with one of its model");
    if (options.threads > 1 || options.memory_limit_mib > 0)
      fail<UsageError>("a session that shares has the other's threads and memory_limit_mib");
    options.threads = options.shares->state->options.threads;
  }
  options.threads = std::max(options.threads, 1);
  const Device device = model.loaded->stream->device();
  const Precision precision = model.loaded->model->precision();
  const auto session = std::make_shared<SessionState>();
  session->loaded = model.loaded;
  session->options = options;
  if (options.diarizer != nullptr) {
    session->diarizer = options.diarizer->loaded;
    session->diarizer->require(DS_CAN_DIARIZE);
    if (const Device other = session->diarizer->stream->device(); other != device)
      fail<UsageError>("the model is on {}, but the diarizer is on {}", device.name(), other.name());
    if (const Precision other = session->diarizer->model->precision(); other != precision)
      fail<UsageError>("the model is in {}, but the diarizer is in {}", name_of(precision), name_of(other));
  }
  session->rules = model.loaded->rules_with(settings_from(options.settings, options.setting_count));
  session->stream = options.shares != nullptr ? options.shares->state->stream
                                              : kernels::open_stream(device, {.threads = options.threads});
  session->stream->use_kernels_of(*model.loaded->stream);
  if (options.memory_limit_mib > 0) session->stream->limit_memory(static_cast<size_t>(options.memory_limit_mib) << 20);
  enrol_voices(*session->stream, *model.loaded->model, session->rules.diarizing);
  return std::make_unique<ds_session>(ds_session{session});
}

// While it lasts, a session's stream has the kernels of this model.
class BorrowedKernels {
 public:
  BorrowedKernels(const SessionState& session, const LoadedModel& model, const LoadedModel& afterwards)
      : stream_(*session.stream), afterwards_(afterwards) {
    stream_.use_kernels_of(*model.stream);
  }
  BorrowedKernels(const BorrowedKernels&) = delete;
  BorrowedKernels& operator=(const BorrowedKernels&) = delete;
  ~BorrowedKernels() { stream_.use_kernels_of(*afterwards_.stream); }

 private:
  Stream& stream_;
  const LoadedModel& afterwards_;
};

// One call's work on some recordings.
class Call {
 public:
  Call(ds_session* session, const ds_audio* const* audio, size_t count)
      : session_(*required(session, "session")->state),
        loaded_(*session_.loaded),
        channels_(session_.rules.cutting.channel_choice()) {
    for (size_t i = 0; i < count; ++i) {
      const ds_audio& recording = *required(required(audio, "audio")[i], "an audio handle");
      recordings_.push_back(recording.source);
      starts_.push_back(starts_.back() + recording.seconds);
    }
  }

  std::unique_ptr<ds_result> transcribe() {
    loaded_.require(DS_CAN_TRANSCRIBE);
    return with_speakers(transcribe_tracks(transcriber(), recordings_, channels_));
  }

  std::unique_ptr<ds_result> align(std::string_view text) {
    loaded_.require(DS_HAS_LOG_PROBS);
    std::vector<Transcript> one;
    const Track track = lone_track_of(recordings_[0], channels_);
    one.push_back(transcriber().align(track.source, text, loaded_.warn));
    for (TimedWord& word : one[0].words) word.channel = track.channel;
    return with_speakers(std::move(one));
  }

  std::unique_ptr<ds_result> diarize() {
    std::vector<Transcript> transcripts(recordings_.size());
    if (session_.diarizer && !loaded_.can(DS_CAN_DIARIZE)) {
      find_speakers(*session_.diarizer, session_.diarizer->rules.diarizing, transcripts);
    } else {
      loaded_.require(DS_CAN_DIARIZE);
      find_speakers(loaded_, session_.rules.diarizing, transcripts);
    }
    return std::make_unique<ds_result>(std::move(transcripts));
  }

  std::unique_ptr<ds_result> log_probs() {
    loaded_.require(DS_HAS_LOG_PROBS);
    if (starts_.back() > data::kMaxClipSeconds) {
      throw Refusal(DS_TOO_LONG,
                    fmt::format("log-probabilities are computed for at most {} s of audio at once, not {:.0f} s",
                                data::kMaxClipSeconds, starts_.back()));
    }
    const Model& model = *loaded_.model;
    std::vector<Transcript> items(recordings_.size());
    std::vector<data::Piece> clips(recordings_.size());
    for (size_t i = 0; i < clips.size(); ++i) {
      report(i, 0);
      try {
        clips[i].samples = data::read_audio(lone_track_of(recordings_[i], channels_).source, loaded_.info.sample_rate);
      } catch (const UsageError&) {
        throw;
      } catch (const Error& error) {
        items[i].failure = std::make_exception_ptr(data::BadAudio(error.what()));
      }
    }
    SoloCommunicator alone(*session_.stream);
    const SharedBatch batch = share_batch(alone, batch_of_clips(model, clips, session_.options.threads));
    Context ctx = model.context(*session_.stream, Mode::inference);
    return std::make_unique<ds_result>(
        std::move(items),
        gather_output(alone, model.network(), batch, model.forward(ctx, batch.mine, nullptr).ctc_log_probs));
  }

 private:
  Transcriber transcriber() {
    passes_ = session_.diarizer ? 2 : 1;
    return {.stream = *session_.stream,
            .model = *loaded_.model,
            .decoding = session_.rules.decoding,
            .cutting = cut_rules(*loaded_.model, session_.rules.cutting),
            .threads = session_.options.threads,
            .on_progress = [this](size_t recording, double seconds) { report(recording, seconds); },
            .on_text =
                [&options = session_.options](size_t recording, const std::string& more) {
                  if (options.text != nullptr) options.text(options.progress_data, recording, more.c_str());
                }};
  }

  std::unique_ptr<ds_result> with_speakers(std::vector<Transcript> transcripts) {
    ++passes_done_;
    if (session_.diarizer) find_speakers(*session_.diarizer, session_.diarizer->rules.diarizing, transcripts);
    return std::make_unique<ds_result>(std::move(transcripts));
  }

  void find_speakers(const LoadedModel& loaded, const DiarizeOptions& options,
                     std::vector<Transcript>& transcripts) const {
    const Model& diarizer = *loaded.model;
    const BorrowedKernels borrowed(session_, loaded, loaded_);
    const auto on_progress = [&](size_t recording, double seconds) {
      // Another session may work meanwhile.
      const BorrowedKernels returned(session_, loaded_, loaded);
      report(recording, seconds);
    };
    for (size_t i = 0; i < transcripts.size(); ++i) {
      if (transcripts[i].failure) continue;
      try {
        const bool has_one = channels_.kind == ChannelChoice::Kind::one;
        const data::AudioSource audio = has_one ? recordings_[i].only(channels_.channel) : recordings_[i];
        transcripts[i].set_speakers(ds::find_speakers(*session_.stream, diarizer, audio, options,
                                                      [&](double seconds) { on_progress(i, seconds); }));
      } catch (const Error&) {
        transcripts[i] = {.failure = std::current_exception()};
      }
    }
  }

  void report(size_t recording, double seconds) const {
    const ds_session_options& options = session_.options;
    const double share = std::min(starts_[recording] + seconds, starts_[recording + 1]) / starts_.back();
    if (session_.cancelled) throw Cancelled();
    if (options.progress != nullptr && options.progress(options.progress_data, (passes_done_ + share) / passes_) != 0)
      throw Cancelled();
  }

  SessionState& session_;
  const LoadedModel& loaded_;
  ChannelChoice channels_;
  std::vector<data::AudioSource> recordings_;
  std::vector<double> starts_ = {0};  // of each recording and of their end, were they joined
  int passes_ = 1, passes_done_ = 0;
};

}  // namespace
}  // namespace ds::capi

ds_status ds_session_create(const ds_model* model, const ds_session_options* options, ds_session** session) {
  using namespace ds::capi;
  return create(session, [&] { return open_session(*required(model, "model"), options_of(options)); });
}

void ds_session_cancel(ds_session* session) {
  if (session != nullptr) session->state->cancelled = true;
}

void ds_session_free(ds_session* session) { delete session; }

ds_status ds_transcribe(ds_session* session, const ds_audio* const* audio, size_t count, ds_result** result) {
  return ds::capi::create(result, [&] { return ds::capi::Call(session, audio, count).transcribe(); });
}

ds_status ds_align(ds_session* session, const ds_audio* audio, const char* text, ds_result** result) {
  using namespace ds::capi;
  return create(result, [&] { return Call(session, &audio, 1).align(required(text, "text")); });
}

ds_status ds_diarize(ds_session* session, const ds_audio* const* audio, size_t count, ds_result** result) {
  return ds::capi::create(result, [&] { return ds::capi::Call(session, audio, count).diarize(); });
}

ds_status ds_compute_log_probs(ds_session* session, const ds_audio* const* audio, size_t count, ds_result** result) {
  return ds::capi::create(result, [&] { return ds::capi::Call(session, audio, count).log_probs(); });
}
