"""Adds up JUnit reports, which GoogleTest, lit and pytest all write, and says what was skipped."""

import sys
from collections import Counter
from xml.etree import ElementTree


def main(reports: list[str]) -> int:
    passed = 0
    failed: list[str] = []
    skipped: Counter[str] = Counter()
    for report in reports:
        for case in ElementTree.parse(report).iter("testcase"):
            name = f"{case.get('classname')} {case.get('name')}"
            skip = case.find("skipped")
            if case.find("failure") is not None or case.find("error") is not None:
                failed.append(name)
            elif skip is not None:
                skipped[" ".join((skip.get("message") or name).split())] += 1
            elif case.get("status") == "notrun":
                skipped[f"{name} is disabled"] += 1
            else:
                passed += 1

    print()
    for reason, count in skipped.items():
        print(f"skipped {count}: {reason}")
    for name in failed:
        print(f"failed: {name}")
    print(f"{passed} passed, {len(failed)} failed, {skipped.total()} skipped")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
