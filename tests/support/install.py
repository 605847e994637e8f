"""The project as a user gets it: only what git tracks, somewhere else."""

import shutil
import subprocess

from dev.tools import ROOT


def commit(repository):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "add", "--all"], cwd=repository, check=True)
    command = ["git", *identity, "commit", "--no-gpg-sign", "--quiet", "-m", "Snapshot"]
    subprocess.run(command, cwd=repository, check=True)


def snapshot_repository(folder):
    """A new repository holding the working tree, so that uncommitted work is tested too."""
    # These are big, or change while other tests run. .gitignore keeps out the rest.
    leave_out = shutil.ignore_patterns(
        ".git", ".venv", ".tools", ".terraform", ".hypothesis", ".*_cache", "__pycache__"
    )
    shutil.copytree(ROOT, folder, ignore=leave_out)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    commit(folder)
    return folder
