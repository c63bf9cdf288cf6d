"""The cache of prepared weights never changes an answer."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.checkpoints.laya import tiny_laya
from support.host import REQUEST, confined
from support.program import run


def ask(cache, *flags, model=None, **options):
    words = ["ask", "-m", model or tiny_laya(), "--request", "-", *flags]
    return run(*words, stdin=json.dumps(REQUEST), env={"UMPIRE_CACHE": str(cache)}, **options)


def flipped(whole, at):
    return whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]


def files(cache):
    return sorted(cache.rglob("*.prepared*"))


@pytest.mark.parametrize("precision", ["f32", "int16", "int8"])
def test_a_second_start_maps_the_file_and_answers_the_same(tmp_path, precision):
    flags = ["--precision", precision]
    uncached = ask(tmp_path, *flags, "--no-cache").stdout
    assert not files(tmp_path)
    assert ask(tmp_path, *flags).stdout == uncached
    [file] = files(tmp_path)
    written = file.stat().st_ino, file.stat().st_mtime_ns
    assert ask(tmp_path, *flags).stdout == uncached
    assert (file.stat().st_ino, file.stat().st_mtime_ns) == written


def test_it_is_keyed_by_the_weights_and_the_precision(tmp_path):
    cache, copy = tmp_path / "cache", shutil.copytree(tiny_laya(), tmp_path / "copy")
    ask(cache, "--precision", "int16")
    ask(cache, "--precision", "int16", model=copy)
    assert len(files(cache)) == 1
    ask(cache, "--precision", "int8")
    assert len(files(cache)) == 2
    weights = copy / "model.safetensors"
    weights.write_bytes(flipped(weights.read_bytes(), weights.stat().st_size - 2))
    ask(cache, "--precision", "int16", model=copy)
    assert len(files(cache)) == 3


DAMAGE = {
    "cut short": lambda whole: whole[: len(whole) // 2],
    "zeroed": lambda whole: bytes(len(whole)),
    "a bit in the weights": lambda whole: flipped(whole, len(whole) // 2),
    "a bit in the checksums": lambda whole: flipped(whole, len(whole) - 1),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_written_again(tmp_path, damage):
    expected = ask(tmp_path).stdout
    [file] = files(tmp_path)
    whole = file.read_bytes()
    file.write_bytes(DAMAGE[damage](whole))
    done = ask(tmp_path)
    assert done.stdout == expected and "damaged" in done.stderr
    assert files(tmp_path) == [file] and file.read_bytes() == whole


def test_a_cache_that_cannot_be_written_costs_only_a_warning(tmp_path):
    (tmp_path / "a file").touch()
    done = ask(tmp_path / "a file/cache")
    assert done.stdout == ask(tmp_path, "--no-cache").stdout and "not kept" in done.stderr


def test_a_full_disk_keeps_no_part_of_a_file(tmp_path):
    program = confined(small_disk=tmp_path)
    fill = f"head -c 1000000 /dev/zero > {tmp_path}/ballast"
    script = program.read_text().replace('exec "$0" "$@"', f'{fill}; "$0" "$@"; find {tmp_path}')
    program.write_text(script)
    done = ask(tmp_path, program=program)
    assert "No space left" in done.stderr and '"answers"' in done.stdout
    assert "ballast" in done.stdout and ".prepared" not in done.stdout


def test_replicas_that_start_at_once_leave_one_file(tmp_path):
    tiny_laya()
    with ThreadPoolExecutor(4) as pool:
        replies = set(pool.map(lambda _: ask(tmp_path).stdout, range(4)))
    assert len(replies) == 1 and len(files(tmp_path)) == 1
