"""Finds or installs the programs that the demo and the tests need, under .tools/."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"

# conda-forge builds these for linux-64 alone, so other processors run them under qemu.
CURRENT = {
    "opentofu": "1.11.5",
    "terraform": "1.15.5",
    "tflint": "0.62.1",
    "terraform-provider-aws": "6.46.0",
    "terraform-provider-archive": "2.8.0",
    "terraform-provider-http": "3.6.0",
}
# The lower bounds in each versions.tf.
OLDEST = {
    "opentofu": "1.9.1",
    "terraform": "1.9.1",
    "terraform-provider-aws": "6.30.0",
    "terraform-provider-archive": "2.4.2",
    "terraform-provider-http": "3.4.5",
}
QEMU = "qemu-x86_64-static"
X86_LIBRARIES = Path("/usr/x86_64-linux-gnu")


@dataclass(frozen=True)
class Program:
    path: Path
    env: dict[str, str]


def terraform() -> Program:
    """OpenTofu or Terraform. ALARMLOOP_TERRAFORM picks a pinned one, such as oldest/terraform."""
    if choice := os.environ.get("ALARMLOOP_TERRAFORM"):
        versions, name = choice.split("/")
        return _from_conda(name, oldest=versions == "oldest")
    return _on_path("tofu") or _on_path("terraform") or _from_conda("tofu")


def tflint() -> Program:
    return _on_path("tflint") or _from_conda("tflint")


def chromium(downloaded: str) -> str:
    """`downloaded` is where `playwright install chromium` would have put one."""
    found = shutil.which("chromium") or shutil.which(downloaded)
    if found is None:
        _apt_install("chromium")
    return found or str(shutil.which("chromium"))


def isolated(name: str) -> Path:
    """The bin folder of a virtual environment for a tool whose pins clash with ours."""
    requirements = ROOT / "dev" / "requirements" / f"{name}.txt"
    home = TOOLS / name
    installed = home / "installed.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        _run(sys.executable, "-m", "venv", "--clear", home)
        _run(home / "bin" / "pip", "install", "--quiet", "--no-compile", "-r", requirements)
        shutil.copy(requirements, installed)
    return home / "bin"


def _on_path(name: str) -> Program | None:
    found = shutil.which(name)
    if found is None or TOOLS in Path(found).parents:
        return None
    # Without a cache, each temporary root would download the AWS provider again.
    cache = TOOLS / "plugin-cache"
    cache.mkdir(parents=True, exist_ok=True)
    return Program(
        Path(found),
        {
            "TF_PLUGIN_CACHE_DIR": str(cache),
            "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE": "true",
        },
    )


def _from_conda(name: str, *, oldest: bool = False) -> Program:
    home, versions = (TOOLS / "oldest", OLDEST) if oldest else (TOOLS, CURRENT)
    packages = [f"{package}={version}" for package, version in versions.items()]
    installed = home / "installed.txt"
    if not installed.exists() or installed.read_text().split() != packages:
        if platform.system() != "Linux" or not shutil.which("micromamba"):
            wanted = "tflint" if name == "tflint" else "OpenTofu or Terraform, 1.9 or later,"
            sys.exit(f"Install {wanted} and put it on PATH.")
        _install_from_conda(home, packages)
        installed.write_text("\n".join(packages))
    settings = {"TF_CLI_CONFIG_FILE": home / "terraformrc", "TFLINT_PLUGIN_DIR": home / "tflint"}
    return Program(home / "bin" / name, {key: str(path) for key, path in settings.items()})


def _install_from_conda(home: Path, packages: list[str]) -> None:
    if _needs_qemu() and not (shutil.which(QEMU) and X86_LIBRARIES.exists()):
        _apt_install("qemu-user-static", "libc6-amd64-cross")
    prefix, mirror = home / "conda", home / "mirror"
    for stale in (prefix, mirror):
        shutil.rmtree(stale, ignore_errors=True)
    source = ["--platform", "linux-64", "--channel", "conda-forge"]
    _run("micromamba", "create", "--yes", "--prefix", prefix, *source, *packages)

    for name in ("tofu", "terraform", "tflint"):
        if (prefix / "bin" / name).exists():
            _write_launcher(home / "bin" / name, prefix / "bin" / name)
    # tflint would start its rules by running its own binary, past qemu; a plugin comes first.
    rules = home / "tflint" / "tflint-ruleset-terraform"
    _write_launcher(rules, prefix / "bin" / "tflint", "--act-as-bundled-plugin")
    plugins = prefix / "plugins" / "registry.terraform.io"
    for provider in plugins.glob("*/*/*/linux_amd64/terraform-provider-*"):
        for registry in ("registry.terraform.io", "registry.opentofu.org"):
            _write_launcher(mirror / registry / provider.relative_to(plugins), provider)
    (home / "terraformrc").write_text(
        "disable_checkpoint = true\n"
        f'provider_installation {{\n  filesystem_mirror {{\n    path = "{mirror}"\n  }}\n}}\n'
    )


def _needs_qemu() -> bool:
    return platform.machine() != "x86_64"


def _write_launcher(path: Path, binary: Path, *arguments: str) -> None:
    # Collecting garbage only when memory is short saves a quarter of the time under qemu.
    qemu = ["env", "GOGC=off", "GOMEMLIMIT=1GiB", QEMU, "-L", str(X86_LIBRARIES)]
    emulator = qemu if _needs_qemu() else []
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec {shlex.join([*emulator, str(binary), *arguments])} "$@"\n')
    path.chmod(0o755)


def _apt_install(*packages: str) -> None:
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        sys.exit(f"Install {' and '.join(packages)} with your package manager, then try again.")
    _run("apt-get", "update", "-qq")
    _run("apt-get", "install", "-qq", "--no-install-recommends", *packages)


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\nSet-up failed: {shlex.join(map(str, command))}")
