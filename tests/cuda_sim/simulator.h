// What a test can set and read in the CUDA simulator. See docs/contributing.md.
//
// Blocks run one at a time, each thread is a fiber, and memory starts as NaN. sim_tests compiles the kernels plainly,
// sim_checked_tests with the access checker, which finds races, and sim_asan_tests with ASan and UBSan. A finding
// prints a line that starts with "CUDA simulator:", and aborts. In gdb, use `handle SIGSEGV nostop noprint`.
//
// It imitates only what dsengine calls; shim/cuda_language.h lists the built-ins. It does not see __restrict__,
// register use, the size of static shared memory, memcpy in a kernel, or a race of streams that neither policy exposes.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace ds::sim {

// Queued work runs only when the host waits. The policy says which work runs then.
enum class StreamPolicy {
  awaited_only,  // the least that CUDA allows: finds reads that come too early
  others_first,  // everything, the awaited stream last: finds overwrites that come too early
};

// A way in which one GPU is wrong, for tests of the check at start-up.
enum class Defect {
  none,
  drops_bias,          // cuBLASLt leaves the bias out
  refuses_bias,        // cuBLASLt fails
  refuses_narrow_rnn,  // cudnnRNNForward fails in 16 bits
  stale_graphs,        // a graph runs only at its first launch
};

struct Settings {
  int devices = 4;    // $DS_SIM_DEVICES
  int first_gpu = 0;  // $DS_SIM_FIRST_GPU: which of the machine's GPUs is device 0 in this process
  StreamPolicy policy = StreamPolicy::awaited_only;  // $DS_SIM_STREAMS: awaited-only or others-first
  uint64_t seed = 0;                                 // $DS_SIM_SEED: the order of blocks and threads
  int generation = 8;                                // the major compute capability
  int newest_ptx = 80;                               // the build's newest virtual architecture, as in compute_80
  bool graphs_fit = true;                            // or else cudaGraphInstantiate finds no memory
  std::string name = "CUDA simulator (not a GPU)";   // $DS_SIM_NAME: of each device
  std::chrono::milliseconds patience{30'000};        // how long a wait may go with nothing queued by any thread
  std::function<void(int rank)> before_collective;  // runs in each call of one, so that a test can hold a rank up there

  Defect defect = Defect::none;    // $DS_SIM_DEFECT: drops-bias or refuses-bias
  int defective_gpu = 0;           // $DS_SIM_DEFECTIVE_GPU, counted as first_gpu is
  size_t latest_cudnn = SIZE_MAX;  // a later one gives this as its version
  // Hears of each launch. If it returns false, the kernel silently does nothing.
  std::function<bool(const std::string& kernel)> lets_run;
};

// Change these only while no other thread uses the simulator.
Settings& settings();

// Totals over all devices since the process began.
struct Counters {
  int64_t launches = 0;
  int64_t device_allocations = 0;
  int64_t pinned_allocations = 0;
  int64_t pageable_copies = 0;
  int64_t host_waits = 0;     // synchronisations of a stream, of a device, or of an event that was still pending
  int64_t library_calls = 0;  // that queue work
  int64_t bytes_copied = 0;   // by copies that have run
  int64_t copies = 0;
  int64_t bytes_downloaded = 0;
  int64_t graphs_made = 0;
  int64_t graph_launches = 0;  // what a graph holds is counted only when it is captured

  friend Counters operator-(const Counters& a, const Counters& b) {
    return {a.launches - b.launches,
            a.device_allocations - b.device_allocations,
            a.pinned_allocations - b.pinned_allocations,
            a.pageable_copies - b.pageable_copies,
            a.host_waits - b.host_waits,
            a.library_calls - b.library_calls,
            a.bytes_copied - b.bytes_copied,
            a.copies - b.copies,
            a.bytes_downloaded - b.bytes_downloaded,
            a.graphs_made - b.graphs_made,
            a.graph_launches - b.graph_launches};
  }
};

Counters counters();

struct Traffic {
  int64_t calls = 0;
  int64_t bytes = 0;  // of device memory, read and written. What one call reads twice counts once
};

// While one exists, work is counted and not done, so that a model of any size fits. Results mean nothing, and a stream
// must not outlive it. It needs the build with the access checker. A library call counts its operands once, and
// a kernel is extrapolated from up to 48 of its blocks. What one call reads several times counts once.
class DryRun {
 public:
  DryRun();
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;
  ~DryRun();

  // By the name of the kernel or the call, for the work that has run since this was last asked.
  std::map<std::string, Traffic> take();

 private:
  std::map<std::string, Traffic> traffic_;
};

}  // namespace ds::sim
