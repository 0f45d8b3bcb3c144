#include "engine/ops/lstm_cell.h"

#include "engine/ops/checks.h"
#include "kernels/elementwise/lstm_cell.h"

namespace ds {

Var lstm_cell(Context& ctx, const Var& gates, const Var& cell) {
  ctx.require_local("lstm_cell", gates, cell);
  require_rank("lstm_cell", "the cell state", cell.value(), 2);
  require_shape("lstm_cell", "the matrix of gates", gates.value(), {cell.rows(), 4 * cell.cols()});
  const Tensor y = ctx.empty({cell.rows(), 2 * cell.cols()});
  ctx.launch(kernels::LstmCellForward{.gates = gates.value(), .cell = cell.value(), .y = y});
  return ctx.record(y, gates.layout(), {gates, cell}, [gates, cell](Context& c, const Tensor& dy) {
    const Tensor dgates = c.empty(gates.shape()), dcell = c.empty(cell.shape());
    c.launch(kernels::LstmCellBackward{
        .gates = gates.value(), .cell = cell.value(), .dy = dy, .dgates = dgates, .dcell = dcell});
    gates.gradient().add(c.stream(), dgates);
    cell.gradient().add(c.stream(), dcell);
  });
}

}  // namespace ds
