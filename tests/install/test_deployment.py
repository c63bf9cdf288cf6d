"""Each file in packaging/ under its own checker. tests/server runs HAProxy's for real."""

import json
import re
import shlex
import subprocess

import pytest
from support.checkpoints.embed import tiny_embed
from support.daemon import serve
from support.host import REQUEST, downloaded
from support.program import ROOT, UMPIRE, run
from support.tools import output

pytestmark = pytest.mark.full
PACKAGING = ROOT / "packaging"


def test_the_systemd_unit(tmp_path):
    unit = tmp_path / "umpire.service"
    unit.write_text((PACKAGING / unit.name).read_text().replace("@bindir@", str(UMPIRE.parent)))
    output("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit)
    output("systemd-analyze", "security", "--offline=true", "--threshold=15", unit)


def test_the_unit_s_reload_needs_nothing_but_a_shell():
    [command] = re.findall("^ExecReload=(.*)", (PACKAGING / "umpire.service").read_text(), re.M)
    with serve(tiny_embed()) as daemon:
        words = shlex.split(command.replace("${MAINPID}", str(daemon.process.pid)))
        assert words[0] == "/bin/sh"
        subprocess.run(words, env={"PATH": "/nonexistent"}, check=True)
        daemon.wait_for_log("reloaded")


def test_the_dockerfile():
    assert output("hadolint", PACKAGING / "Dockerfile") == ""


def test_the_manifests_follow_kubernetes_schemas():
    assert (
        output("kubernetes-validate", "--strict", PACKAGING / "kubernetes.yaml").count("passed")
        == 4
    )


def test_the_pod_s_arguments_probes_and_memory_suit_the_daemon(tmp_path):
    import yaml

    pod = next(yaml.safe_load_all((PACKAGING / "kubernetes.yaml").read_text()))
    [container] = pod["spec"]["template"]["spec"]["containers"]
    downloaded("flan-t5-base"), downloaded("minilm")
    (tmp_path / "keys").write_text("secret\n")
    args = " ".join(container["args"][1:]).replace("/etc/umpire", str(tmp_path))

    with serve(*args.replace("0.0.0.0:8080", "127.0.0.1:0").split()) as daemon:
        as_kubelet = {"Host": "pod.invalid:8080"}
        for probe in ("livenessProbe", "readinessProbe"):
            assert daemon.get(container[probe]["httpGet"]["path"], as_kubelet).status == 200
        daemon.key = "secret"
        assert daemon.ask(REQUEST)["answers"]["q"]["choice"] == "billing"
        daemon.process.kill()  # sooner than its drain delay
        daemon.process.wait()

    limit = int(re.fullmatch(r"(\d+)Mi", container["resources"]["limits"]["memory"])[1]) << 20
    planned = json.loads(run("plan", "starter", "--json", "--no-measure").stdout)
    assert planned["most_memory_bytes"] + (256 << 20) < limit  # with --max-buffered-bytes
