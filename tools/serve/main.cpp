#include <malloc.h>
#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <thread>

#include "tools/cli/console.h"
#include "tools/cli/peers/invocation.h"
#include "tools/cli/program.h"
#include "tools/serve/service.h"

namespace ds::serve {
namespace {

// Enough for health checks and refusals while the queue is full.
constexpr int kSpareConnections = 256;

// The first SIGTERM or SIGINT drains the server, and one more ends the process at once, as does one with no server.
class StopSignals {
 public:
  // Must come before any other thread, so that all inherit the mask.
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    listener_ = std::thread([this] { listen(); });
  }
  ~StopSignals() {
    done_ = true;
    pthread_kill(listener_.native_handle(), SIGINT);
    listener_.join();
  }

  void drain_on_signal(HttpServer& server) { server_ = &server; }

 private:
  void listen() {
    int signal = 0;
    while (sigwait(&signals_, &signal) == 0 && !done_) {
      HttpServer* server = server_.exchange(nullptr);
      if (server == nullptr) std::_Exit(1);
      cli::note("finishing the requests in progress; a second signal stops at once");
      server->drain();
    }
  }

  sigset_t signals_{};
  std::atomic<HttpServer*> server_ = nullptr;
  std::atomic<bool> done_ = false;
  std::thread listener_;
};

Offer offer_of(const cli::Replica& replica, const std::string& path, const std::string& task) {
  // A run is known by its folder. Clients learn nothing of those above it.
  std::filesystem::path file = std::filesystem::path(path + "/").parent_path();
  if (file.filename() == "model.safetensors") file = std::filesystem::canonical(file).parent_path();
  return {.model_name = path.starts_with("hf:") ? path.substr(3) : file.filename().string(),
          .task = task.empty() ? "transcribe" : task,
          .loaded_at = std::time(nullptr),
          .transcribes = replica.model.can(DS_CAN_TRANSCRIBE),
          .diarizes = replica.model.can(DS_CAN_DIARIZE) || replica.session.diarizer,
          .streams = replica.model.can(DS_CAN_STREAM),
          .takes_prompts = replica.model.can(DS_TAKES_PROMPTS)};
}

void serve(const cli::CommandLine& command_line) {
  cli::EngineOptions engine;
  ServeOptions options;
  OptionList list;
  options.describe(list);
  engine.describe(list);
  cli::Invocation invocation(command_line, cli::kServe);
  if (!invocation.read(list, "Serves a model over HTTP.")) return;
  invocation.print_notices();
  if (engine.model_path.empty()) fail<UsageError>("--model-path is required");
  const std::string token = options.read_token();
  const SitePolicy sites(options);

  // Otherwise each connection's thread keeps an arena that is as large as the largest upload it has seen.
  mallopt(M_ARENA_MAX, 4);
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  HttpServer server(options.max_queue + options.max_streams + kSpareConnections);
  StopSignals signals;
  const std::vector<cli::Replica> replicas = engine.load(list);
  Service service(server, replicas, options, offer_of(replicas[0], engine.model_path, list.at("task").text()), token,
                  sites);
  const int port = server.open(options.host, options.port);
  if (!server.listens_on_loopback() && token.empty())
    cli::warn("whoever reaches this port can use the server; --token-file prevents that");
  const bool is_ipv6 = options.host.find(':') != std::string::npos;
  signals.drain_on_signal(server);
  cli::print_result(
      fmt::format("listening on http://{}:{}/\n", is_ipv6 ? '[' + options.host + ']' : options.host, port));
  server.run([&service](Exchange& exchange) { service.handle(exchange); });
}

}  // namespace
}  // namespace ds::serve

int main(int argc, char** argv) {
  return ds::cli::run_program("dsengine-serve", argc, argv, ds::serve::serve, ds::cli::library_profiler());
}
