// With channels last, the window under the kernel is a run of adjacent floats. So a convolution is a matrix product
// whose left operand has overlapping rows, and nothing is unfolded. Only padding and groups need a copy of the input.
#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/base/cpu/convert.h"
#include "kernels/base/cpu/gemm.h"
#include "kernels/base/cpu/micro_kernel.h"
#include "kernels/base/cpu/row_sums.h"
#include "kernels/conv1d/conv1d.h"
#include "kernels/epilogue/cpu_parts.h"

namespace ds::kernels {
namespace {

using namespace cpu;

// Some frames of one sequence, counted from its start, in one group of channels.
struct Conv1dTask {
  int32_t sequence, group;
  Range frames;
};

std::vector<Conv1dTask> conv1d_tasks(const Layout& layout, int32_t groups, int64_t most_frames, int64_t unit) {
  std::vector<Conv1dTask> tasks;
  for (int32_t group = 0; group < groups; ++group) {
    for (int32_t s = 0; s < layout.count(); ++s) {
      const Split pieces = Split::at_most({0, layout.length(s)}, most_frames, unit);
      for (int64_t i = 0; i < pieces.count(); ++i) tasks.push_back({s, group, pieces[i]});
    }
  }
  return tasks;
}

template <class T>
Strided<T> task_part(Strided<T> all, const Layout& layout, int32_t groups, const Conv1dTask& task) {
  return all.row_range(task.frames + layout.offset(task.sequence))
      .col_range(Range{task.group, task.group + 1} * (all.cols / groups));
}

// Rounding would cost a shallow filter more time than it saves. So would rotating a row for int8, if few outputs share
// it.
Precision precision_for(const Conv1dShape& shape, Precision wanted) {
  constexpr int64_t kLeastDepth = 32, kFewestOutputs = 128;
  if (shape.window_size() < kLeastDepth && wanted != Precision::fp16) return Precision::fp32;
  return wanted == Precision::int8 && shape.group_outputs() < kFewestOutputs ? float_precision_for(wanted) : wanted;
}

// The input as a matrix with a row of [kernel, group_inputs] for each output frame. In bf16 each frame is rounded once,
// however many windows it lies in.
class InputWindows {
 public:
  InputWindows(const Conv1dShape& shape, const Layout& layout, In x, Precision precision)
      : shape_(shape),
        layout_(layout),
        x_(x),
        type_(precision == Precision::bf16   ? DType::bf16
              : precision == Precision::int8 ? x.dtype
                                             : DType::f32) {}

  int64_t scratch_size(int64_t output_frames) const {
    return in_place() ? 0 : (output_frames * shape_.stride + shape_.kernel) * shape_.group_inputs();
  }

  Factor of(const Conv1dTask& outputs, float* scratch) const {
    const int64_t width = shape_.group_inputs(), first = outputs.frames.begin * shape_.stride - shape_.pad_before;
    const auto frame = [&](int64_t t) { return x_.at(layout_.offset(outputs.sequence) + t, outputs.group * width); };
    const int64_t copied = in_place() ? 0 : (outputs.frames.size() - 1) * shape_.stride + shape_.kernel;
    const size_t row_bytes = width * size_of(type_);
    for (int64_t i = 0; i < copied; ++i) {
      char* to = reinterpret_cast<char*>(scratch) + i * row_bytes;
      if (first + i >= 0 && first + i < layout_.length(outputs.sequence)) {
        convert_floats(frame(first + i), x_.view.dtype, width, to, type_);
      } else {
        std::memset(to, 0, row_bytes);
      }
    }
    return {in_place() ? static_cast<const void*>(frame(first)) : scratch, type_, outputs.frames.size(),
            shape_.window_size(), shape_.stride * width};
  }

 private:
  bool in_place() const {
    return shape_.groups == 1 && shape_.pad_before == 0 && shape_.pad_after == 0 && x_.view.dtype == type_;
  }

  const Conv1dShape& shape_;
  const Layout& layout_;
  Factor x_;
  DType type_;
};

// Calls visit(index in PyTorch's weight, index in one of [out_channels, kernel, group_inputs]) for every element.
template <class Visit>
void for_each_tap(CpuStream& stream, const Conv1dShape& shape, const Visit& visit) {
  const int64_t inputs = shape.group_inputs(), kernel = shape.kernel;
  stream.parallel_ranges(shape.out_channels, shape.window_size(), [&](Range outputs) {
    for (int64_t o = outputs.begin; o < outputs.end; ++o) {
      for (int64_t k = 0; k < kernel; ++k) {
        for (int64_t c = 0; c < inputs; ++c) visit((o * inputs + c) * kernel + k, (o * kernel + k) * inputs + c);
      }
    }
  });
}

// Each group's [group_outputs, window_size] of weights as a right operand, one after another.
class GroupFilters {
 public:
  GroupFilters(const Conv1dShape& shape, Order order, Precision precision)
      : shape_(shape),
        order_(order),
        precision_(precision),
        depth_(order == Order::transposed ? shape.window_size() : shape.group_outputs()),
        cols_(order == Order::transposed ? shape.group_outputs() : shape.window_size()) {}

  Packed of(const Buffer& memory, int64_t group) const {
    return {memory.as<float>() + group * Packed::size(depth_, cols_, precision_), depth_, cols_, precision_};
  }

  Buffer packed(CpuStream& stream, In weight) const {
    Buffer memory = stream.allocate_array<float>(shape_.groups * Packed::size(depth_, cols_, precision_));
    const Buffer reordered = stream.allocate_array<float>(weight.size());
    const Matrix taps{reordered.as<float>(), weight.rows, weight.cols};
    const float* stored = weight.as<float>();
    for_each_tap(stream, shape_, [&](int64_t from, int64_t to) { taps.data[to] = stored[from]; });
    for (int64_t g = 0; g < shape_.groups; ++g)
      pack(stream, taps.row_range(Range{g, g + 1} * shape_.group_outputs()), order_, of(memory, g));
    return memory;
  }

 private:
  const Conv1dShape& shape_;
  Order order_;
  Precision precision_;
  int64_t depth_, cols_;
};

// A task owns some input frames, and goes through every window that reaches them.
void set_conv1d_input_gradient(CpuStream& stream, const Conv1dBackward& a) {
  constexpr int64_t kWindowsAtOnce = 32, kFewestWindows = 192;
  const Conv1dShape& shape = a.shape;
  const int64_t width = shape.group_inputs(), row_stride = spread_stride(shape.window_size());
  const GroupFilters filters(shape, Order::as_is, precision_for(shape, a.precision));
  const Buffer packed = filters.packed(stream, a.weight);
  // Windows on the border of two tasks are computed twice, so a task is many kernels long.
  const auto tasks =
      conv1d_tasks(a.x_layout, shape.groups, std::max(kFewestWindows * shape.stride, int64_t{8} * shape.kernel), 1);
  stream.parallel_for_with_scratch(std::ssize(tasks), kWindowsAtOnce * row_stride, [&](int64_t index, float* scratch) {
    const Conv1dTask& task = tasks[index];
    const Matrix dx = task_part(matrix_of(a.dx), a.x_layout, shape.groups, task);
    for (int64_t r = 0; r < dx.rows; ++r) std::fill_n(dx.row(r), width, 0.0F);
    const Range padded = task.frames + shape.pad_before;
    const Range reaching{ceil_div(std::max<int64_t>(padded.begin - shape.kernel + 1, 0), shape.stride),
                         ceil_div(padded.end, shape.stride)};
    const Split pieces = Split::at_most(reaching & Range{0, a.y_layout.length(task.sequence)}, kWindowsAtOnce);
    for (int64_t p = 0; p < pieces.count(); ++p) {
      const Range outputs = pieces[p];
      const Matrix windows{scratch, outputs.size(), shape.window_size(), row_stride};
      multiply(task_part(matrix_of(a.dy), a.y_layout, shape.groups, {task.sequence, task.group, outputs}), Order::as_is,
               filters.of(packed, task.group), {}, {}, windows);
      for (int64_t t = outputs.begin; t < outputs.end; ++t) {
        const Range window = Range{0, shape.kernel} + t * shape.stride, owned = window & padded;
        for (int64_t frame = owned.begin; frame < owned.end; ++frame) {
          const float* term = windows.row(t - outputs.begin) + (frame - window.begin) * width;
          float* sum = dx.row(frame - padded.begin);
          for (int64_t c = 0; c < width; ++c) sum[c] += term[c];
        }
      }
    }
  });
}

void add_conv1d_weight_gradient(CpuStream& stream, const Conv1dBackward& a) {
  constexpr int64_t kFramesAtOnce = 3072;
  const Conv1dShape& shape = a.shape;
  const Precision precision = precision_for(shape, a.precision);
  const InputWindows windows(shape, a.x_layout, a.x, precision);
  const Buffer scratch = stream.allocate_array<float>(windows.scratch_size(kFramesAtOnce));
  const Buffer memory = stream.allocate_array<float>(a.weight.size());
  stream.zero(memory.data(), a.weight.size() * sizeof(float));
  const Matrix taps{memory.as<float>(), a.weight.rows, a.weight.cols};
  for (const Conv1dTask& task : conv1d_tasks(a.y_layout, shape.groups, kFramesAtOnce, 1)) {
    add_transposed_product(stream, task_part(matrix_of(a.dy), a.y_layout, shape.groups, task),
                           windows.of(task, scratch.as<float>()),
                           taps.row_range(Range{task.group, task.group + 1} * shape.group_outputs()), precision);
  }
  float* dweight = a.dweight.as<float>();
  for_each_tap(stream, shape, [&](int64_t to, int64_t from) { dweight[to] += taps.data[from]; });
}

}  // namespace

void run(CpuStream& stream, const Conv1dForward& a) {
  const Conv1dShape& shape = a.shape;
  const Precision precision = precision_for(shape, a.precision);
  const GroupFilters filters(shape, Order::transposed, precision);
  const auto packed = WeightCache::packed(stream, a.cache, precision, [&] { return filters.packed(stream, a.weight); });
  const InputWindows windows(shape, a.x_layout, a.x, precision);
  const Addend bias = a.bias.given() ? Addend::bias(a.bias.as<float>()) : Addend{};
  const ProductKernel& kernel = product_kernel(precision);
  constexpr int64_t kTaskFrames = 192;  // whole strips on every processor
  const auto tasks = conv1d_tasks(a.y_layout, shape.groups, kTaskFrames, kernel.rows);
  const Matrix y = sums_for(a.y);
  const WhenWhole finish = finishing(a.y, a.epilogue);
  const int64_t stride = spread_stride(shape.group_outputs()), sums_size = y.data == nullptr ? kTaskFrames * stride : 0;
  const auto run_task = [&](int64_t i, float* scratch) {
    const Conv1dTask& task = tasks[i];
    const Range cols = Range{task.group, task.group + 1} * shape.group_outputs();
    const Matrix sums = y.data == nullptr ? Matrix{scratch, task.frames.size(), cols.size(), stride}
                                          : task_part(y, a.y_layout, shape.groups, task);
    multiply(windows.of(task, scratch + sums_size), Order::as_is, filters.of(*packed, task.group), {},
             bias.from(0, cols.begin), sums);
    if (finish) finish(task.frames + a.y_layout.offset(task.sequence), cols, sums);
  };
  stream.parallel_for_with_scratch(std::ssize(tasks), sums_size + windows.scratch_size(kTaskFrames), run_task);
}

void run(CpuStream& stream, const Conv1dBackward& a) {
  if (a.dx.given()) set_conv1d_input_gradient(stream, a);
  add_conv1d_weight_gradient(stream, a);
  if (a.dbias.given()) add_column_sums(stream, matrix_of(a.dy), {a.dbias.as<float>()});
}

}  // namespace ds::kernels
