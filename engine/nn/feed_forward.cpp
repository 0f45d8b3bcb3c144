#include "engine/nn/feed_forward.h"

namespace ds {

FeedForward::FeedForward(const Scope& scope, const FeedForwardSpec& spec)
    : widen_(scope.adaptable() / spec.widen_name, spec.width, spec.hidden, spec.bias, spec.stored),
      narrow_(scope.adaptable() / spec.narrow_name, spec.hidden, spec.width, spec.bias, spec.stored),
      activation_(spec.activation),
      hidden_dropout_(spec.hidden_dropout) {}

Var FeedForward::operator()(Context& ctx, Var x, const Epilogue& then) const {
  const DropoutRule dropout = hidden_dropout_ ? DropoutRule(*hidden_dropout_) : DropoutRule();
  // This frees an input that nobody else holds.
  x = widen_(ctx, x, {.activation = activation_, .dropout = dropout, .storage = Storage::factor});
  return narrow_(ctx, x, then);
}

}  // namespace ds
