"""Runs `terraform test` in a copy of each module that has tests of its own."""

import shutil

import pytest

from dev import terraform
from dev.tools import ROOT


@pytest.mark.parametrize("module", ["reminder", "scaler"])
def test_a_modules_own_tests_pass(module, tmp_path):
    shutil.copytree(
        ROOT / "modules", tmp_path / "modules", ignore=shutil.ignore_patterns(".terraform*")
    )
    (tmp_path / "lambda_src").symlink_to(ROOT / "lambda_src")
    root = tmp_path / "modules" / module
    terraform.run(root, "init")
    assert "... pass" in terraform.run(root, "test")
