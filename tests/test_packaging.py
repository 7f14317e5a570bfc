import os
import subprocess
import sys
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
USE = """
from glmem import Memory
from glmem.agent.pi.install import install
from glmem.tui.app import stylesheets
install(Memory())
print(*(path for path in stylesheets() if path.stat().st_size), sep="\\n")
"""


def test_a_wheel_carries_its_stylesheets_and_the_extension(tmp_path, home):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=CHECKOUT, check=True, capture_output=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    env = os.environ | {"PYTHONPATH": str(site)}
    found = subprocess.check_output([sys.executable, "-c", USE], env=env, text=True).splitlines()
    expected = {
        site.resolve() / "glmem" / "css" / path.name for path in (CHECKOUT / "css").iterdir()
    }
    assert set(map(Path, found)) == expected
    assert "session_start" in (home / ".pi/agent/extensions/glmem.js").read_text("utf-8")
