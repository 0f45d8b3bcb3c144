// Every op gets the same checks. To test one, describe its cases and write DS_OP_TESTS(Swish, swish_cases()).
#pragma once

#include "tests/support/device/on_each_device.h"
#include "tests/support/device/op_case.h"

namespace ds::test {

// Outputs match the reference in both modes, and gradients its finite differences. Gradients are added, not set, and
// dx may be left out. A GPU agrees with the CPU.
void expect_matches_definition(Stream& stream, const OpCases& cases);
// Any one operand on another device gives an error that names the op and both devices.
void expect_refuses_foreign_tensors(Stream& stream, const OpCase& c);
// In inference a sequence gives the same alone as in its batch, with and without cached weights.
void expect_ignores_batch_mates(Stream& stream, const OpCases& cases);
// A second run gives the same bits: in reused memory and, on the CPU, with 2, 3 and 5 threads.
void expect_repeats(Stream& stream, const OpCases& cases);
// On a GPU, in bf16 and in fp16, on operands that are rounded to those: outputs match the reference, and gradients the
// CPU's in fp32, within a few roundings or, for an exact case, exactly. P4 and P5 hold.
void expect_matches_definition_in_16_bits(Stream& stream, const OpCases& cases);

}  // namespace ds::test

#define DS_NARROW_OP_TESTS(Name, cases) \
  TEST_P(OnEachGpu, Name##MatchesItsDefinitionIn16Bits) { expect_matches_definition_in_16_bits(stream(), cases); }

#define DS_OP_TESTS(Name, cases)                                                                                       \
  TEST_P(OnEachDevice, Name##MatchesItsDefinition) { expect_matches_definition(stream(), cases); }                     \
  TEST_P(OnEachDevice, P3##Name##RefusesForeignTensors) { expect_refuses_foreign_tensors(stream(), (cases).front()); } \
  TEST_P(OnEachDevice, P4##Name##IgnoresBatchMates) { expect_ignores_batch_mates(stream(), cases); }                   \
  TEST_P(OnEachDevice, P5##Name##Repeats) { expect_repeats(stream(), cases); }
