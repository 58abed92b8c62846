"""Compare two designs on your own files, fairly, and write a report.

python own_files.py responses.csv times.csv
"""

import sys

import engagecat as ec
from engagecat import report, selection, simulate

if len(sys.argv) not in (2, 3):
    sys.exit(__doc__)

# One long file works too. Column names, missing codes and time units are arguments of read_data.
data = ec.read_data(*sys.argv[1:])
print(ec.check_data(data), end="\n\n")

# Calibrate on half of the people, and judge the tests against the half of the bank that they never use.
split = simulate.hold_out(data, "both", rng=1)
joint = split.calibrate(model="joint")
designs = {
    "MFI": ec.Design(split.bank, selection.mfi(), max_items=10),
    "Joint": ec.Design(joint, selection.expected_information(), max_items=10),
}
comparison = simulate.compare(designs, split.data, split.truth, rng=1)
print(comparison, comparison.differences().round(3), sep="\n\n")

report.write_html(comparison, "report.html")
print("\nOpen report.html")
