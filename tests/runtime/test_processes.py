"""A model among other threads and processes: cores, forks and the interpreter's exit."""

import os
import subprocess
import sys
import textwrap
import time

import numpy as np
import pytest

import vevo2
from support import DEVICES, quick
from vevo2 import _engine
from vevo2.runtime import backends
from vevo2.runtime.cores import physical_cores

V1 = "12:cpuset:/\n4:cpu,cpuacct:/docker/a\n"


@pytest.mark.parametrize(
    ("cpus", "cgroups", "files", "cores"),
    [
        (range(8), "0::/\n", {"cpu.max": "max 100000"}, 4),
        ([0, 4], "0::/\n", {}, 1),
        (range(8), "0::/\n", {"cpu.max": "50000 100000"}, 1),
        (range(8), "0::/\n", {"cpu.max": "290000 100000"}, 2),
        (range(8), "0::/a/b\n", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "3000 1000"}, 2),
        (range(8), V1, {"cpu/cpu.cfs_quota_us": "350000\n", "cpu/cpu.cfs_period_us": "100000"}, 3),
        (range(8), V1, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000"}, 4),
    ],
)
def test_threads_default_to_usable_physical_cores(tmp_path, cpus, cgroups, files, cores):
    siblings = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    tree = {siblings.format(i): f"{i % 4},{i % 4 + 4}" for i in range(8)}
    tree |= {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, content in (tree | {"proc/self/cgroup": cgroups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert physical_cores(list(cpus), tmp_path) == cores


@pytest.mark.skipif(_engine.kernel_sets() == ["stock"], reason="ggml's own threads would stall")
@pytest.mark.parametrize("threads", [3, 16])
def test_more_threads_than_cores_give_the_same_samples(mini, threads):
    crowded = vevo2.load("mini")
    crowded.ar.device._handle = _engine.Device(backends.cpu().name, threads, mini.ar.device.kernels)
    found, expected = (m.synthesize("Hello there.", **quick()).samples for m in (crowded, mini))
    assert np.array_equal(found, expected)


def test_idle_threads_sleep():
    model = vevo2.load("mini", threads=2)
    model.synthesize("Hello.", **quick())
    time.sleep(0.5)  # numpy's own threads spin for a while
    before = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - before < 0.1


def run_python(code):
    start = "import multiprocessing, os, sys, threading, vevo2\n"
    command = [sys.executable, "-W", "ignore", "-c", start + textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")


@needs_fork
def test_a_model_that_is_first_used_after_a_fork_works():
    done = run_python("""
        model = vevo2.load("mini")
        def speak(text):
            audio = model.synthesize(text, options=vevo2.GenerationOptions(seed=1), steps=1)
            return audio.samples.tolist()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(speak, ["Hi.", "Bye."]) == [speak("Hi."), speak("Bye.")])
    """)
    assert (done.stdout, done.stderr) == ("True\n", "")


@needs_fork
def test_a_used_model_is_refused_after_a_fork_and_a_new_one_works():
    done = run_python("""
        model = vevo2.load("mini")
        model.synthesize("Hi.", steps=1)
        if os.fork() == 0:
            for use in lambda: model.synthesize("Hi."), lambda: model.ar.logits([1]):
                try:
                    use()
                except vevo2.EngineError as error:
                    print(error)
            model.close()
            print(vevo2.load("mini").synthesize("Hi.", steps=1).seconds > 0)
        else:
            sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("before the process forked: call vevo2.load in the child") == 2
    assert done.stdout.endswith("True\n")


def test_a_thread_can_load_and_speak_after_the_main_thread_has_ended():
    done = run_python("""
        def speak():
            threading.main_thread().join()
            print(vevo2.load("mini").synthesize("Hi.", steps=1).seconds > 0)
        threading.Thread(target=speak).start()
    """)
    assert (done.stdout, done.stderr) == ("True\n", "")


@pytest.mark.parametrize("stage", ["ar", "flow"])
@pytest.mark.parametrize("device", DEVICES)
def test_exiting_while_a_daemon_thread_synthesizes(device, stage):
    done = run_python(f"""
        model, started = vevo2.load("mini", {device!r}), threading.Event()
        def progress(name, done, total):
            if name == {stage!r} and done:
                started.set()
        def speak():
            while True:
                model.synthesize("Hello.", steps=1000, progress=progress)
        threading.Thread(target=speak, daemon=True).start()
        started.wait()
    """)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("device", DEVICES)
def test_a_gpus_buffers_are_freed_at_exit_and_a_cpu_still_works(device):
    done = run_python(f"""
        import atexit
        atexit.register(lambda: print(model.ar.weights_uploaded and len(model.ar.logits([1]))))
        model = vevo2.load("mini", {device!r})
        model.ar.logits([1])
    """)
    assert (done.stdout, done.stderr) == ("1\n" if device == "cpu" else "False\n", "")
