"""The npm packages that conformance needs, installed on first use."""

import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

FOLDER = Path(__file__).parent.parent
MODULES = FOLDER / "node_modules"


def install():
    lock, stamp = (FOLDER / "package-lock.json").read_text(), MODULES / ".installed"
    with FileLock(FOLDER / ".install.lock"):
        if stamp.exists() and stamp.read_text() == lock:
            return
        assert shutil.which("npm"), "conformance needs Node.js and npm for the official ACP schema"
        # This follows the lock file too. `npm ci` insists on other platforms' optional packages.
        subprocess.run(["npm", "install", "--no-save", "--ignore-scripts"], cwd=FOLDER, check=True)
        stamp.write_text(lock)
