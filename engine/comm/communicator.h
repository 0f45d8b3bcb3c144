#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/core/flat_range.h"
#include "engine/core/tensor.h"

namespace ds {

// A rank's part of `count` values. The parts are equal, as NCCL needs them, but the last also takes what is left over.
inline FlatRange part_of_rank(int64_t count, int rank, int ranks) {
  const int64_t each = count / ranks, first = rank * each;
  return {first, rank + 1 == ranks ? count - first : each};
}

// One rank's link to the others. A rank is a thread that owns one device, and ranks meet nowhere else.
//
// Every rank must make the same calls in the same order, with tensors of the same size and type (f32 or f64) on its own
// device. All ranks get the same bits, and the same bits on every run. A call throws, naming the rank at fault, if
// another rank has failed or does not arrive in time.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual Stream& stream() const = 0;
  // What carries tensors: "nothing", "shared memory", "MPI" or "NCCL".
  virtual std::string_view transport() const = 0;

  // Sums in place. Work queued on the stream afterwards sees the sum.
  virtual void all_reduce(const Tensor& tensor) = 0;
  // The same, but it may overlap the work queued after it. The tensor is off limits until finish_all_reduces().
  virtual void start_all_reduce(const Tensor& tensor) = 0;
  // The same, but a rank gets the sum only in its own part_of_rank(). The rest of its tensor is then undefined.
  virtual void start_reduce_scatter(const Tensor& tensor) = 0;
  virtual void finish_all_reduces() = 0;
  // Every rank gets each rank's bits in that rank's part_of_rank(). The values may also be of 16 bits.
  virtual void all_gather_parts(const Tensor& tensor) = 0;
  // Every rank gets rank 0's bits.
  virtual void broadcast(const Tensor& tensor) = 0;

  // Host bytes of any length from each rank, in rank order. It does not wait for the device.
  virtual std::vector<std::string> all_gather(std::string_view bytes) = 0;

  // Stream::wait() for a stream that may hold collectives: it gives up when another rank has failed.
  virtual void wait() = 0;
  // How long this rank's thread has waited for other ranks so far.
  virtual double seconds_waited() const = 0;
};

// The only rank of its run.
class SoloCommunicator final : public Communicator {
 public:
  explicit SoloCommunicator(Stream& stream) : stream_(stream) {}

  int rank() const override { return 0; }
  int size() const override { return 1; }
  Stream& stream() const override { return stream_; }
  std::string_view transport() const override { return "nothing"; }
  void all_reduce(const Tensor& tensor) override { require_on(stream_.device(), "all_reduce", tensor); }
  void start_all_reduce(const Tensor& tensor) override { all_reduce(tensor); }
  void start_reduce_scatter(const Tensor& tensor) override { require_on(stream_.device(), "reduce_scatter", tensor); }
  void finish_all_reduces() override {}
  void all_gather_parts(const Tensor& tensor) override { require_on(stream_.device(), "all_gather_parts", tensor); }
  void broadcast(const Tensor& tensor) override { require_on(stream_.device(), "broadcast", tensor); }
  std::vector<std::string> all_gather(std::string_view bytes) override { return {std::string(bytes)}; }
  void wait() override { stream_.wait(); }
  double seconds_waited() const override { return 0; }

 private:
  Stream& stream_;
};

}  // namespace ds
