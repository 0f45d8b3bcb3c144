#include "engine/comm/mpi_cluster.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <deque>
#include <exception>
#include <mutex>

#include "common/error.h"
#include "engine/comm/mpi_library.h"
#include "engine/comm/process_link.h"

namespace ds::comm {
namespace {

constexpr int kNoteTag = 0;
constexpr int kLastTag = 32767;                      // that every MPI accepts
constexpr size_t kLongestMessage = size_t{1} << 30;  // a count is an int

// mpirun and Slurm send SIGCONT before they end a job. Unlike SIGTERM, the programs have no use for it.
std::atomic<bool> kill_warning = false;

void watch_for_kill_warning() {
  struct sigaction action {};
  action.sa_handler = [](int) { kill_warning = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGCONT, &action, nullptr);
}

class MpiCluster final : public Cluster, private ProcessLink {
 public:
  explicit MpiCluster(const Launch& launch) : seconds_to_kill_(launch.seconds_from_warning_to_kill) {
    int provided = 0;
    DS_MPI(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    if (provided < MPI_THREAD_SERIALIZED) fail("this Open MPI was built without support for threads. Install another.");
    DS_MPI(MPI_Comm_set_errhandler, mpi().world, mpi().errors_return);
    DS_MPI(MPI_Comm_rank, mpi().world, &process_);
    DS_MPI(MPI_Comm_size, mpi().world, &processes_);
    if (processes_ != launch.processes) launch.refuse_separate_copies();
    find_local_processes();
    gather_hosts();
    silence_mpi_warnings();
    outlived_before_ = outlive_dead_processes(true);
    watch_for_kill_warning();
  }

  // Finalising waits for every process. One that fails alone just exits, and the launcher then ends the others.
  // NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now
  ~MpiCluster() override {
    const bool all_leave =
        ending_ == Ending::success ? std::uncaught_exceptions() == 0 : ending_ != Ending::process_lost;
    if (!all_leave) return;
    outlive_dead_processes(outlived_before_);
    mpi().MPI_Finalize();
  }

  int process() const override { return process_; }
  int processes() const override { return processes_; }
  std::vector<int> local_processes() const override { return local_processes_; }
  ProcessLink* link() override { return this; }

 private:
  using HostName = std::array<char, MPI_MAX_PROCESSOR_NAME>;

  struct Pending {
    int process;
    SharedBytes buffer;
    MPI_Request request = nullptr;
    bool lost = false;  // it failed, and so never finishes
  };

  void find_local_processes() {
    MPI_Comm machine = nullptr;
    DS_MPI(MPI_Comm_split_type, mpi().world, MPI_COMM_TYPE_SHARED, process_, mpi().no_info, &machine);
    int count = 0;
    DS_MPI(MPI_Comm_size, machine, &count);
    local_processes_.resize(count);
    DS_MPI(MPI_Allgather, &process_, sizeof process_, mpi().byte, local_processes_.data(), sizeof process_, mpi().byte,
           machine);
    DS_MPI(MPI_Comm_free, &machine);
  }

  void gather_hosts() {
    HostName own{};
    int length = 0;
    DS_MPI(MPI_Get_processor_name, own.data(), &length);
    hosts_.resize(processes_);
    DS_MPI(MPI_Allgather, own.data(), sizeof own, mpi().byte, hosts_.data(), sizeof own, mpi().byte, mpi().world);
  }

  std::string host(int process) const override { return hosts_[process].data(); }

  void post(int to, const std::string& note) override {
    const std::lock_guard lock(mutex_);
    drop_finished(notes_);
    const auto copy = std::make_shared<std::vector<char>>(note.begin(), note.end());
    start(notes_, mpi().MPI_Isend, to, kNoteTag, {copy, 0, note.size()});
  }

  std::optional<std::string> collect(int from) override {
    const std::lock_guard lock(mutex_);
    int arrived = 0, length = 0;
    MPI_Status status;
    if (!reached(mpi().MPI_Iprobe(from, kNoteTag, mpi().world, &arrived, &status), from) || arrived == 0)
      return std::nullopt;
    DS_MPI(MPI_Get_count, &status, mpi().byte, &length);
    std::string note(length, '\0');
    // A note is short enough to have come whole, so this does not wait.
    if (!reached(mpi().MPI_Recv(note.data(), length, mpi().byte, from, kNoteTag, mpi().world, MPI_STATUS_IGNORE), from))
      return std::nullopt;
    return note;
  }

  void start_send(int to, RandomKey key, const Region& region) override {
    const std::lock_guard lock(mutex_);
    start(transfers_, mpi().MPI_Isend, to, tag_for(key), region);
  }

  void start_receive(int from, RandomKey key, const Region& region) override {
    const std::lock_guard lock(mutex_);
    start(transfers_, mpi().MPI_Irecv, from, tag_for(key), region);
  }

  std::optional<int> awaited_process() override {
    const std::lock_guard lock(mutex_);
    drop_finished(transfers_);
    return transfers_.empty() ? std::nullopt : std::optional(transfers_.front().process);
  }

  bool take_kill_warning() override { return kill_warning.exchange(false); }
  double seconds_from_warning_to_kill() const override { return seconds_to_kill_; }

  void end_run(Ending ending) override {
    const std::lock_guard lock(mutex_);
    given_up_.insert(given_up_.end(), transfers_.begin(), transfers_.end());
    transfers_.clear();
    ++runs_;
    ending_ = ending;
  }

  int tag_for(RandomKey key) const { return kNoteTag + 1 + static_cast<int>((key / runs_).bits() % kLastTag); }

  // False for a dead process. That is not thrown: ProcessWatch finds it by its silence, under any release of Open MPI.
  bool reached(int status, int process) const {
    if (status == MPI_SUCCESS) return true;
    if (status != kProcessFailed)
      check_mpi(status, fmt::format("a transfer with process {} on {}", process, host(process)).c_str());
    return false;
  }

  template <class Function>
  void start(std::deque<Pending>& list, Function send_or_receive, int process, int tag, const Region& region) const {
    for (size_t done = 0; done < region.bytes; done += kLongestMessage) {
      Pending pending{process, region.buffer};
      const auto bytes = static_cast<int>(std::min(kLongestMessage, region.bytes - done));
      pending.lost = !reached(send_or_receive(region.buffer->data() + region.offset + done, bytes, mpi().byte, process,
                                              tag, mpi().world, &pending.request),
                              process);
      list.push_back(std::move(pending));
    }
  }

  void drop_finished(std::deque<Pending>& list) const {
    while (!list.empty() && !list.front().lost) {
      Pending& first = list.front();
      int finished = 0;
      const int status = mpi().MPI_Test(&first.request, &finished, MPI_STATUS_IGNORE);
      first.lost = status != MPI_SUCCESS;
      if (!reached(status, first.process) || finished == 0) return;
      list.pop_front();
    }
  }

  const double seconds_to_kill_;
  bool outlived_before_ = false;
  int process_ = 0, processes_ = 0;
  std::vector<int> local_processes_;
  std::vector<HostName> hosts_;

  std::mutex mutex_;  // one thread at a time may call MPI
  std::deque<Pending> notes_, transfers_, given_up_;
  uint64_t runs_ = 0;  // in each tag, so that the leftovers of a failed run do not meet the next one's transfers
  Ending ending_ = Ending::success;
};

}  // namespace

std::unique_ptr<Cluster> join_mpi_cluster(const Launch& launch) { return std::make_unique<MpiCluster>(launch); }

}  // namespace ds::comm
