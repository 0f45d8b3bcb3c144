#include "tests/cuda_sim/libraries/nccl_clique.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <random>
#include <sstream>
#include <thread>

#include "common/random.h"
#include "tests/cuda_sim/machine/driver_waits.h"

namespace ds::sim {
namespace {

namespace fs = std::filesystem;

// Unlike std::thread::id, never used twice.
uint64_t host_thread() {
  static uint64_t count = 0;
  thread_local const uint64_t id = ++count;
  return id;
}

// A reader sees all of a file or nothing. Writing fails only when the other processes have left.
template <class Header>
void write_file(const fs::path& path, const Header& header, std::string_view bytes = {}) {
  const fs::path partial = path.string() + ".partial";
  std::ofstream(partial, std::ios::binary).write(reinterpret_cast<const char*>(&header), sizeof header) << bytes;
  std::error_code ignored;
  fs::rename(partial, path, ignored);
}

// What follows the header, if the file exists.
template <class Header>
std::optional<std::string> read_file(const fs::path& path, Header& header) {
  std::ifstream file(path, std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(&header), sizeof header)) return std::nullopt;
  std::ostringstream rest;
  rest << file.rdbuf();
  return rest.str();
}

}  // namespace

bool is_left_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr || std::string_view(value) != "0";
}

std::string Signature::text() const {
  const std::string action = root == kSum          ? "sum"
                             : root == kScatterSum ? "sum and scatter"
                             : root == kGather     ? "gather"
                                                   : fmt::format("take from rank {}", root);
  return fmt::format("{} elements of type {} to {}", count, static_cast<int>(type), action);
}

Obstacle Collective::gather() const {
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    if (Obstacle obstacle = ranks[rank].read.advance()) return obstacle;
    if (ranks[rank].bytes.empty()) return fmt::format("rank {} has not called collective {}", rank, number);
  }
  return std::nullopt;
}

ncclUniqueId Clique::new_id() {
  ncclUniqueId id{};
  fmt::format_to(id.internal, "dsengine-nccl-{}-{}", getpid(), std::random_device()());
  return id;
}

std::shared_ptr<Clique> Clique::join(const ncclUniqueId& id, int size, int rank, int device) {
  std::weak_ptr<Clique>& known = immortal<std::map<std::string, std::weak_ptr<Clique>>>()[id.internal];
  std::shared_ptr<Clique> clique = known.lock();
  if (!clique) known = clique = std::make_shared<Clique>(fs::temp_directory_path() / id.internal, size);
  if (size != clique->size_) fault("rank {} joins {} ranks, but another joined {}", rank, size, clique->size_);
  if (!clique->members_.emplace(rank, Member{getpid(), physical_gpu(device)}).second) {
    fault("rank {} joins twice", rank);
  }
  clique->calls_[rank] = 0;
  return clique;
}

// The last process to leave removes the folder.
Clique::~Clique() {
  abort();
  std::error_code ignored;
  bool last = true;
  for (int rank = 0; rank < size_; ++rank) {
    if (members_.contains(rank) && members_[rank].process == getpid()) fs::remove(member_file(rank), ignored);
    last = last && !fs::exists(member_file(rank), ignored);
  }
  if (last) fs::remove_all(folder_, ignored);
}

fs::path Clique::member_file(int rank) const { return folder_ / fmt::format("rank-{}", rank); }

fs::path Clique::data_file(int64_t number, int rank, int to_process) const {
  return folder_ / fmt::format("call-{}-rank-{}-to-{}", number, rank, to_process);
}

ncclResult_t Clique::state() {
  if (state_ != ncclInProgress) return state_;
  const auto complete = [&] { return std::ssize(members_) == size_; };
  if (!complete() || !other_processes_.empty()) {
    fs::create_directory(folder_);
    for (int rank = 0; rank < size_; ++rank) {
      Member member{};
      if (read_file(member_file(rank), member)) {
        members_[rank] = member;
        if (member.process != getpid()) other_processes_.insert(member.process);
      } else if (members_.contains(rank) && members_[rank].process == getpid()) {
        write_file(member_file(rank), members_[rank]);
      }
    }
  }
  if (!complete()) return ncclInProgress;

  std::set<int> gpus;
  for (const auto& [rank, member] : members_) gpus.insert(member.gpu);
  if (!other_processes_.empty()) start_courier();
  return state_ = gpus.size() == members_.size() ? ncclSuccess : ncclInvalidUsage;
}

std::shared_ptr<Collective> Clique::call(int rank, int64_t number, const Signature& signature) {
  std::shared_ptr<Collective>& slot = open_[number];
  if (!slot) {
    slot = std::make_shared<Collective>(
        Collective{number, signature, rank, std::vector<Contribution>(size_), first_term(number)});
  }
  std::shared_ptr<Collective> collective = slot;
  if (signature != collective->signature) {
    fault("collective {} is mismatched: rank {} gives {}, but rank {} gave {}", number, rank, signature.text(),
          collective->first_rank, collective->signature.text());
  }
  const auto called_by = [&](uint64_t thread) {
    return std::any_of(collective->ranks.begin(), collective->ranks.end(),
                       [&](const Contribution& part) { return part.host_thread == thread; });
  };
  if (called_by(host_thread())) fault("one host thread calls collective {} for two ranks, which can deadlock", number);
  collective->ranks[rank].host_thread = host_thread();
  if (!called_by(0)) open_.erase(number);
  calls_[rank] = number;
  if (!aborted_) set_half_enqueued(this, half_enqueued());
  return collective;
}

// NCCL promises no order for a sum, so this takes another than the host's. With NVLS it changes from call to call, and
// with the id from run to run, but is the same for all ranks.
size_t Clique::first_term(int64_t number) const {
  if (!sums_in_switch_ || size_ == 1) return size_ - 1;
  const RandomKey call = RandomKey(std::hash<std::string>()(folder_.filename())) / static_cast<uint64_t>(number);
  return call.bits() % (size_ - 1);  // never the usual order, or a short run could match it by chance
}

std::string Clique::half_enqueued() const {
  const auto [behind, ahead] = std::minmax_element(calls_.begin(), calls_.end(),
                                                   [](const auto& a, const auto& b) { return a.second < b.second; });
  if (behind->second == ahead->second) return "";
  return fmt::format("rank {} has enqueued collective {}, and rank {} of the same process has not", ahead->first,
                     behind->second + 1, behind->first);
}

void Clique::abort() {
  aborted_ = true;
  set_half_enqueued(this, "");
}

void Clique::publish(const Collective& collective, int rank) const {
  for (const int process : other_processes_) {
    write_file(data_file(collective.number, rank, process), collective.signature, collective.ranks[rank].bytes);
  }
}

// Queued work runs only when a host waits, and the host that waits may be in another process. So a thread looks for
// its files, and runs the streams here that it is waiting for.
void Clique::start_courier() {
  std::thread([weak = weak_from_this()] {
    while (true) {
      std::this_thread::sleep_for(std::chrono::microseconds(500));
      const Lock lock = lock_machine();
      const std::shared_ptr<Clique> clique = weak.lock();
      if (!clique) return;
      clique->deliver();
    }
  }).detach();
}

void Clique::deliver() {
  while (!open_.empty()) {
    Collective& collective = *open_.begin()->second;
    bool wanted = false;
    for (const auto& [rank, member] : members_) {
      if (member.process == getpid()) continue;
      std::string& bytes = collective.ranks[rank].bytes;
      const fs::path file = data_file(collective.number, rank, getpid());
      Signature signature{};
      if (auto arrived = read_file(file, signature); arrived && signature == collective.signature) {
        bytes = std::move(*arrived);
        fs::remove(file);
        wake_waiters();
      }
      wanted = wanted || !bytes.empty();
    }
    if (!wanted) return;
    bool complete = true;
    for (const Contribution& part : collective.ranks) {
      if (!poll(part.read)) poll(part.read);  // it takes a second look to make the work run
      complete = complete && !part.bytes.empty();
    }
    if (!complete) return;
    open_.erase(open_.begin());
  }
}

}  // namespace ds::sim
