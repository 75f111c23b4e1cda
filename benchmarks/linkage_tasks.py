"""`tracerisk link` with default settings on every task, scored by a tool that shares no code with it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

from common import arguments, header, row, run_command

PRESENT = {"twitter-foursquare": 0.31}

parser = arguments(__doc__)
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--only", default="*", help="a pattern of task names")
options = parser.parse_args()
scorer = options.data.parent / "tools" / "score_links.py"

header("Task", "Ranked first", "Top 10", "Calibration error", "Seconds")
with tempfile.TemporaryDirectory() as folder:
    links = Path(folder, "links.csv")
    for task in sorted((options.data / "linkage").glob(options.only)):
        runs = []
        for seed in range(options.seeds):
            files = (task / "release.csv.gz", task / "background.csv.gz")
            present = ("--present", PRESENT[task.name]) if task.name in PRESENT else ()
            seconds, _ = run_command("link", *files, *present, "--seed", seed, "--out", links)
            scores = json.loads(subprocess.check_output([sys.executable, scorer, links, task / "key.csv"]))
            runs.append((scores["top1"], scores["top10"], scores["calibration_error"], seconds))
        *rates, seconds = map(mean, zip(*runs, strict=True))
        row(task.name, *(f"{rate:.3f}" for rate in rates), f"{seconds:.1f}")
