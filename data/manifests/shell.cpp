#include "data/manifests/shell.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "common/error.h"
#include "common/strings.h"

namespace ds::data {
namespace {

[[noreturn]] void fail_in_system(std::string_view action, int cause) {
  fail("cannot {}: {}", action, std::generic_category().message(cause));
}

class PipeEnds {
 public:
  PipeEnds() {
    if (::pipe2(ends_, O_CLOEXEC) != 0) fail_in_system("make a pipe", errno);
  }
  PipeEnds(const PipeEnds&) = delete;
  PipeEnds& operator=(const PipeEnds&) = delete;
  ~PipeEnds() {
    close_writer();
    ::close(reader());
  }

  int reader() const { return ends_[0]; }
  int writer() const { return ends_[1]; }
  void close_writer() {
    if (writer() >= 0) ::close(std::exchange(ends_[1], -1));
  }

 private:
  int ends_[2] = {};
};

// `sh -c script argument`, killed if it is left before wait().
class ShellProcess {
 public:
  static constexpr int kNothing = -1;

  // `streams` become its standard input, output and error.
  ShellProcess(const char* script, const char* argument, const std::filesystem::path& folder,
               std::array<int, 3> streams) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; ++i) {
      if (streams[i] == kNothing) {
        posix_spawn_file_actions_addopen(&actions, i, "/dev/null", O_RDWR, 0);
      } else {
        posix_spawn_file_actions_adddup2(&actions, streams[i], i);
      }
    }
    if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    // The programs ignore SIGPIPE, but a pipeline needs it to end.
    sigset_t restored;
    sigemptyset(&restored);
    sigaddset(&restored, SIGPIPE);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    const char* words[] = {"sh", "-c", script, argument, nullptr};
    const int cause = posix_spawn(&pid_, "/bin/sh", &actions, &attributes, const_cast<char**>(words), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (cause != 0) fail_in_system("start /bin/sh", cause);
  }
  ShellProcess(const ShellProcess&) = delete;
  ShellProcess& operator=(const ShellProcess&) = delete;
  ~ShellProcess() {
    if (pid_ == 0) return;
    ::kill(pid_, SIGKILL);
    wait();
  }

  int wait() {
    int status = 0;
    while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    pid_ = 0;
    return status;
  }

 private:
  pid_t pid_ = 0;
};

}  // namespace

void run_shell(const std::string& command, const std::filesystem::path& folder,
               const std::function<void(std::string_view)>& take) {
  constexpr size_t kMostErrorBytes = 400;
  PipeEnds output, errors;
  ShellProcess shell(command.c_str(), "sh", folder, {ShellProcess::kNothing, output.writer(), errors.writer()});
  output.close_writer();
  errors.close_writer();

  std::string said, block(1 << 16, '\0');
  pollfd streams[] = {{.fd = output.reader(), .events = POLLIN}, {.fd = errors.reader(), .events = POLLIN}};
  while (streams[0].fd >= 0 || streams[1].fd >= 0) {
    if (::poll(streams, 2, -1) < 0) {
      if (errno != EINTR) fail_in_system("wait for its output", errno);
      continue;
    }
    for (pollfd& stream : streams) {
      if (stream.revents == 0) continue;
      const ssize_t count = ::read(stream.fd, block.data(), block.size());
      if (count < 0) fail_in_system("read its output", errno);
      if (count == 0) {
        stream.fd = -1;
      } else if (stream.fd == output.reader()) {
        take(std::string_view(block).substr(0, count));
      } else {
        said.append(block, 0, count);
        said.erase(0, said.size() - std::min(said.size(), kMostErrorBytes));
      }
    }
  }
  const int status = shell.wait();
  if (status == 0) return;
  std::replace(said.begin(), said.end(), '\n', ' ');
  fail("it ended with {} {}{}{}", WIFEXITED(status) ? "status" : "signal",
       WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), trim(said).empty() ? "" : ", saying: ", trim(said));
}

// Its input ends when this process closes the pipe, or dies.
struct ScratchFolder::Janitor {
  explicit Janitor(const std::filesystem::path& folder)
      : shell(R"(trap '' HUP INT QUIT TERM USR1 USR2; read -r never; rm -rf -- "$0")", folder.c_str(), {},
              {lifeline.reader(), ShellProcess::kNothing, ShellProcess::kNothing}) {}

  PipeEnds lifeline;
  ShellProcess shell;
};

ScratchFolder::ScratchFolder() {
  const char* given = std::getenv("TMPDIR");
  const std::filesystem::path parent = std::filesystem::absolute(given != nullptr && *given != 0 ? given : "/tmp");
  std::string name = parent / "dsengine-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    const int cause = errno;
    fail_in_system(fmt::format("make a folder in {}, which TMPDIR can change", parent.string()), cause);
  }
  path_ = name;
  janitor_ = std::make_unique<Janitor>(path_);
}

ScratchFolder::~ScratchFolder() {
  janitor_->lifeline.close_writer();
  janitor_->shell.wait();
}

}  // namespace ds::data
