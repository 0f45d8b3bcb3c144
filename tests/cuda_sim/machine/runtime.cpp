// The calls of the CUDA runtime that we use. Any other is a link error.
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "tests/cuda_sim/machine/driver_waits.h"
#include "tests/cuda_sim/machine/dry_run.h"
#include "tests/cuda_sim/machine/graphs.h"
#include "tests/cuda_sim/machine/grid.h"
#include "tests/cuda_sim/machine/module.h"
#include "tests/cuda_sim/machine/streams.h"

struct CUevent_st {
  int device;
  bool timed;
  ds::sim::Fence recorded;
};

namespace ds::sim {
namespace {

constexpr size_t kMaxArgumentBytes = 4096;

thread_local cudaError_t last_error = cudaSuccess;

cudaError_t failed(cudaError_t error) { return last_error = error; }

bool exists(int device) { return device >= 0 && device < settings().devices; }

// What cudaFuncSetAttribute has granted a kernel on the current device.
size_t& shared_limit(const void* kernel) {
  auto& limits = immortal<std::map<std::pair<const void*, int>, size_t>>();
  return limits.try_emplace({kernel, current_device()}, kDefaultSharedBytes).first->second;
}

bool within(dim3 size, dim3 limit) {
  return std::min({size.x, size.y, size.z}) > 0 && size.x <= limit.x && size.y <= limit.y && size.z <= limit.z;
}

// One end of a copy.
void check_copy_end(const char* what, Range range, bool on_device, int device) {
  if (on_device) return require_on_device(what, range, device);
  if (device_of(range.data) >= 0) fault("{} is device memory, but its direction says host", what);
  if (!is_pinned(range)) ++tally().pageable_copies;
}

}  // namespace

cudaError_t launch(const KernelCall& call, dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  const Lock lock = lock_machine();
  const std::string& name = function_name(call.kernel);
  Queue& queue = local_queue_of(stream, name);
  driver_may_wait(name);
  if (!within(grid, {INT32_MAX, UINT16_MAX, UINT16_MAX}) || !within(block, {kMaxBlockThreads, kMaxBlockThreads, 64}) ||
      block.x * block.y * block.z > kMaxBlockThreads) {
    return failed(cudaErrorInvalidConfiguration);
  }
  if (shared_bytes > shared_limit(call.kernel) || call.closure.size() > kMaxArgumentBytes + sizeof call.kernel) {
    return failed(cudaErrorInvalidValue);
  }
  for (size_t i = 0; i < call.pointers.size(); ++i) {
    const Range start{call.pointers[i], 0};
    if (start.data == nullptr || is_pinned(start)) continue;
    require_on_device(fmt::format("argument {} of {}", i + 1, name), start, queue.device());
  }

  if (settings().lets_run && !settings().lets_run(name)) return cudaSuccess;

  // Any word of the arguments may be a pointer inside a struct.
  std::vector<const void*> words((call.closure.size() + sizeof(void*) - 1) / sizeof(void*));
  std::memcpy(words.data(), call.closure.data(), call.closure.size());
  const Grid shape{call.kernel, call.invoke, {}, grid, block, shared_bytes, static_cast<uint64_t>(tally().launches++)};
  queue.push({name, words, [shape, words] {
                Grid with_arguments = shape;
                with_arguments.closure = {words.data(), words.size() * sizeof(void*)};
                run_grid(with_arguments);
              }});
  return cudaSuccess;
}

}  // namespace ds::sim

using namespace ds::sim;  // the definitions below must be global

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA's names are not in our style

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorNoDevice: return "no CUDA-capable device is detected";
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    case cudaErrorNotReady: return "device not ready";
    default: return "an error that the simulator never returns";
  }
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (settings().devices == 0) return failed(cudaErrorNoDevice);  // and the count stays unwritten
  *count = settings().devices;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (!exists(device)) return failed(cudaErrorInvalidDevice);
  current_device() = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (!exists(device)) return failed(cudaErrorInvalidDevice);
  *properties = {};
  settings().name.copy(properties->name, sizeof properties->name - 1);
  properties->uuid.bytes[0] = static_cast<char>(physical_gpu(device));
  properties->major = settings().generation;
  properties->multiProcessorCount = 2;
  properties->totalGlobalMem = kDeviceBytes;
  properties->warpSize = kWarpSize;
  properties->maxThreadsPerBlock = kMaxBlockThreads;
  properties->sharedMemPerBlock = kDefaultSharedBytes;
  properties->sharedMemPerBlockOptin = max_shared_bytes();
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  const Lock lock = lock_machine();
  driver_may_wait(function_name(kernel));
  *attributes = {};
  attributes->ptxVersion = ptx_version();
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  const Lock lock = lock_machine();
  driver_may_wait(__func__);
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) not_imitated("this attribute of a kernel");
  if (static_cast<size_t>(value) > max_shared_bytes()) return failed(cudaErrorInvalidValue);
  shared_limit(kernel) = static_cast<size_t>(value);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** data, size_t bytes) {
  Lock lock = lock_machine();
  *data = nullptr;
  if (bytes == 0) return cudaSuccess;
  driver_may_wait(__func__);
  refuse_in_own_capture(__func__);
  ++tally().device_allocations;
  *data = allocate_device(current_device(), bytes);
  if (*data == nullptr) {
    wait_for_device(lock, current_device());  // freed memory may be waiting for queued work
    *data = allocate_device(current_device(), bytes);
  }
  return *data != nullptr ? cudaSuccess : failed(cudaErrorMemoryAllocation);
}

cudaError_t cudaFree(void* data) {
  const Lock lock = lock_machine();
  driver_may_wait(__func__);
  refuse_in_own_capture(__func__);
  if (data != nullptr) free_after_queued_work(data);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** data, size_t bytes) {
  const Lock lock = lock_machine();
  *data = nullptr;
  if (bytes == 0) return cudaSuccess;
  driver_may_wait(__func__);
  refuse_in_own_capture(__func__);
  ++tally().pinned_allocations;
  *data = allocate_pinned(bytes);
  return *data != nullptr ? cudaSuccess : failed(cudaErrorMemoryAllocation);
}

cudaError_t cudaFreeHost(void* data) {
  const Lock lock = lock_machine();
  driver_may_wait(__func__);
  refuse_in_own_capture(__func__);
  if (data != nullptr) free_pinned(data);
  return cudaSuccess;
}

// A copy from pageable memory may or may not block, so this one never does.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
  const Lock lock = lock_machine();
  Queue& queue = local_queue_of(stream, "cudaMemcpyAsync");
  if (kind == cudaMemcpyDefault) not_imitated("cudaMemcpyDefault");
  if (bytes == 0) return cudaSuccess;
  const bool within_device = kind == cudaMemcpyDeviceToDevice;
  const Range destination{to, bytes}, source{from, bytes};
  check_copy_end("the destination of cudaMemcpyAsync", destination, within_device || kind == cudaMemcpyHostToDevice,
                 queue.device());
  check_copy_end("the source of cudaMemcpyAsync", source, within_device || kind == cudaMemcpyDeviceToHost,
                 queue.device());
  if (destination.overlaps(source)) fault("the two ends of cudaMemcpyAsync overlap");
  const bool pinned = is_pinned(destination) || is_pinned(source);
  if (!within_device && !pinned) refuse_if_captured(queue, "cudaMemcpyAsync with pageable memory");
  ++tally().copies;
  if (kind == cudaMemcpyDeviceToHost) tally().bytes_downloaded += static_cast<int64_t>(bytes);
  queue.push({"cudaMemcpyAsync", {to, from}, [=] {
                if (pinned && !is_pinned(destination) && !is_pinned(source)) {
                  fault("pinned memory was freed before the copy that uses it had run");
                }
                const char* name = within_device ? "copy" : kind == cudaMemcpyHostToDevice ? "upload" : "download";
                if (dry_run::count_copy(name, bytes, within_device ? 2 : 1)) std::memcpy(to, from, bytes);
                tally().bytes_copied += static_cast<int64_t>(bytes);
              }});
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t stream) {
  const Lock lock = lock_machine();
  Queue& queue = local_queue_of(stream, "cudaMemsetAsync");
  if (bytes == 0) return cudaSuccess;
  require_on_device("the destination of cudaMemsetAsync", {data, bytes}, queue.device());
  queue.push({"cudaMemsetAsync", {data}, [=] {
                if (dry_run::count_copy("zero", bytes, 1)) std::memset(data, value, bytes);
              }});
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags: there is no default stream to block*/) {
  const Lock lock = lock_machine();
  *stream = create_stream(current_device());
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const Lock lock = lock_machine();
  destroy_stream(stream);
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  Lock lock = lock_machine();
  ++tally().host_waits;
  refuse_in_own_capture(__func__);
  wait_for(lock, end_of(stream, __func__));
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  const Lock lock = lock_machine();
  refuse_in_own_capture(__func__);
  return poll(end_of(stream, __func__)) ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaDeviceSynchronize() {
  Lock lock = lock_machine();
  driver_may_wait(__func__);
  refuse_beside_any_capture(__func__);
  ++tally().host_waits;
  wait_for_device(lock, current_device());
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{current_device(), (flags & cudaEventDisableTiming) == 0, {}};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const Lock lock = lock_machine();
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const Lock lock = lock_machine();
  Queue& queue = queue_of(stream, "cudaEventRecord");
  if (queue.device() != event->device) {
    fault("an event of device {} is recorded on a stream of device {}", event->device, queue.device());
  }
  event->recorded = end_of(stream, __func__);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags: for graphs*/) {
  const Lock lock = lock_machine();
  queue_of(stream, "cudaStreamWaitEvent").push_gate([fence = event->recorded] { return fence.advance(); });
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  Lock lock = lock_machine();
  refuse_in_own_capture(__func__);
  const Fence fence = event->recorded;  // another thread may record it again while this one waits
  if (fence.reached()) return cudaSuccess;
  ++tally().host_waits;
  wait_for(lock, fence);
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  const Lock lock = lock_machine();
  refuse_in_own_capture(__func__);
  return poll(event->recorded) ? cudaSuccess : cudaErrorNotReady;
}

// Nothing here is timed, so the answer is always zero.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  const Lock lock = lock_machine();
  for (cudaEvent_t event : {start, end}) {
    if (!event->timed || !event->recorded.queue)
      fault("cudaEventElapsedTime needs events that were recorded with timing");
    if (!event->recorded.reached()) return failed(cudaErrorNotReady);
  }
  *milliseconds = 0;
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
