#!/usr/bin/env python3
"""Prints what is said in a file, and when. Usage: transcribe.py MODEL AUDIO"""

import sys

import dsengine

if len(sys.argv) != 3:
    sys.exit(__doc__)
transcript = dsengine.Model(sys.argv[1]).transcribe(sys.argv[2])
print(transcript.text)
for word in transcript.words:
    print(f"{word.start:.2f} {word.end:.2f} {word.text}")
