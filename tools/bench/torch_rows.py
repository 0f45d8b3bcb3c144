#!/usr/bin/env python3
"""Times several rows in one process, since PyTorch takes long to start. Each argument is torch_baseline.py's options.

It prints {"row": REPORT} for each, as soon as that is known. The report of a row that fails is {"error": TEXT}.

  torch_rows.py "--model eend --mode train" "--model eend --mode infer"
"""

import argparse
import gc
import json
import shlex
import traceback

import torch
from torch_baseline import measure, parse_arguments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="+")
    for row in parser.parse_args().rows:
        try:
            report = measure(parse_arguments(shlex.split(row)))
        except Exception as error:  # such as too little memory, which the next row may not meet
            traceback.print_exc()
            report = {"error": repr(error)[:300]}
        print(f"\n{json.dumps({'row': report})}", flush=True)  # a library's message may have left its line open
        gc.collect()
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
