#include "tools/cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <system_error>

#include "common/error.h"

namespace ds::cli {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

std::string& status() {
  static std::string line;
  return line;
}

// Over the status line, for programs whose threads all report.
std::mutex& console_mutex() {
  static std::mutex mutex;
  return mutex;
}

void write_error_stream(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

size_t terminal_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

void print_result(std::string_view text) {
  show_status("");
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail("cannot write to standard output: {}", std::generic_category().message(errno));
  }
}

void note(std::string_view line) {
  const std::lock_guard lock(console_mutex());
  write_error_stream(fmt::format("{}{}\n{}", status().empty() ? "" : kClearLine, printable(line), status()));
}

void warn(const std::string& line) { note("warning: " + line); }

bool is_terminal() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

void show_status(std::string_view line) {
  const std::lock_guard lock(console_mutex());
  if (!is_terminal() || line == status()) return;
  status() = line.substr(0, terminal_width() - 1);
  write_error_stream(fmt::format("{}{}", kClearLine, status()));
}

std::string printable(std::string_view text) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool c1_control = byte == 0xC2 && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80;
    if (c1_control) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[++i]));
    } else if (byte < 0x20 || byte == 0x7F) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += text[i];
    }
  }
  return shown;
}

}  // namespace ds::cli
