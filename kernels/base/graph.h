#pragma once

#include <functional>

namespace ds::kernels {

// Work that a stream records once and then repeats for the price of one launch. Its addresses, sizes and arguments are
// frozen, so whatever varies must be read from device memory. The graph owns the buffers and tables that the work takes
// from the stream. All else that the work touches must stay where it is, and the stream must outlive the graph.
class Graph {
 public:
  using Work = std::function<void()>;

  virtual ~Graph() = default;

  // Runs the work as usual. That makes what is made on first use, and shows which buffers the work needs.
  virtual void rehearse(const Work& work) = 0;
  // Records the same work without running it. Returns false, with the stream as it was, if the work uploads, downloads,
  // waits or throws Error, if memory is short, or if the driver refuses.
  virtual bool capture(const Work& work) = 0;
  // Queues what was captured.
  virtual void launch() = 0;
};

}  // namespace ds::kernels
