"""What loading and using the kernels does to the process."""

import os
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's affinity and fork")


def python(script, **settings):
    clean = {key: value for key, value in os.environ.items() if "MP_" not in key}
    line = [sys.executable, "-c", script]
    return subprocess.run(
        line, env=clean | settings, capture_output=True, text=True, timeout=120, check=True
    )


def test_binding_takes_no_cores_away_and_settings_do_not_leak():
    script = """
import os, subprocess, numpy, eigenfaces as ef
before = os.sched_getaffinity(0), set(subprocess.check_output("env").splitlines())
ef.find_faces(numpy.eye(300))
assert before == (os.sched_getaffinity(0), set(subprocess.check_output("env").splitlines()))
print("same")
"""
    assert python(script, OMP_PROC_BIND="true", OMP_PLACES="cores").stdout == "same\n"


@pytest.mark.parametrize(
    ("settings", "spins"),
    [({}, 2000), ({"GOMP_SPINCOUNT": "7"}, 7), ({"OMP_WAIT_POLICY": "passive"}, 0)],
)
def test_threads_spin_briefly_unless_the_user_chose(settings, spins):
    shown = python("import eigenfaces._ext.dispatch", OMP_DISPLAY_ENV="verbose", **settings).stderr
    if "GOMP_SPINCOUNT" not in shown:
        pytest.skip("built without libgomp")
    assert f"GOMP_SPINCOUNT = '{spins}'" in shown


@pytest.mark.parametrize(("settings", "wait"), [({}, 1), ({"KMP_BLOCKTIME": "7"}, 7)])
def test_clangs_threads_spin_briefly_too(settings, wait):
    shown = python("import eigenfaces._ext.dispatch", KMP_SETTINGS="true", **settings).stderr
    if "KMP_BLOCKTIME" not in shown:
        pytest.skip("built without libomp")
    assert re.findall(r"KMP_BLOCKTIME=(\d+)", shown)[-1] == str(wait)


@pytest.mark.parametrize("first", ["import eigenfaces", ""])
def test_a_child_forked_before_the_first_search_does_not_hang(first):
    script = f"""
import ctypes, os, signal, numpy
{first}
try:
    gomp = ctypes.CDLL("libgomp.so.1")
except OSError:
    raise SystemExit from None
gomp.GOMP_parallel(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None), None, 2, 0)
if not os.fork():
    signal.alarm(60)
    import eigenfaces
    os._exit(len(eigenfaces.find_faces(numpy.eye(600))))
print(os.wait()[1])
"""
    status = python(script, EIGENFACES_THREADS="2").stdout
    if not status:
        pytest.skip("there is no libgomp")
    assert status == "0\n"
