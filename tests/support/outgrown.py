"""A store that has outgrown its budget: its rules came late, but not last, and miss the snapshot."""

from tests.support.stores import stamped, write

RELEASE = "Never publish a release from a laptop; the release workflow publishes it."
BILLING = "src/billing/tax.py rounds per order, never per line."
PORT = "EADDRINUSE on port 5433 means the old postgres container is still running."
KOREAN = "데이터베이스 마이그레이션은 금요일에 실행하지 않는다."
_TOPICS = "sidebar footer avatar tooltip banner spinner palette toolbar carousel badge".split()


def outgrow(memory):
    status = [f"Status {n}: polished the {_TOPICS[n % 10]} margins." for n in range(150)]
    write(
        memory.local.root / "MEMORY.md",
        stamped(*status[:130], RELEASE, BILLING, PORT, KOREAN, *status[130:]),
    )
    memory.set_project_settings({"budget": 800})
