"""llama.cpp's programs, and SmolLM2 as its own tool quantises it."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.checkpoints.chat_gguf import write_gguf
from support.program import ROOT
from support.sources import hub_folder, scratch

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


@functools.cache
def llama_program(name):
    """From the PATH, or else from conda-forge, installed under UMPIRE_LLAMA_CPP or .cache/."""
    if found := shutil.which(name):
        return Path(found)
    prefix = Path(os.environ.get("UMPIRE_LLAMA_CPP", ROOT / ".cache/llama.cpp"))
    if not (prefix / "bin" / name).exists():
        if not shutil.which("micromamba"):
            pytest.skip(f"{name} is not on the PATH, and there is no micromamba to install it")
        install = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "llama.cpp"]
        done = subprocess.run(install, capture_output=True, text=True)
        if done.returncode != 0:
            pytest.skip(f"conda-forge's llama.cpp cannot be installed here: {done.stderr[-300:]}")
    return prefix / "bin" / name


def quantise(source, quantisation):
    path = scratch("gguf") / f"{source.stem}-{quantisation}.gguf"
    command = [llama_program("llama-quantize"), source, path, quantisation]
    subprocess.run(command, check=True, capture_output=True)
    return path


@functools.cache
def smollm2_gguf(quantisation="Q8_0"):
    """F16 is the file that the others are quantised from."""
    if quantisation != "F16":
        return quantise(smollm2_gguf("F16"), quantisation)
    return write_gguf(hub_folder(SMOLLM2), scratch("gguf") / "smollm2-135m.gguf", np.float16)
