"""Library messages, reworded for someone who has flags and no Python arguments."""

import re

from engagecat.cli.flags import DATA, WITHOUT, Flags, flag_of

# Advice that only a Python caller can follow.
_REWORDED = {
    "read_data takes ": "use ",
    r": see bank\.select\(items\)": "",
    r"\bnp\.inf\b": "inf",
}
_ARGUMENT = re.compile(r"""(?<![^\s(])(\w+)(?:=(\[.*?\]|\{.*?\}|'.*?'|[\w-]+(?:\.\d+)?|)|(?= is | must ))""")


def in_flags(message: str, flags: Flags = DATA, prefix: str = "") -> str:
    """A library message, with each Python argument written as its flag."""

    def flag(found: re.Match[str]) -> str:
        name, value = found.groups()
        if name not in (*flags, "hold_out") or (value is None and "_" not in name):
            return found[0]
        if value == "False" and name in WITHOUT and not prefix:
            return WITHOUT[name][0]
        values = re.sub(r"^[\[{]|[\]}]$|'", "", value or "").replace(": ", "=").split(", ")
        # argparse takes -1 for a value, but -1=0 for a flag.
        attached = value and value.startswith("{-")
        return flag_of(name, prefix) + (
            "=" + ",".join(values) if attached else f" {' '.join(values)}".rstrip()
        )

    for pattern, words in _REWORDED.items():
        message = re.sub(pattern, words, message)
    return _ARGUMENT.sub(flag, message)
