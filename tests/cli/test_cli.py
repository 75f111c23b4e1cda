import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import polars as pl
import psutil
import pytest
from helpers import held_out, run

from tracerisk import Refusal, defaults
from tracerisk.cli import first_run
from tracerisk.compute.kernels import is_yet_to_be_cached
from tracerisk.io.capacity import AUDIT, check_capacity
from tracerisk.io.output.drafts import write_files
from tracerisk.linkage.multiscale.compare import compare_pairs


@pytest.fixture
def files(checkins, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    release, background = held_out(checkins.filter(pl.col("id").str.len_chars() < 4))
    release.write_csv("release.csv")
    background.write_csv("background.csv")
    (tmp_path / "empty.csv").touch()
    (tmp_path / "key.csv").write_text("background_id,release_id\nbp1,nobody\n")
    (tmp_path / "links.csv").write_text("earlier")
    return tmp_path


def test_link_writes_a_private_table_and_shows_progress(files):
    result = run("link", "release.csv", "background.csv", "--top", 3, "--out", "links.csv")
    assert result.exit_code == 0
    assert "Ranking" in result.stderr
    assert "Ranking" not in result.stdout
    assert pl.read_csv("links.csv")["rank"].max() == 3
    assert (files / "links.csv").stat().st_mode & 0o777 == 0o600


def test_demo_writes_a_report_marked_as_simulated(tmp_path, monkeypatch):
    monkeypatch.setattr(defaults, "DEMO_PEOPLE", 40)
    assert run("demo", "--out", tmp_path).stdout.startswith("Simulated data.")
    assert "Simulated data" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert json.loads((tmp_path / "report.json").read_text())["input"]["people"] == 40


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("audit missing.csv --out out", "no such file"),
        ("audit empty.csv --out out", "empty"),
        ("audit release.csv --out release.csv/out", "cannot be written"),
        ("audit release.csv --out links.csv", "cannot be written"),
        ("audit release.csv --key key.csv --out out", "--background"),
        (
            "audit release.csv --background background.csv --key key.csv --out out",
            "unknown release ids, such as 'nobody'",
        ),
        ("audit release.csv --known 0 --out out", "--known"),
        ("link release.csv background.csv --out release.csv", "is an input"),
        ("link . background.csv --out links.csv", "is an input"),
        ("link release.csv background.csv --out .", "is a folder"),
        ("link release.csv empty.csv --out links.csv", "empty.csv"),
        ("link release.csv background.csv --present 31 --out links.csv", "0.31"),
        ("link release.csv background.csv --attack none --out links.csv", "multiscale"),
        ("link release.csv background.csv --id who --out links.csv", "'who'"),
        ("inspect release.csv --timezone Mars/Base", "--timezone"),
        ("audit release.csv --max-risk 5 --out out", "pass 0.05"),
        ("link release.csv background.csv", "--out"),
        ("link release.csv background.csv --out links.json", ".parquet"),
        ("unique release.csv --out risks.parquet.gz", ".parquet"),
        ("protect release.csv --grid 1km --out p.geojson", ".parquet"),
        ("protect release.csv --grid 1km --out p.csv --id-map ids.csv.zst", ".parquet"),
        ("protect release.csv --grid 1km --out=", "is a folder"),
        (f"protect release.csv --grid 1km --out {'x' * 300}.csv", "cannot be written"),
        (f"protect release.csv --grid 1km --out {'x' * 250}.csv", "cannot be written"),
        (f"audit release.csv --out {'x' * 300}", "cannot be written"),
        (f"inspect {'x' * 300}.csv", "cannot be read"),
        ("protect release.csv --out p.csv", "--new-ids-only"),
        ("protect release.csv --grid exact --out p.csv", "--new-ids-only"),
        ("protect release.csv --recipe missing.json --out p.csv", "missing.json"),
        ("protect release.csv --time 1w --rotate 1d --out p.csv", "--rotate 1w"),
        ("protect release.csv --aggregate --epsilon 100 --out p.csv", "--epsilon"),
        ("protect release.csv --aggregate --epsilon 1e-9 --out p.csv", "--epsilon"),
        ("protect release.csv --aggregate --epsilon nan --out p.csv", "--epsilon"),
        ("audit release.csv --id-map key.csv --out out", "--original"),
        ("audit release.csv --not-known fare --out out", "--not-known"),
        ("link release.csv background.csv --explain p1 --out links.csv", "background_id"),
        ("link release.csv background.csv --attack mine.py:Mine --out links.csv", "no such file"),
    ],
)
def test_a_refusal_is_one_message_and_touches_nothing(files, words, cause):
    before = {path: path.read_bytes() for path in files.iterdir()}
    result = run(*words.split())
    said = [line for line in result.stderr.splitlines() if not line.startswith("Read ")]
    assert (result.exit_code, result.stdout, len(said)) == (2, "", 1)
    assert cause in said[0]
    assert {path: path.read_bytes() for path in files.iterdir()} == before


def test_a_full_disk_leaves_earlier_output_whole(tmp_path, monkeypatch):
    synced = []

    def fill_up(descriptor):
        if synced:
            raise OSError(28, "No space left on device")
        synced.append(descriptor)

    (tmp_path / "a").write_text("earlier")
    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(Refusal, match="No space"):
        write_files({tmp_path / "a": b"new", tmp_path / "b": b"new"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "earlier"}


def test_help_loads_no_heavy_library():
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tracerisk", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "audit" in loaded.stdout
    assert not {"numba", "polars", "numpy"} & set(loaded.stderr.split())


def test_a_run_that_is_killed_while_writing_leaves_nothing(tmp_path):
    script = (
        "import os, pathlib; from tracerisk.io.output.drafts import write_files;"
        "os.fsync = lambda _: os.kill(os.getpid(), 9); write_files({pathlib.Path('links.csv'): b'personal'})"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == -9
    assert not list(tmp_path.iterdir())


def test_ctrl_c_ends_a_run_quietly_and_leaves_nothing(files):
    before = set(files.iterdir())
    # A shell's background jobs inherit an ignored SIGINT.
    script = "import signal as s, tracerisk.cli as c; s.signal(s.SIGINT, s.default_int_handler); c.main()"
    words = [sys.executable, "-c", script, "audit", "release.csv", "--out", "out"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        while "Training" not in process.stderr.readline():
            assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
        assert process.wait() == 130
    assert set(files.iterdir()) == before


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("audit release.csv --out out", "--scheduler local"),
        ("unique release.csv --out links.csv", "--scheduler local"),
        ("protect release.csv --grid 1km --out links.csv", "a machine with more memory"),
        ("link background.csv release.csv --out links.csv", "Split the background"),
    ],
)
def test_a_job_that_cannot_fit_is_refused_before_it_is_read(files, words, remedy, monkeypatch):
    monkeypatch.setenv("TRACERISK_MEMORY_GB", "0.0001")
    monkeypatch.setattr("tracerisk.io.reader.read", None)
    result = run(*words.split())
    assert result.exit_code == 2
    assert "GB is free" in result.stderr
    assert remedy in result.stderr
    assert (files / "links.csv").read_text() == "earlier"


def test_a_long_run_is_announced(caplog, monkeypatch):
    monkeypatch.setenv("TRACERISK_MEMORY_GB", "64")
    with caplog.at_level("INFO", "tracerisk"):
        check_capacity(AUDIT, 10_000)
        assert not caplog.text
        check_capacity(AUDIT, 100_000_000)
    assert re.search(r"about \d+ (seconds|minutes) and 6 GB", caplog.text)


@pytest.mark.parametrize(("limit", "known", "status"), [(0.05, 4, 3), ("100%", 1, 0)])
def test_an_audit_over_its_limit_has_its_own_status_and_still_reports(files, limit, known, status):
    result = run("audit", "release.csv", "--known", known, "--max-risk", limit, "--out", "out")
    assert result.exit_code == status
    assert json.loads((files / "out/report.json").read_text())["limit"]["met"] == (status == 0)
    assert "The limit of" in result.stdout
    assert "The limit of" in (files / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("redirect", [">&- 2>&-", ">/dev/full 2>/dev/full", "2>&1 | true"])
def test_a_closed_stream_changes_neither_the_files_nor_the_status(files, redirect):
    command = f"set -o pipefail; {sys.executable} -m tracerisk protect release.csv --grid 1km --out p.csv {redirect}"
    result = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    assert len(pl.read_csv("p.csv")) == len(pl.read_csv("release.csv"))


@pytest.mark.parametrize("words", ["inspect locked/a.csv", "unique release.csv --out locked/a.csv"])
def test_a_folder_that_cannot_be_entered_is_named(files, words, monkeypatch):
    stat = os.stat

    def locked(path, **options):  # the tests may run as root, whom no permission stops
        if "locked/" in str(path):
            raise PermissionError(13, "Permission denied", str(path))
        return stat(path, **options)

    monkeypatch.setattr(os, "stat", locked)
    result = run(*words.split())
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert "Permission denied" in result.stderr


@pytest.mark.parametrize(
    "error",
    [
        OSError(12, "Cannot allocate memory"),
        pl.exceptions.PanicException("could not spawn threads: Resource temporarily unavailable"),
        RuntimeError("can't start new thread"),
        ImportError("library.so: failed to map segment from shared object"),
    ],
)
def test_low_memory_is_not_blamed_on_the_file(files, error, monkeypatch):
    monkeypatch.setattr("tracerisk.io.reader.standard_rows", Mock(side_effect=error))
    result = run("inspect", "release.csv")
    assert (result.exit_code, result.stderr[:14]) == (2, "Memory ran out")


def test_a_report_folder_loses_no_file_of_another_command(files):
    (files / "out").mkdir()
    (files / "out/report.html").write_text("mine")
    for words in ("audit release.csv --out out", "advise release.csv --max-risk 0.5 --out out", "demo --out out"):
        assert "did not write it" in run(*words.split()).stderr
    assert (files / "out/report.html").read_text() == "mine"


@pytest.mark.parametrize(("gigabytes", "status"), [(1, 2), (40, 0)])
def test_a_limit_on_address_space_ends_in_a_report_or_a_refusal(files, gigabytes, status):
    pl.read_csv("release.csv").head(9).write_csv("few.csv")
    command = f"ulimit -v {gigabytes}000000; {sys.executable} -m tracerisk audit few.csv --out out"
    result = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=False)
    assert result.returncode == status
    assert "ulimit -v" in (result.stderr if status else (files / "out/report.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("cached", "processes"), [(False, 1), (True, 0)])
def test_only_a_first_run_has_a_second_process_and_it_does_not_outlive_the_command(cached, processes, monkeypatch):
    monkeypatch.setattr(first_run, "THREADS", 2)
    monkeypatch.setattr(first_run, "is_yet_to_be_cached", lambda _: not cached)
    monkeypatch.setenv("TRACERISK_MEMORY_GB", "8")
    before = set(psutil.Process().children())
    with first_run.compiling_ahead():
        started = set(psutil.Process().children()) - before
    assert len(started) == processes
    assert not any(process.is_running() for process in started)


def test_the_second_process_reaches_the_default_attack_s_kernels():
    """Its failure would be silent."""
    subprocess.run([sys.executable, "-m", first_run.__name__], check=True, capture_output=True)
    assert not is_yet_to_be_cached(compare_pairs)


@pytest.mark.parametrize(("name", "status"), [("march", 2), (".Trash", 0)])
def test_an_inner_folder_that_cannot_be_entered_is_not_passed_over(files, name, status, monkeypatch):
    Path("all", name).mkdir(parents=True)
    Path("release.csv").copy_into("all")
    scandir = os.scandir

    def locked(path):  # the tests may run as root, whom no permission stops
        if str(path).endswith(name):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", locked)
    result = run("inspect", "all")
    assert (result.exit_code, "march cannot be read" in result.stderr) == (status, bool(status))
