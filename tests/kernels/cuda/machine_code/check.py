"""Checks that nvcc has made of our kernels what their speed depends on. Usage: check.py LIBRARY"""

import re
import subprocess
import sys
import unittest
from dataclasses import dataclass
from functools import cache

ATTENTION = "tensor_core_attention"
# Each in the form that takes 16 bytes at a time.
ROW_KERNELS = (
    "accumulate<8>",
    "add_and_normalize",
    "add_and_normalize_gradient",
    "add_query_biases<8>",
    "add_to_rows<8>",
    "apply_epilogue<8>",
    "channel_norm_gradient<8>",
    "depthwise_filter_gradient<8>",
    "epilogue_gradient<8>",
    "filter_bins<8>",
    "filter_time_tiles",
    "glu<8>",
    "glu_gradient<8>",
    "hardtanh<8>",
    "hardtanh_gradient<8>",
    "join_query_gradients<8>",
    "max_pool<8>",
    "move_row_runs<8>",
    "normalize_channels<StoredSource<8> >",
    "pack_frames<8>",
    "pass_to_winners<8>",
    "store_in_cache<8>",
    "sum_channel_gradients<8>",
    "sum_channel_powers<StoredSource<8> >",
    "sum_narrow_columns",
    "take_rows<8>",
    "unpack_frames<8>",
)
FAST_CHIPS = ("sm_80", "sm_90")
REGISTERS_OF_A_MULTIPROCESSOR = 1 << 16
# An integer division of any width starts with a reciprocal that it rounds up. A float one checks its operands.
DIVISION = re.compile(r"I2F(\.\w+)*\.RP|FCHK")


@dataclass(frozen=True)
class Kernel:
    name: str
    code: dict[int, str]  # by address

    def loops(self) -> list[str]:
        """The text between each backward branch and its target."""
        branches = ((at, re.search(r"\bBRA\b.*0x(\w+)", text)) for at, text in self.code.items())
        spans = [(int(target[1], 16), at) for at, target in branches if target and int(target[1], 16) < at]
        return ["\n".join(text for at, text in self.code.items() if first <= at <= last) for first, last in spans]

    def text(self) -> str:
        return "\n".join(self.code.values())


def cuobjdump(*arguments: str) -> str:
    return subprocess.run(["cuobjdump", *arguments, sys.argv[1]], check=True, stdout=subprocess.PIPE, text=True).stdout


def short_names(symbols: list[str]) -> list[str]:
    names = subprocess.run(["c++filt", "-p", *symbols], check=True, stdout=subprocess.PIPE, text=True).stdout
    return [re.sub(r"(\w+|\(anonymous namespace\))::", "", name) for name in names.splitlines()]


@cache
def kernels(chip: str) -> list[Kernel]:
    parts = re.split(r"Function : (\S+)", cuobjdump("-sass", "-arch", chip))
    bodies = (re.findall(r"/\*([0-9a-f]{4,})\*/\s+(.*?);", body) for body in parts[2::2])
    return [
        Kernel(name, {int(at, 16): text for at, text in body})
        for name, body in zip(short_names(parts[1::2]), bodies, strict=True)
    ]


class MachineCode(unittest.TestCase):
    def attention(self, chip: str) -> list[Kernel]:
        found = [kernel for kernel in kernels(chip) if kernel.name.startswith(ATTENTION)]
        self.assertGreaterEqual(len(found), 3, chip)
        return found

    def row_kernels(self, chip: str) -> list[Kernel]:
        found = [kernel for kernel in kernels(chip) if kernel.name in ROW_KERNELS]
        self.assertCountEqual([kernel.name for kernel in found], ROW_KERNELS, chip)
        return found

    def test_attention_multiplies_on_tensor_cores_while_it_loads(self) -> None:
        for chip in FAST_CHIPS:
            for kernel in self.attention(chip):
                with self.subTest(chip=chip, kernel=kernel.name):
                    self.assertTrue(
                        any(all(name in loop for name in ("HMMA", "LDSM", "LDGSTS")) for loop in kernel.loops())
                    )

    def test_eight_warps_of_attention_fit_a_multiprocessor(self) -> None:
        """Their shared memory is bounded when they are compiled."""
        for chip in FAST_CHIPS:
            found = re.findall(rf"Function \S*{ATTENTION}\S*:\s+REG:(\d+)", cuobjdump("-res-usage", "-arch", chip))
            self.assertEqual(len(found), len(self.attention(chip)))
            self.assertLessEqual(8 * 32 * max(map(int, found)), REGISTERS_OF_A_MULTIPROCESSOR)

    def test_row_kernels_load_128_bits_and_do_not_divide_in_a_loop(self) -> None:
        for chip in FAST_CHIPS:
            for kernel in self.row_kernels(chip):
                with self.subTest(chip=chip, kernel=kernel.name):
                    loops = "\n".join(kernel.loops())
                    self.assertTrue(re.search(r"LDG\S*\.128", loops))
                    self.assertIsNone(DIVISION.search(loops))

    def test_a_division_would_be_seen(self) -> None:
        (plain,) = (kernel for kernel in kernels("sm_90") if kernel.name == "copy_columns")
        self.assertIsNotNone(DIVISION.search("\n".join(plain.loops())))

    def test_fast_kernels_keep_everything_in_registers(self) -> None:
        """A spill in any kernel fails the build. This also finds an array that had to go to local memory."""
        for chip in FAST_CHIPS:
            for kernel in self.attention(chip) + self.row_kernels(chip):
                with self.subTest(chip=chip, kernel=kernel.name):
                    self.assertIsNone(re.search(r"\b(STL|LDL)\b", kernel.text()))

    def test_turing_has_every_kernel_and_later_chips_have_ptx(self) -> None:
        def symbols(chip: str) -> list[str]:
            return re.findall(r"Function (\S+):", cuobjdump("-res-usage", "-arch", chip))

        self.assertGreater(len(symbols("sm_75")), 50)
        self.assertCountEqual(symbols("sm_75"), symbols("sm_90"))
        self.assertIn("sm_80.ptx", cuobjdump("--list-ptx"))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
