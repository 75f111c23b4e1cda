"""Each run is a new process, on a package of two files that uses tracerisk's cache."""

import subprocess
import sys

import pytest

from tracerisk.compute.kernels import kernel

RUN = """
import sys
from tracerisk.compute import kernel_cache
kernel_cache.__file__ = "package/compute/kernel_cache.py"
kernel_cache.version = lambda name: sys.argv[1]
from package.outer import outer
print(outer(1), len(outer.stats.cache_hits))
"""
HEAD = "from tracerisk.compute.kernels import kernel\n"


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "package"
    folder.mkdir()
    (folder / "inner.py").write_text(f"{HEAD}@kernel\ndef inner(x): return x + 1\n")
    (folder / "outer.py").write_text(f"{HEAD}from package.inner import inner\n@kernel\ndef outer(x): return inner(x)\n")
    return folder


def answer_and_hits(package, version="1", then=""):
    command = [sys.executable, "-B", "-c", RUN + then, version]
    return subprocess.run(command, cwd=package.parent, capture_output=True, text=True, check=True).stdout.split()


def test_an_upgrade_or_a_changed_helper_compiles_anew(package):
    assert [answer_and_hits(package) for _ in range(2)] == [["2", "0"], ["2", "1"]]
    assert answer_and_hits(package, version="2") == ["2", "0"]
    (package / "inner.py").write_text(f"{HEAD}@kernel\ndef inner(x): return x + 10\n")
    assert answer_and_hits(package, version="2") == ["11", "0"]


def test_a_cached_kernel_makes_arrays_without_loading_the_compiler(package):
    (package / "inner.py").write_text(f"{HEAD}import numpy\n@kernel\ndef inner(x): return numpy.ones(3)[0] + x\n")
    answer_and_hits(package)
    assert answer_and_hits(package, then="print('numba.np.arraymath' in sys.modules)") == ["2.0", "1", "False"]


def test_a_damaged_cache_is_rebuilt(package):
    answer_and_hits(package)
    for ending, damaged in ((".nbi", lambda old: old[:30]), (".nbc", lambda old: old[:900] + b"damaged!" + old[908:])):
        for file in package.rglob(f"*{ending}"):
            file.write_bytes(damaged(file.read_bytes()))
        assert answer_and_hits(package) == ["2", "0"]
    assert answer_and_hits(package) == ["2", "1"]


def test_kernels_run_where_no_cache_can_be_written():
    scope = {}
    exec("def double(x): return 2 * x", scope)  # a function without a file has nowhere to be cached
    assert kernel(scope["double"])(4) == 8
