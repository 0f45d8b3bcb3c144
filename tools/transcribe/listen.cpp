#include "tools/transcribe/listen.h"

#include <fcntl.h>
#include <sndfile.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <numeric>
#include <system_error>

#include "common/strings.h"
#include "data/diarization/turns.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

constexpr int kChunksPerSecond = 25;
constexpr size_t kStatusBytes = 70;

void become_standard_input(const char* path) {
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail("cannot open {}: {}", path, std::generic_category().message(errno));
  if (descriptor != STDIN_FILENO) {
    dup2(descriptor, STDIN_FILENO);
    close(descriptor);
  }
}

// A microphone never ends, so the first Ctrl-C ends the audio and not the program.
void end_input_on_interrupt() {
  static const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
  struct sigaction action {};
  action.sa_handler = [](int) { dup2(nothing, STDIN_FILENO); };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

// Standard input, without waiting for more of it than is asked for.
class LiveInput {
 public:
  LiveInput(const std::string& name, int raw_rate) {
    if (isatty(STDIN_FILENO) != 0) fail<UsageError>("{} is a terminal; pipe audio into it", name);
    if (raw_rate > 0)
      format_ = {.samplerate = raw_rate, .channels = 1, .format = SF_FORMAT_RAW | SF_FORMAT_PCM_16 | SF_ENDIAN_LITTLE};
    file_.reset(sf_open_fd(STDIN_FILENO, SFM_READ, &format_, SF_FALSE));
    if (!file_)
      fail("{} is not WAV ({}). For 16-bit samples with no header, give --raw-rate", name, sf_strerror(nullptr));
  }

  int sample_rate() const { return format_.samplerate; }
  // Null unless the audio broke off.
  const char* damage() const { return sf_error(file_.get()) == SF_ERR_NO_ERROR ? nullptr : sf_strerror(file_.get()); }

  // The mean of the channels. It is empty at the end.
  std::vector<float> next_chunk() {
    const int64_t wanted = sample_rate() / kChunksPerSecond, channels = format_.channels;
    std::vector<float> mixed(wanted * channels);
    std::vector<float> mono(sf_readf_float(file_.get(), mixed.data(), wanted));
    auto frame = mixed.begin();
    for (float& sample : mono) {
      sample = std::accumulate(frame, frame + channels, 0.0F) / static_cast<float>(channels);
      frame += channels;
    }
    return mono;
  }

 private:
  SF_INFO format_{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file_{nullptr, sf_close};
};

// In whole characters.
std::string_view last_of(std::string_view text) {
  size_t first = text.size() - std::min(text.size(), kStatusBytes);
  while (first < text.size() && !starts_character(text[first])) ++first;
  return text.substr(first);
}

}  // namespace

void listen_to(const std::string& source, int raw_rate, const Replica& replica, Format format) {
  dsengine::Session session(replica.model, replica.session);
  // A model that cannot stream says so before any audio is awaited.
  dsengine::Stream stream(session, replica.model.info().sample_rate);
  const std::string name = source == "-" ? "standard input" : source;
  if (source != "-") become_standard_input(source.c_str());
  LiveInput input(name, raw_rate);
  stream = dsengine::Stream(session, input.sample_rate());
  end_input_on_interrupt();

  Recorded recording{source, source == "-" ? "stdin" : data::as_field(std::filesystem::path(source).stem().string())};
  int64_t samples = 0;
  std::string shown, problem;
  for (std::vector<float> chunk; problem.empty() && !(chunk = input.next_chunk()).empty();) {
    try {
      stream.feed(chunk);
    } catch (const dsengine::Error& error) {
      if (error.status() != DS_INVALID_ARGUMENT) throw;
      problem = error.what();
    }
    samples += std::ssize(chunk);
    recording.seconds = static_cast<double>(samples) / input.sample_rate();
    if (format != Format::json && !is_terminal()) continue;
    std::string text = stream.partial().text;
    if (text == shown) continue;
    shown = std::move(text);
    if (format == Format::json) {
      print_result(partial_json_line(shown, recording.seconds));
    } else {
      show_status(printable(last_of(shown)));
    }
  }
  show_status("");
  const dsengine::Transcript transcript = stream.finish();
  if (transcript.words.empty()) warn(name + ": found no words");
  print_result(formatted(format, transcript, recording));
  if (input.damage() != nullptr) problem = input.damage();
  if (!problem.empty())
    fail("{} is damaged near {:.2f} s, where the transcript ends: {}", name, recording.seconds, problem);
}

}  // namespace ds::cli
