"""Choosing a device, and what happens when it cannot be used."""

import json

import pytest
from support.checkpoints.embed import tiny_embed
from support.checkpoints.experts import tiny_experts
from support.checkpoints.t5 import tiny_t5
from support.daemon import serve
from support.program import BUILD, probabilities, run
from support.samples import QUESTIONS, STATES, prose, request_about
from support.vulkan import DEVICE, environment, validated, with_fault

REQUEST = request_about(STATES[0], "desk")


def ask(model, *flags, **options):
    return run("ask", "-m", model, "--request", "-", *flags, stdin=json.dumps(REQUEST), **options)


def refusal(model, *flags, env=None, status=1):
    done = ask(model, *flags, env=env, check=False)
    assert (done.returncode, done.stdout) == (status, "")
    return done.stderr


@pytest.fixture
def config(tmp_path):
    def write(**models):
        (tmp_path / "umpire.json").write_text(json.dumps({"models": models}))
        return tmp_path / "umpire.json"

    return write


@pytest.mark.parametrize("name", ["cuda", "gpu:", "gpu:-1", "gpu:1x", "gpu:99999999999"])
def test_a_bad_name_is_refused(config, name):
    assert "--device must be cpu, gpu or gpu:N" in refusal("m", "--device", name, status=2)
    path = config(m={"source": str(tiny_embed()), "device": name})
    assert '"device" must be cpu, gpu or gpu:N' in refusal("m", "--config", path)


def test_the_flag_overrules_the_config_and_f16_needs_a_gpu(config):
    flags = ["--config", config(m={"source": str(tiny_embed()), "device": "gpu:99"})]
    ask("m", *flags, "--device", "cpu")
    message = refusal("m", *flags, "--device", "cpu", "--precision", "f16", status=2)
    assert "the CPU does not compute in f16" in message


def test_a_build_without_vulkan_says_so():
    if (BUILD / "src/ops/vulkan/embedded_shaders.c").exists():
        pytest.skip("this build has Vulkan; scripts/test --full makes one without")
    assert "built without Vulkan" in refusal(tiny_embed(), "--device", "gpu")


@pytest.mark.full
def test_an_absent_device_is_explained():
    env = environment()
    message = refusal(tiny_embed(), "--device", "gpu", env=env)
    assert "there is no GPU; Vulkan has only gpu:0 (llvmpipe" in message
    assert "there is no gpu:3" in refusal(tiny_embed(), "--device", "gpu:3", env=env)
    env["VK_DRIVER_FILES"] = "/no/such/driver.json"
    assert "no driver is installed" in refusal(tiny_embed(), "--device", "gpu", env=env)


@pytest.mark.full
def test_the_loader_is_needed_only_for_a_gpu(tmp_path):
    (tmp_path / "libvulkan.so.1").touch()
    env = environment() | {"LD_LIBRARY_PATH": str(tmp_path)}
    ask(tiny_embed(), env=env)
    assert "needs Vulkan's loader" in refusal(tiny_embed(), "--device", "gpu", env=env)


@pytest.mark.full
def test_what_a_gpu_cannot_run_is_refused_by_name():
    flags, env = ["--device", DEVICE], environment()
    message = refusal(tiny_embed(), *flags, "--precision", "int8", env=env, status=2)
    assert "a GPU does not compute in int8" in message
    assert "a GPU cannot run its experts" in refusal(tiny_experts(), *flags, env=env)


@pytest.mark.full
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("wrong-attention", "gets attention wrong"),
        ("small-memory", "has too little memory"),
        ("no-memory", "the device is out of memory"),
        ("small-limits", "of one operand, and the model needs"),
        ("lost", "the device was lost"),
    ],
)
def test_a_fault_at_load(fault, message):
    assert message in refusal(tiny_t5(), "--device", "gpu", env=with_fault(fault))


@pytest.mark.full
@pytest.mark.parametrize(
    ("fault", "message"),
    [("lost", "was lost"), ("lost-silently", "was lost"), ("no-memory", "out of memory")],
)
def test_a_fault_while_serving_lasts_until_a_reload(tmp_path, config, fault, message):
    source, trigger = str(tiny_embed()), tmp_path / "fault"
    path = config(g={"source": source, "device": "gpu"}, c={"source": source})
    with serve("g", "c", "--config", path, env=with_fault(fault, trigger)) as daemon:
        before = daemon.ask(REQUEST)["answers"]
        assert daemon.get("/ready").status == 200

        trigger.touch()
        for _ in range(2):
            response = daemon.post("/v1/systemone", REQUEST)
            assert (response.status, response.json["detail"]["error_type"]) == (
                503,
                "device_failed",
            )
            assert message in response.json["detail"]["message"]
            assert daemon.get("/ready").status == 503
        assert message in daemon.log
        daemon.ask(REQUEST | {"model": "c"})
        assert not daemon.reload()

        trigger.unlink()
        assert daemon.get("/ready").status == 503
        assert daemon.reload()
        assert daemon.get("/ready").status == 200
        assert daemon.ask(REQUEST)["answers"] == before


@pytest.mark.full
def test_two_names_of_one_device_share_its_memory(config):
    path = config(
        a={"source": str(tiny_embed()), "device": "gpu"},
        b={"source": str(tiny_t5()), "device": DEVICE},
    )
    done = run(
        "plan", "a", "b", "--config", path, "--no-measure", "--json", env=with_fault("small-memory")
    )
    a, b = json.loads(done.stdout)["models"]
    assert f"take {round((a['device_bytes'] + b['device_bytes']) / 1e6)} MB" in b["warnings"][0]


@pytest.mark.full
def test_plan_and_bench_know_the_device():
    flags = [tiny_embed(), "--device", DEVICE]
    [model] = json.loads(run("plan", *flags, "--no-measure", "--json", env=environment()).stdout)[
        "models"
    ]
    assert (model["device"][:15], model["precision"]) == ("gpu:0 (llvmpipe", "f16")
    assert model["device_bytes"] > 0 == model["prepared_bytes"]

    crowded = run("plan", tiny_t5(), *flags, "--no-measure", env=with_fault("small-memory")).stdout
    assert "which has 110 MB" in crowded and "needs memory" in crowded

    with validated() as env:
        done = run("bench", *flags, "--tokens", 40, "--runs", 1, "--json", env=env)
    bench = json.loads(done.stdout)
    assert (bench["device"], bench["kernels"]) == (model["device"], "vulkan")
    assert bench["passes"][0]["time_shares"]["products"] > 0


@pytest.mark.full
@pytest.mark.parametrize(("fitted_on", "served_on"), [("cpu", DEVICE), (DEVICE, "cpu")])
def test_a_calibration_serves_both(tmp_path, fitted_on, served_on):
    questions, rows, fit = (tmp_path / name for name in ("q.json", "rows.csv", "fit.json"))
    questions.write_text(json.dumps({"desk": QUESTIONS["desk"]}))
    labels = list(QUESTIONS["desk"]["criteria"]) * 15
    lines = (f'"{label} {label} {prose(2, i)}",{label}\n' for i, label in enumerate(labels))
    rows.write_text("text,desk\n" + "".join(lines))
    env, model = environment(), ["-m", tiny_embed(), "--device", fitted_on]
    run("calibrate", *model, "--questions", questions, rows, "-o", fit, "--max-error", 0.5, env=env)

    def answer(device, *flags):
        reply = json.loads(ask(tiny_embed(), "--device", device, *flags, env=env).stdout)
        return probabilities(reply["answers"]["desk"])

    fitted = answer(served_on, "--calibration", fit)
    assert fitted == pytest.approx(answer(fitted_on, "--calibration", fit), abs=0.005)
    assert fitted != pytest.approx(answer(served_on), abs=0.005)
