"""Runs umpire on lavapipe, Mesa's Vulkan driver for the CPU, under the validation layers."""

import contextlib
import ctypes
import functools
import platform
import shutil
from pathlib import Path

import pytest

from support.conda import conda_file
from support.program import BUILD, ROOT
from support.sources import scratch

DEVICE = "gpu:0"
DRIVER = f"share/vulkan/icd.d/lvp_icd.{platform.machine()}.json"

# For tests that prefer cooperative matrices, but should not be skipped for want of them.
CAN_COOPERATE = (BUILD / "src/ops/vulkan/product_cooperative.spv").exists() and bool(
    shutil.which("micromamba")
)

# Debian's layer knows the first way to ask for synchronisation checks, and a new one the second.
OLD_SYNC = {"enables": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"}
NEW_SYNC = {"validate_sync": "true", "syncval_shader_accesses_heuristic": "true"}


def _prefix(cooperative):
    if not (BUILD / "src/ops/vulkan/product.spv").exists():
        pytest.skip("this umpire was built without Vulkan")
    if not cooperative:
        if not Path("/usr", DRIVER).exists():
            pytest.skip("the system has no lavapipe")
        return Path("/usr")
    if not (BUILD / "src/ops/vulkan/product_cooperative.spv").exists():
        pytest.skip("this umpire's glslang was too old for cooperative matrices")
    return conda_file(DRIVER, "mesa-lavapipe>=26", "vulkan-validation-layers").parents[3]


@functools.cache
def _real_loader():
    ctypes.CDLL("libvulkan.so.1")
    lines = Path("/proc/self/maps").read_text().splitlines()
    return next(line.split()[-1] for line in lines if "/libvulkan.so" in line)


def environment(cooperative=False):
    """The system's lavapipe, or else conda-forge's, which has cooperative matrices."""
    return {
        "VK_DRIVER_FILES": str(_prefix(cooperative) / DRIVER),
        "MESA_SHADER_CACHE_DIR": str(ROOT / ".cache" / "shaders"),
        "LP_NUM_THREADS": "2",
    }


def with_fault(name, while_exists=None, cooperative=False):
    """An environment with the loader of tests/gpu/faulty_loader.c."""
    return environment(cooperative) | {
        "LD_LIBRARY_PATH": str(BUILD / "tests/gpu"),
        "REAL_LOADER": _real_loader(),
        "GPU_FAULT": name,
        **({"GPU_FAULT_FILE": str(while_exists)} if while_exists else {}),
    }


def with_layers(env, log, cooperative=False):
    """The environment, with validation layers that write their complaints to the log."""
    settings = {"log_filename": log, "report_flags": "error,warn"}
    settings |= {"debug_action": "VK_DBG_LAYER_ACTION_LOG_MSG"}
    settings |= NEW_SYNC if cooperative else OLD_SYNC
    path = scratch("layers") / "vk_layer_settings.txt"
    path.write_text("".join(f"khronos_validation.{k} = {v}\n" for k, v in settings.items()))
    prefix = _prefix(cooperative)
    libraries = [env.get("LD_LIBRARY_PATH"), cooperative and str(prefix / "lib")]
    return env | {
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_PATH": str(prefix / "share/vulkan/explicit_layer.d"),
        "VK_LAYER_SETTINGS_PATH": str(path),
        "LD_LIBRARY_PATH": ":".join(filter(None, libraries)),
    }


@contextlib.contextmanager
def validated(cooperative=False, env=None):
    """An environment of which the validation layers must have no complaint. It serves one opening
    of a device, since each empties the log."""
    log = scratch("validation") / "log"
    yield with_layers(environment(cooperative) | (env or {}), log, cooperative)
    assert log.read_text() == ""  # the layers make the file, so they ran
