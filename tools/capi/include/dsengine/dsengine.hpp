// dsengine for C++17: values and exceptions over the C interface, whose comments and rules for threads hold here too.
#ifndef DSENGINE_DSENGINE_HPP
#define DSENGINE_DSENGINE_HPP

#include <dsengine/dsengine.h>

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace dsengine {

class Error : public std::runtime_error {
 public:
  Error(ds_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  ds_status status() const noexcept { return status_; }

 private:
  ds_status status_;
};

// Options of the programs, without their dashes: {{"beam-width", "32"}}.
using Settings = std::map<std::string, std::string>;

struct Word {
  std::string text;
  double start = 0, end = 0, confidence = 0;
  int speaker = -1;
  bool joins_previous = false;
  int channel = -1;
  std::vector<int32_t> tokens{};  // these five are ds_word_detail's
  double log_prob = 0, piece_start = 0, temperature = 0, no_speech = 0;
};

struct Hypothesis {
  std::string text;
  double score = 0;
};

using Turn = ds_turn;

// What was found in one recording.
struct Transcript {
  std::optional<Error> error;  // if there is one, the rest is empty
  std::string text;
  std::vector<Word> words;
  std::vector<Hypothesis> hypotheses;
  std::vector<Turn> turns;
  bool capped = false;
  std::string language;
  std::vector<std::string> speaker_names;

  // Of a word's or a turn's speaker; "" for one who is not known.
  std::string name_of(int speaker) const {
    const auto place = static_cast<size_t>(speaker);
    return place < speaker_names.size() ? speaker_names[place] : std::string();
  }
};

struct LogProbs {
  std::vector<float> values;  // [batch, frames, classes], with zeros past each length
  size_t batch = 0, frames = 0, classes = 0;
  std::vector<int32_t> lengths;
};

namespace detail {

inline void check(ds_status status) {
  if (status != DS_OK) throw Error(status, ds_last_error());
}

template <auto Free>
struct Deleter {
  template <class T>
  void operator()(T* handle) const noexcept {
    Free(handle);
  }
};
using Result = std::unique_ptr<ds_result, Deleter<ds_result_free>>;

inline std::vector<ds_setting> view_of(const Settings& settings) {
  std::vector<ds_setting> view;
  view.reserve(settings.size());
  for (const auto& [name, value] : settings) view.push_back({name.c_str(), value.c_str()});
  return view;
}

inline Transcript copy_of(const ds_item& item) {
  Transcript copy;
  if (item.status != DS_OK) copy.error.emplace(item.status, item.error);
  copy.text = item.text;
  copy.words.reserve(item.word_count);
  for (size_t i = 0; i < item.word_count; ++i) {
    const ds_word& w = item.words[i];
    const ds_word_detail& d = item.word_details[i];
    copy.words.push_back({w.text, w.start, w.end, w.confidence, w.speaker, w.joins_previous != 0, item.word_channels[i],
                          std::vector<int32_t>(d.tokens, d.tokens + d.token_count), d.log_prob, d.piece_start,
                          d.temperature, d.no_speech});
  }
  for (const ds_hypothesis* h = item.hypotheses; h != item.hypotheses + item.hypothesis_count; ++h)
    copy.hypotheses.push_back({h->text, h->score});
  copy.turns.assign(item.turns, item.turns + item.turn_count);
  copy.capped = item.capped != 0;
  copy.language = item.language;
  copy.speaker_names.assign(item.speaker_names, item.speaker_names + item.speaker_name_count);
  return copy;
}

inline std::vector<Transcript> all_of(const Result& result) {
  std::vector<Transcript> all;
  while (const ds_item* item = ds_result_item(result.get(), all.size())) all.push_back(copy_of(*item));
  return all;
}

inline Transcript only_of(const Result& result) {
  const ds_item& item = *ds_result_item(result.get(), 0);
  if (item.status != DS_OK) throw Error(item.status, item.error);
  return copy_of(item);
}

}  // namespace detail

struct ModelOptions {
  std::string device = "cpu";
  Settings settings;
  std::function<void(const char* warning)> log;  // from any thread; what it throws is dropped
  std::string precision = "fp32";
  std::string gpu_kernels = "auto";
  std::string rnn_method = "auto";
};

// Copies share the weights.
class Model {
 public:
  explicit Model(const std::string& path, const ModelOptions& options = {}) : log_(std::make_shared<Log>(options.log)) {
    const std::vector<ds_setting> settings = detail::view_of(options.settings);
    const ds_model_options raw{sizeof raw,
                               options.device.c_str(),
                               settings.data(),
                               settings.size(),
                               log,
                               log_.get(),
                               options.precision.c_str(),
                               options.gpu_kernels.c_str(),
                               options.rnn_method.c_str()};
    ds_model* model = nullptr;
    detail::check(ds_model_load(path.c_str(), &raw, &model));
    handle_.reset(model, ds_model_free);
  }

  const ds_model_info& info() const { return *ds_model_get_info(get()); }
  bool can(uint32_t ability) const { return (info().abilities & ability) == ability; }
  const ds_model* get() const { return handle_.get(); }

 private:
  using Log = decltype(ModelOptions::log);

  static void log(void* data, const char* message) noexcept {
    try {
      if (const Log& sink = *static_cast<const Log*>(data)) sink(message);
    } catch (...) {  // a warning must not fail the work
    }
  }

  std::shared_ptr<Log> log_;
  std::shared_ptr<ds_model> handle_;
};

// Cheap to copy.
class Audio {
 public:
  static Audio from_file(const std::string& path) { return open(ds_audio_from_file, path.c_str()); }
  // These two keep what they are given.
  static Audio from_bytes(std::string bytes) {
    const auto kept = std::make_shared<const std::string>(std::move(bytes));
    return borrow_bytes(kept->data(), kept->size()).keeping(kept);
  }
  static Audio from_samples(std::vector<float> samples, int sample_rate) {
    const auto kept = std::make_shared<const std::vector<float>>(std::move(samples));
    return borrow_samples(kept->data(), kept->size(), sample_rate).keeping(kept);
  }
  // What these two are given must outlive every copy.
  static Audio borrow_bytes(const void* bytes, size_t count) { return open(ds_audio_from_bytes, bytes, count); }
  static Audio borrow_samples(const float* samples, size_t count, int sample_rate) {
    return open(ds_audio_from_samples, samples, count, sample_rate);
  }

  double seconds() const { return ds_audio_seconds(get()); }
  const ds_audio* get() const { return handle_.get(); }

 private:
  explicit Audio(ds_audio* handle) : handle_(handle, ds_audio_free) {}

  template <class Open, class... Args>
  static Audio open(Open function, Args... args) {
    ds_audio* audio = nullptr;
    detail::check(function(args..., &audio));
    return Audio(audio);
  }
  Audio keeping(std::shared_ptr<const void> memory) && {
    kept_ = std::move(memory);
    return std::move(*this);
  }

  std::shared_ptr<const void> kept_;
  std::shared_ptr<ds_audio> handle_;
};

class Session;

struct SessionOptions {
  int threads = 1;
  int64_t memory_limit_mib = 0;
  Settings settings;
  std::optional<Model> diarizer;
  // False cancels the call. What it throws ends the call too, and comes out of it.
  std::function<bool(double done)> progress;
  // What it throws comes out when the call has ended.
  std::function<void(size_t recording, const char* more)> text{};
  const Session* shares = nullptr;
};

// A call on several recordings puts the failure of each in its transcript. A call on one throws it.
class Session {
 public:
  explicit Session(const Model& model, const SessionOptions& options = {})
      : shared_(std::make_shared<Shared>(Shared{model, options, nullptr})) {
    const std::vector<ds_setting> settings = detail::view_of(options.settings);
    const ds_session_options raw{sizeof raw,
                                 options.threads,
                                 options.memory_limit_mib,
                                 settings.data(),
                                 settings.size(),
                                 options.diarizer ? options.diarizer->get() : nullptr,
                                 options.progress ? progress : nullptr,
                                 shared_.get(),
                                 options.text ? text : nullptr,
                                 options.shares != nullptr ? options.shares->get() : nullptr};
    ds_session* session = nullptr;
    detail::check(ds_session_create(model.get(), &raw, &session));
    handle_.reset(session);
  }

  std::vector<Transcript> transcribe(const std::vector<Audio>& audio) {
    return detail::all_of(run(ds_transcribe, audio));
  }
  Transcript transcribe(const Audio& audio) { return detail::only_of(run(ds_transcribe, {audio})); }
  std::vector<Transcript> diarize(const std::vector<Audio>& audio) { return detail::all_of(run(ds_diarize, audio)); }
  std::vector<Turn> diarize(const Audio& audio) { return detail::only_of(run(ds_diarize, {audio})).turns; }

  Transcript align(const Audio& audio, const std::string& text) {
    ds_result* result = nullptr;
    check(ds_align(get(), audio.get(), text.c_str(), &result));
    return detail::only_of(detail::Result(result));
  }

  // Throws if any of the clips fails.
  LogProbs log_probs(const std::vector<Audio>& audio) {
    const detail::Result result = run(ds_compute_log_probs, audio);
    for (const Transcript& item : detail::all_of(result)) {
      if (item.error) throw Error(*item.error);
    }
    const ds_log_probs& p = *ds_result_log_probs(result.get());
    return {{p.values, p.values + p.batch * p.frames * p.classes},
            p.batch,
            p.frames,
            p.classes,
            {p.lengths, p.lengths + p.batch}};
  }

  void cancel() const { ds_session_cancel(get()); }
  ds_session* get() const { return handle_.get(); }

 private:
  friend class Stream;

  // What the callbacks need.
  struct Shared {
    Model model;
    SessionOptions options;
    std::exception_ptr thrown;
  };

  static int progress(void* data, double done) noexcept {
    Shared& shared = *static_cast<Shared*>(data);
    try {
      return shared.options.progress(done) ? 0 : 1;
    } catch (...) {
      shared.thrown = std::current_exception();
      return 1;
    }
  }

  static void text(void* data, size_t recording, const char* more) noexcept {
    Shared& shared = *static_cast<Shared*>(data);
    try {
      if (!shared.thrown) shared.options.text(recording, more);
    } catch (...) {
      shared.thrown = std::current_exception();
    }
  }

  void check(ds_status status) {
    if (shared_->thrown) std::rethrow_exception(std::exchange(shared_->thrown, nullptr));
    detail::check(status);
  }

  detail::Result run(decltype(&ds_transcribe) function, const std::vector<Audio>& audio) {
    std::vector<const ds_audio*> handles;
    handles.reserve(audio.size());
    for (const Audio& each : audio) handles.push_back(each.get());
    ds_result* result = nullptr;
    check(function(get(), handles.data(), handles.size(), &result));
    return detail::Result(result);
  }

  std::shared_ptr<Shared> shared_;
  std::unique_ptr<ds_session, detail::Deleter<ds_session_free>> handle_;
};

class Stream {
 public:
  Stream(Session& session, int sample_rate) : callbacks_(session.shared_) {
    ds_stream* stream = nullptr;
    detail::check(ds_stream_create(session.get(), sample_rate, &stream));
    handle_.reset(stream);
  }

  void feed(const float* samples, size_t count) { detail::check(ds_stream_feed(get(), samples, count)); }
  void feed(const std::vector<float>& samples) { feed(samples.data(), samples.size()); }
  Transcript partial() { return ask(ds_stream_partial); }
  Transcript partial_from(size_t first_word, size_t& settled_words) {
    ds_result* result = nullptr;
    detail::check(ds_stream_partial_from(get(), first_word, &settled_words, &result));
    return detail::only_of(detail::Result(result));
  }
  Transcript finish() { return ask(ds_stream_finish); }
  void reset() { detail::check(ds_stream_reset(get())); }

  ds_stream* get() const { return handle_.get(); }

 private:
  Transcript ask(decltype(&ds_stream_finish) function) {
    ds_result* result = nullptr;
    detail::check(function(get(), &result));
    return detail::only_of(detail::Result(result));
  }

  std::shared_ptr<const void> callbacks_;
  std::unique_ptr<ds_stream, detail::Deleter<ds_stream_free>> handle_;
};

inline void start_profile(const std::string& trace_path) { detail::check(ds_profile_start(trace_path.c_str())); }
// Returns the table of times.
inline std::string finish_profile() {
  const char* table = nullptr;
  detail::check(ds_profile_finish(&table));
  return table;
}

}  // namespace dsengine

#endif
