"""For tests of what umpire keeps on a machine, and of what fits there."""

import functools
import json
import shlex
import subprocess

import pytest

from support.program import ROOT, UMPIRE
from support.sources import hub_folder, scratch

CATALOGUE = json.loads((ROOT / "models/catalogue.json").read_text(encoding="utf-8"))
TICKET = (
    "I was charged twice for my subscription in March. Could someone refund the second payment? "
    "We need the corrected invoice for the audit on Friday."
)
DESKS = {"billing": "charges, invoices and refunds", "technical": "faults and outages"}
REQUEST = {
    "state": TICKET,
    "questions": {"q": {"type": "choice", "instructions": "Which desk?", "criteria": DESKS}},
}
PRIVATE_MOUNTS = ["unshare", "--user", "--map-root-user", "--mount"]


def downloaded(name):
    """The folder of a catalogue model, at the revision that umpire would pull."""
    entry = CATALOGUE["models"][name]
    return hub_folder(entry["repository"], revision=entry.get("revision"))


@functools.cache
def _can_mount():
    command = shlex.join([*PRIVATE_MOUNTS, "mount", "-t", "tmpfs", "none", "/sys/fs/cgroup"])
    return subprocess.run(command, shell=True, capture_output=True).returncode == 0


def confined(memory="max", small_disk=None):
    """A program that is umpire with a view of its own, where the cgroup files state a memory limit,
    which nothing enforces, and the folder `small_disk` is a disk of 1 MB."""
    if not _can_mount():
        pytest.skip("this system does not let a user make a mount namespace")
    steps = ["mount -t tmpfs none /sys/fs/cgroup", f"echo {memory} > /sys/fs/cgroup/memory.max"]
    if small_disk:
        small_disk.mkdir(parents=True, exist_ok=True)
        steps.append(f"mount -t tmpfs -o size=1m none {shlex.quote(str(small_disk))}")
    inside = [*PRIVATE_MOUNTS, "sh", "-ec", "; ".join([*steps, 'exec "$0" "$@"']), str(UMPIRE)]
    program = scratch("confined") / "umpire"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(inside)} "$@"\n')
    program.chmod(0o755)
    return program
