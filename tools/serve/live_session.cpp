#include "tools/serve/live_session.h"

#include "common/stopwatch.h"
#include "tools/serve/http/refusal.h"
#include "tools/serve/live_settings.h"
#include "tools/serve/live_turn.h"

namespace ds::serve {
namespace {

const std::string kTranscription = "conversation.item.input_audio_transcription.";

// No event has many values, and a message that is all brackets would take far more memory than it has bytes.
Json parse_event(const std::string& message) {
  constexpr int kMostValues = 2000;
  int values = 0;
  return Json::parse(message, [&values](int /*depth*/, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    if (++values > kMostValues) throw Refusal(400, "the event has too many values");
    return true;
  });
}

class LiveSession {
 public:
  LiveSession(WebSocket& socket, Batcher& device, const Offer& offer, const ServeOptions& options)
      : socket_(socket),
        device_(device),
        offer_(offer),
        options_(options),
        turn_(device, offer.streams, [this](const std::string& more) {
          emit(kTranscription + "delta", {{"item_id", item()}, {"content_index", 0}, {"delta", more}});
        }) {
    emit("session.created", {{"session", described()}});
  }

  // A wrong event earns an error, and the session goes on.
  void handle(const std::string& message) {
    Json id;
    try {
      const Json event = parse_event(message);
      if (event.contains("event_id")) id = event.at("event_id").get<std::string>();
      obey(event.at("type").get<std::string>(), event);
    } catch (const Json::exception& error) {
      emit_error(400, fmt::format("the event is not valid: {:.200}", error.what()), id);
    } catch (const std::exception& error) {
      emit_error(status_of(error), error.what(), id);
    }
  }

  void catch_up() {
    if (!is_in_turn()) return;
    try {
      turn_.catch_up(work(), settings_.sample_rate);
    } catch (const std::exception& error) {
      give_up_turn(error);
    }
  }

  void wind_up() {
    if (is_in_turn()) commit();
  }

 private:
  bool is_in_turn() const { return turn_.samples() > 0 && (!settings_.turns || detector_.is_speaking()); }
  std::string item() const { return fmt::format("item_{}", items_); }
  Work work() const { return {Work::Kind::transcribe_without_speakers, settings_.prompting}; }
  size_t samples_in(int milliseconds) const { return int64_t{settings_.sample_rate} * milliseconds / 1000; }
  double turn_seconds() const { return static_cast<double>(turn_.samples()) / settings_.sample_rate; }

  Json described() const {
    Json session = settings_.describe(offer_);
    session["id"] = "sess_0";
    return session;
  }

  void emit(const std::string& type, const Json& fields) {
    Json event = {{"type", type}, {"event_id", fmt::format("event_{}", events_++)}};
    event.update(fields);
    socket_.send(as_text(event));
  }

  static Json error_of(int status, const std::string& message) {
    return {{"type", status >= 500 ? "server_error" : "invalid_request_error"}, {"message", message}};
  }

  void emit_error(int status, const std::string& message, const Json& cause) {
    Json error = error_of(status, message);
    error["event_id"] = cause;
    emit("error", {{"error", error}});
  }

  void obey(const std::string& type, const Json& event) {
    if (type == "session.update") return update(event.at("session"));
    if (type == "input_audio_buffer.append") return append(event.at("audio").get_ref<const std::string&>());
    if (type == "input_audio_buffer.commit") {
      turn_.add(std::exchange(unjudged_, {}));
      if (turn_.samples() == 0) throw Refusal(400, "the buffer is empty, so there is nothing to commit");
      return commit();
    }
    if (type != "input_audio_buffer.clear") {
      throw Refusal(
          400,
          fmt::format("this server takes session.update and input_audio_buffer's append, commit and clear, not {:.80}",
                      type));
    }
    forget_audio();
    emit("input_audio_buffer.cleared", Json::object());
  }

  void update(const Json& session) {
    LiveSettings changed = settings_;
    changed.update(session, offer_);
    if (changed.prompting != settings_.prompting)
      device_.in_turn([&] { device_.session_for({work().kind, changed.prompting}); });  // which checks them
    if (changed.encoding != settings_.encoding || changed.sample_rate != settings_.sample_rate ||
        changed.turns.has_value() != settings_.turns.has_value()) {
      wind_up();
      forget_audio();
    }
    settings_ = changed;
    emit("session.updated", {{"session", described()}});
  }

  void append(const std::string& base64) {
    bytes_ += bytes_of_audio(base64);
    const std::vector<float> samples = settings_.take_samples(bytes_);
    if (settings_.turns) return detect_turns(samples, *settings_.turns);
    const size_t count = turn_.samples() + samples.size();
    if (static_cast<double>(count) > options_.max_seconds * settings_.sample_rate ||
        2 * count > options_.max_upload_bytes()) {
      throw Refusal(413, fmt::format("this audio is dropped, since a turn may have {} s and {} MiB; commit the buffer",
                                     options_.max_seconds, options_.max_upload_mib));
    }
    take_in(samples);
  }

  void take_in(std::span<const float> samples) {
    turn_.add(samples);
    seconds_ += static_cast<double>(samples.size()) / settings_.sample_rate;
  }

  void detect_turns(std::span<const float> samples, const TurnRules& rules) {
    std::vector<float> all = std::exchange(unjudged_, {});
    all.insert(all.end(), samples.begin(), samples.end());
    std::span<const float> rest = all;
    for (const size_t size = samples_in(TurnDetector::kFrameMs); rest.size() >= size; rest = rest.subspan(size)) {
      take_in(rest.first(size));
      const TurnDetector::Change change = detector_.next(rest.first(size), rules);
      if (change == TurnDetector::Change::started) {
        emit("input_audio_buffer.speech_started",
             {{"item_id", item()}, {"audio_start_ms", std::llround(1000 * (seconds_ - turn_seconds()))}});
      } else if (change == TurnDetector::Change::stopped) {
        emit("input_audio_buffer.speech_stopped",
             {{"item_id", item()}, {"audio_end_ms", std::llround(1000 * seconds_)}});
        commit();
      }
      if (!detector_.is_speaking())
        turn_.keep_last(samples_in(rules.prefix_padding_ms + TurnDetector::kOnsetMs - TurnDetector::kFrameMs));
    }
    unjudged_.assign(rest.begin(), rest.end());
  }

  void commit() {
    if (!socket_.is_open()) return forget_audio();
    emit("input_audio_buffer.committed", {{"item_id", item()}, {"previous_item_id", previous_item_}});
    previous_item_ = item();
    const Json usage = {{"type", "duration"}, {"seconds", to_thousandths(turn_seconds())}};
    try {
      const auto text = turn_.finish(work(), settings_.sample_rate, [this] { return !socket_.is_open(); });
      if (text)
        emit(kTranscription + "completed",
             {{"item_id", item()}, {"content_index", 0}, {"transcript", *text}, {"usage", usage}});
      next_item();
    } catch (const std::exception& error) {
      give_up_turn(error);
    }
  }

  void give_up_turn(const std::exception& error) {
    emit(kTranscription + "failed",
         {{"item_id", item()}, {"content_index", 0}, {"error", error_of(status_of(error), error.what())}});
    next_item();
  }

  void next_item() {
    turn_.clear();
    detector_.end_turn();
    ++items_;
  }

  void forget_audio() {
    next_item();
    bytes_.clear();
    unjudged_.clear();
  }

  WebSocket& socket_;
  Batcher& device_;
  const Offer& offer_;
  const ServeOptions& options_;
  LiveSettings settings_;
  TurnDetector detector_;
  LiveTurn turn_;
  std::string bytes_;            // less than a sample
  std::vector<float> unjudged_;  // less than a frame
  double seconds_ = 0;           // of all audio so far
  int64_t events_ = 0, items_ = 0;
  Json previous_item_;
};

}  // namespace

void run_live_session(WebSocket& socket, Batcher& device, const Offer& offer, const ServeOptions& options,
                      const std::function<bool()>& is_stopping) {
  LiveSession session(socket, device, offer, options);
  Stopwatch idle;
  while (const auto messages = socket.receive(std::chrono::milliseconds(100))) {
    // All that has gathered is heard in one turn of the device, so a stream keeps up beside long recordings.
    for (const std::string& message : *messages) session.handle(message);
    session.catch_up();
    if (!messages->empty()) idle = Stopwatch();
    if (!is_stopping() && idle.seconds() < options.upload_timeout) continue;
    session.wind_up();
    socket.close(is_stopping() ? "the server is shutting down" : "nothing has come for too long");
  }
}

}  // namespace ds::serve
