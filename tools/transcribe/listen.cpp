#include "tools/transcribe/listen.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <system_error>

#include "common/strings.h"
#include "data/audio/decoder.h"
#include "data/diarization/turns.h"
#include "tools/cli/console.h"
#include "tools/client/cues.h"

namespace ds::cli {
namespace {

constexpr int kChunksPerSecond = 25;
constexpr size_t kStatusBytes = 70;
constexpr const char* kStandardInput = "standard input";

void become_standard_input(const char* path) {
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail("cannot open {}: {}", path, std::generic_category().message(errno));
  if (descriptor != STDIN_FILENO) {
    dup2(descriptor, STDIN_FILENO);
    close(descriptor);
  }
}

volatile std::sig_atomic_t interrupted = 0;

// A microphone never ends, so the first Ctrl-C ends the audio and not the program.
void end_input_on_interrupt() {
  static const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  struct sigaction action {};
  action.sa_handler = [](int) {
    interrupted = 1;
    dup2(nothing, STDIN_FILENO);
  };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

// Standard input, without waiting for more of it than is asked for.
class LiveInput {
 public:
  LiveInput(const std::string& name, int raw_rate, ChannelChoice choice)
      : decoder_(open(name, raw_rate)), meter_(sample_rate(), decoder_->channels()) {
    if (choice.kind == ChannelChoice::Kind::one) decoder_->select_channel(choice.channel);
    follows_meter_ = choice.kind == ChannelChoice::Kind::automatic;
    if (follows_meter_) decoder_->report_to(meter_);
  }

  int sample_rate() const { return decoder_->sample_rate(); }
  bool has_separate_channels() const { return meter_.are_separate(); }
  // Empty unless the audio broke off.
  const std::string& damage() const { return damage_; }

  // It is empty at the end.
  std::vector<float> next_chunk() {
    std::vector<float> chunk;
    if (follows_meter_) decoder_->select_channel(meter_.audible_channel());
    const auto keep = [&](std::span<const float> block) { chunk.insert(chunk.end(), block.begin(), block.end()); };
    try {
      if (damage_.empty()) decoder_->decode(sample_rate() / kChunksPerSecond, keep);
    } catch (const Error& error) {
      damage_ = error.what();
    }
    return chunk;
  }

 private:
  // A file may keep its index at its end, as an M4A does.
  static std::unique_ptr<data::Decoder> open(const std::string& name, int raw_rate) {
    if (isatty(STDIN_FILENO) != 0) fail<UsageError>("{} is a terminal; pipe audio into it", name);
    try {
      std::error_code is_no_file;
      if (raw_rate == 0 && name != kStandardInput && std::filesystem::is_regular_file(name, is_no_file))
        return std::make_unique<data::Decoder>(data::AudioSource(name));
      return std::make_unique<data::Decoder>(name, STDIN_FILENO, raw_rate);
    } catch (const Error& error) {
      fail("{} is not WAV or other readable audio ({}). For 16-bit samples with no header, give --raw-rate", name,
           error.what());
    }
  }

  std::unique_ptr<data::Decoder> decoder_;
  data::ChannelMeter meter_;
  bool follows_meter_;
  std::string damage_;
};

// In whole characters.
std::string_view last_of(std::string_view text) {
  size_t first = text.size() - std::min(text.size(), kStatusBytes);
  while (first < text.size() && !starts_character(text[first])) ++first;
  return text.substr(first);
}

// Shows the last words of a stream. Older ones are given out once, so a line's length and cost do not grow.
class RecentWords {
 public:
  void show(dsengine::Stream& stream, Format format, double seconds) {
    constexpr size_t kKept = 20;
    size_t settled = 0;
    const dsengine::Transcript recent = stream.partial_from(first_, settled);
    if (recent.text == shown_) return;
    const std::span<const dsengine::Word> words = recent.words;
    const size_t leaving = settled - first_ >= 2 * kKept ? settled - first_ - kKept : 0;
    first_ += leaving;
    shown_ = text_of(words.subspan(leaving));
    if (format != Format::json) return show_status(printable(last_of(shown_)));
    print_result(partial_json_line(recent.text.substr(0, recent.text.size() - shown_.size()), shown_, seconds));
  }

 private:
  size_t first_ = 0;
  std::string shown_;
};

}  // namespace

void listen_to(const std::string& source, int raw_rate, ChannelChoice channels, const Replica& replica, Format format) {
  dsengine::Session session(replica.model, replica.session);
  // A model that cannot stream says so before any audio is awaited.
  dsengine::Stream stream(session, replica.model.info().sample_rate);
  const std::string name = source == "-" ? kStandardInput : source;
  if (source != "-") become_standard_input(source.c_str());
  LiveInput input(name, raw_rate, channels);
  stream = dsengine::Stream(session, input.sample_rate());
  end_input_on_interrupt();

  Recorded recording{source, source == "-" ? "stdin" : data::as_field(std::filesystem::path(source).stem().string())};
  int64_t samples = 0;
  RecentWords recent;
  std::string problem;
  for (std::vector<float> chunk; problem.empty() && interrupted == 0 && !(chunk = input.next_chunk()).empty();) {
    try {
      stream.feed(chunk);
    } catch (const dsengine::Error& error) {
      if (error.status() != DS_INVALID_ARGUMENT) throw;
      problem = error.what();
    }
    samples += std::ssize(chunk);
    recording.seconds = static_cast<double>(samples) / input.sample_rate();
    if (format == Format::json || is_terminal()) recent.show(stream, format, recording.seconds);
  }
  show_status("");
  const dsengine::Transcript transcript = stream.finish();
  if (transcript.words.empty()) warn(name + ": found no words");
  print_result(formatted(format, transcript, recording));
  if (input.has_separate_channels())
    warn(name + " has a voice on each channel, and a stream mixes them. Give --channels N, or leave --stream out");
  if (!input.damage().empty() && interrupted == 0) fail("{}; the transcript ends there", input.damage());
  if (!problem.empty())
    fail("{} is damaged near {:.2f} s, where the transcript ends: {}", name, recording.seconds, problem);
}

}  // namespace ds::cli
