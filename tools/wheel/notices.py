#!/usr/bin/env python3
"""Adds to an unpacked wheel the licence and the source of each library in it.

Usage: notices.py WHEEL_FOLDER OWN_BUILD...
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

# Their code is compiled into ours.
HEADERS = ["libboost1.*-dev", "libcli11-dev", "libeigen3-dev", "libhwy-dev", "nlohmann-json3-dev"]
PREFACE = """This wheel holds the libraries below, beside dsengine. The source of each is Debian's package of that
name and version, at https://snapshot.debian.org/package/NAME/VERSION/. Those under the LGPL are shared libraries in
dsengine.libs, which you may replace. A build for GPUs also holds NVIDIA's CUDA runtime, under the CUDA Toolkit's
licence.
"""


def output_of(*command: str) -> list[str]:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()


def main() -> None:
    wheel, *own_builds = map(Path, sys.argv[1:])
    folder = next(wheel.glob("*.dist-info")) / "licenses/bundled"
    folder.mkdir(parents=True)
    for build in own_builds:
        shutil.copy(build / "NOTICE", folder / build.name)

    packages = set(HEADERS)
    for library in (wheel / "dsengine.libs").iterdir():
        name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)
        built_in = [build.name for build in own_builds if (build / "lib" / name).exists()]
        if not built_in:
            packages.add(output_of("dpkg-query", "--search", f"*/{name}")[0].partition(":")[0])
        elif built_in == ["ffmpeg"] and b"license: LGPL" not in library.read_bytes():
            sys.exit(f"{library.name} is not the FFmpeg that was built under the LGPL")

    sources = {f"{build.name}: see its file" for build in own_builds}
    fields = "${db:Status-Status} ${Package} ${source:Package} ${source:Version}\n"
    for status, package, *source in map(str.split, output_of("dpkg-query", "--show", "-f", fields, *packages)):
        if status == "installed":
            shutil.copy(f"/usr/share/doc/{package}/copyright", folder / source[0])
            sources.add(" ".join(source))
    # Debian's copyright files refer to these.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    (folder / "README").write_text("\n".join([PREFACE, *sorted(sources), ""]))


if __name__ == "__main__":
    main()
