"""llama.cpp's programs, and SmolLM2 as its own tool quantises it."""

import contextlib
import functools
import shutil
import subprocess
import urllib.request

import numpy as np

from support.checkpoints.chat_gguf import write_gguf
from support.conda import conda_program
from support.daemon import free_port, wait_until
from support.sources import hub_folder, scratch

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def llama_program(name):
    return shutil.which(name) or conda_program(name, "llama.cpp")


@contextlib.contextmanager
def llama_server(model, *flags):
    """The URL of a llama-server on loopback, once it is ready."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [llama_program("llama-server"), "-m", model, "--port", str(port), "--no-warmup"]
    command += ["--host", "127.0.0.1", "-c", "1024", "-np", "1", "-t", "1", *flags]
    log = scratch("llama-server") / "log"
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            wait_until(
                lambda: server.poll() is not None or answers(f"{url}/health"), "llama-server"
            )
            assert server.poll() is None, log.read_text()[-2000:]
            yield url
        finally:
            server.kill()


def answers(url):
    try:
        with urllib.request.urlopen(url, timeout=10):
            return True
    except OSError:
        return False


def quantise(source, quantisation, *flags):
    path = scratch("gguf") / f"{source.stem}-{quantisation}.gguf"
    command = [llama_program("llama-quantize"), *flags, source, path, quantisation]
    subprocess.run(command, check=True, capture_output=True)
    return path


@functools.cache
def smollm2_gguf(quantisation="Q8_0"):
    """F16 is the file that the others are quantised from."""
    if quantisation != "F16":
        return quantise(smollm2_gguf("F16"), quantisation)
    return write_gguf(hub_folder(SMOLLM2), scratch("gguf") / "smollm2-135m.gguf", np.float16)
