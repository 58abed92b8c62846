"""A short adaptive arithmetic test in the terminal. An empty line skips an item."""

import time

import pandas as pd

import engagecat as ec
from engagecat import selection

# The parameters are made up for the example. Real ones come from ec.calibrate or ec.read_bank.
pairs = [(2, 3), (4, 5), (3, 8), (6, 7), (8, 9), (7, 12), (9, 14), (12, 13), (14, 16), (17, 19), (23, 27)]
items = pd.DataFrame(
    {
        "key": [str(x * y) for x, y in pairs],
        "a": 1.5,
        "b": [step / 2 - 2.5 for step in range(len(pairs))],
        "le_a": 1.5,
        "le_b": -1.5,
        "rapid": 0.8,
        "idle": 90.0,
    },
    index=[f"{x} x {y}" for x, y in pairs],
)
design = ec.Design(ec.ItemBank.from_frame(items), selection.effort_guided(interim=True), max_items=5)

test = ec.LiveTest(design)
while not test.finished:
    start = time.monotonic()
    reply = input(f"{test.item} = ").strip()
    seconds = time.monotonic() - start
    if reply:
        test.answer(reply == items.loc[test.item, "key"], seconds)
    else:
        test.skip(seconds)
    note = " (flagged, so it does not count)" if test.flagged else ""
    print(f"  ability {test.theta:+.2f}, engagement {test.le:+.2f}{note}")

print(f"\nScore {test.theta:+.2f}, standard error {test.se:.2f}\n")
print(test.log.round(2).to_string(index=False))
