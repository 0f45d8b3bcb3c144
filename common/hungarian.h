// The Hungarian method: rows join one by one, each along the shortest path that ends in a free column. It allocates
// nothing and is constexpr, so that a GPU thread can run it too.
#pragma once

#include <cstdint>
#include <limits>

namespace ds {

struct HungarianColumn {
  static constexpr int32_t kFree = -1;

  int32_t owner = kFree;  // the row that it is paired with
  int32_t came_from = 0;
  double price = 0, owner_price = 0, distance = 0;
  bool reached = false;
};

// Gives each row a column, so that the sum of cost(row, column) is least. Needs rows <= columns, finite costs, and
// columns + 1 fresh elements in `state`, where it leaves each column's owner.
template <class Cost>
constexpr void pair_cheapest(int32_t rows, int32_t columns, const Cost& cost, HungarianColumn* state) {
  const int32_t root = columns;  // an extra column, where the joining row waits
  for (int32_t joining = 0; joining < rows; ++joining) {
    for (int32_t j = 0; j < columns; ++j) {
      state[j].distance = std::numeric_limits<double>::max();
      state[j].reached = false;
    }
    state[root] = {.owner = joining};
    int32_t at = root;
    while (state[at].owner != HungarianColumn::kFree) {
      state[at].reached = true;
      int32_t nearest = root;
      for (int32_t j = 0; j < columns; ++j) {
        if (state[j].reached) continue;
        const double through = cost(state[at].owner, j) - state[at].owner_price - state[j].price;
        if (through < state[j].distance) {
          state[j].distance = through;
          state[j].came_from = at;
        }
        if (nearest == root || state[j].distance < state[nearest].distance) nearest = j;
      }
      const double step = state[nearest].distance;
      for (int32_t j = 0; j <= columns; ++j) {
        if (state[j].reached) {
          state[j].owner_price += step;
          state[j].price -= step;
        } else {
          state[j].distance -= step;
        }
      }
      at = nearest;
    }
    for (; at != root; at = state[at].came_from) {
      state[at].owner = state[state[at].came_from].owner;
      state[at].owner_price = state[state[at].came_from].owner_price;
    }
  }
}

}  // namespace ds
