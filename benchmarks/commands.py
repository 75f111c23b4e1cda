"""Each command and its Python function: the first run with compiling, later runs, and peak memory."""

import os
import tempfile
from pathlib import Path

from common import arguments, header, row, run_command, timed

import tracerisk
from tracerisk.simulate import City, simulate_checkins

parser = arguments(__doc__)
parser.add_argument("--people", type=int, default=100_000, help="in the large input, with about 100 records each")
options = parser.parse_args()
gowalla = options.data / "checkins" / "gowalla-nyc.csv.gz"
task = options.data / "linkage" / "gowalla-same-period"

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    large, few = folder / "large.csv", folder / "few.csv"
    frame = simulate_checkins(City.build(options.people, seed=21), 100).sample(fraction=1, shuffle=True, seed=0)
    known = frame.filter(frame["id"].is_in([f"p{n}" for n in range(53)])).group_by("id").head(10)
    frame.join(known, on=known.columns, how="anti").sort("id").write_csv(large, datetime_format="%Y-%m-%dT%H:%M:%SZ")
    known.write_csv(few)
    del frame
    crowd = f"{options.people:,} simulated people"
    jobs = [
        ("inspect", "gowalla-nyc", [gowalla], None),
        ("unique", "gowalla-nyc", [gowalla], "risk.csv"),
        ("link", "gowalla-same-period", [task / "release.csv.gz", task / "background.csv.gz"], "links.csv"),
        ("audit", "gowalla-nyc", [gowalla], "out"),
        ("unique", crowd, [large], "risk.csv"),
        ("link", f"53 against {crowd}", [large, few], "links.csv"),
        ("audit", crowd, [large], "out"),
    ]
    header("Command", "Input", "First run, s", "Later runs, s", "Python function, s", "Peak memory, GB")
    row("`--help`", "", "", f"{min(run_command('--help')[0] for _ in range(3)):.2f}", "", "")
    for command, label, files, out in jobs:
        words = [command, *files, *(["--out", folder / out] if out else [])]
        cold = ""
        if files[0] != large:
            cold = f"{run_command(*words, env={**os.environ, 'NUMBA_CACHE_DIR': f'{folder}/{command}'})[0]:.1f}"
        function = timed(
            lambda command=command, files=files: getattr(tracerisk, command)(*files), 1 if cold == "" else 2
        )[1]
        seconds, memory = run_command(*words)
        row(f"`{command}`", label, cold, f"{seconds:.1f}", f"{function:.2f}", f"{memory:.1f}")
