"""The walk-through runs as written, with a shorter search."""

import re
import shlex
from pathlib import Path

import polars as pl
from helpers import run

from tracerisk.assessment import advice

ROOT = Path(__file__).parents[1]


def test_from_a_raw_file_to_a_protected_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(advice, "CANDIDATES", advice.CANDIDATES[:1])
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", (ROOT / "docs/protect.md").read_text(), re.DOTALL):
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            result = run(*shlex.split(line)[1:])
            assert result.exit_code == 0, result.output
    assert set(pl.read_csv("protected.csv")["id"]) == set(pl.read_csv("ids.csv")["new_id"])
    assert all(Path(file).exists() for file in ("advice/report.html", "audit/report.html", "counts.csv"))


def test_links_between_pages_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
