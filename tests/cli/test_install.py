import ast
import json
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.command import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
DECLARED = [
    Requirement(line) for lines in (PYPROJECT["project"]["dependencies"], *EXTRAS.values()) for line in lines
]
# ROS comes from Debian, and Gazebo from conda-forge.
NOT_ON_PYPI = re.compile(r"gz|rospy|rosmaster|rosgraph|\w+_msgs|std_srvs")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs(tmp_path, source):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    alone = ["--no-deps", "--no-build-isolation", "--no-index"]
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", *alone, "-w", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    elif not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    target = tmp_path / "site"
    subprocess.run([*pip, "install", *alone, "--target", target, package], check=True)
    (tmp_path / "empty.json").write_text("{}")
    env = os.environ | {"PYTHONPATH": str(target), "REDLINE_HOME": str(tmp_path)}

    def output(*command):
        return subprocess.check_output(command, env=env, cwd=tmp_path, text=True)

    assert output(sys.executable, "-c", "import redline; print(redline.__file__)").startswith(str(target))
    (run,) = json.loads(output(target / "bin" / "redline", "run", "empty.json", "--json"))["runs"]
    assert [lap["completed"] for lap in run["laps"]] == [True, True]


def _imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_import_is_declared():
    packages = [ROOT / path for path in PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]]
    imported = {name for package in packages for file in package.rglob("*.py") for name in _imports(file)}
    outside = imported - sys.stdlib_module_names - {package.name for package in packages}
    declared = {canonicalize_name(requirement.name) for requirement in DECLARED}
    provided = {
        module
        for module, distributions in packages_distributions().items()
        if declared & set(map(canonicalize_name, distributions))
    }
    assert {name for name in outside - provided if not NOT_ON_PYPI.fullmatch(name)} == set()


@pytest.mark.parametrize(
    ("name", "too_old"), [("av", "14.0.0"), ("opencv-python-headless", "4.10.0.82"), ("docker", "7.0.0")]
)
def test_versions_that_do_not_work_are_ruled_out(name, too_old):
    (requirement,) = (each for each in DECLARED if each.name == name and not each.marker)
    assert too_old not in requirement.specifier


def _locked(**platform):
    lines = re.findall(r"^(\w.*) \\$", (ROOT / "locks" / "dev.txt").read_text(), re.MULTILINE)
    return {
        pin.name: Version(str(pin.specifier).removeprefix("=="))
        for pin in map(Requirement, lines)
        if not pin.marker or pin.marker.evaluate(platform)
    }


@pytest.mark.parametrize(
    ("machine", "last_with_wheels"),
    [
        ("arm64", {"opencv-python-headless": "5.0.0.93"}),
        (
            "x86_64",
            {
                "opencv-python-headless": "5.0.0.93",
                "numba": "0.62.1",
                "llvmlite": "0.45.1",
                "jaxlib": "0.4.38",
                "onnxruntime": "1.23.2",
            },
        ),
    ],
)
def test_the_lock_fits_macos_14(machine, last_with_wheels):
    """`make lock` asks the index about every package. These are the ones that have dropped a Mac."""
    locked = _locked(sys_platform="darwin", platform_machine=machine)
    assert [name for name, last in last_with_wheels.items() if locked[name] > Version(last)] == []


def test_gazebos_lock_pins_every_package_by_hash():
    pins = (ROOT / "locks" / "gazebo-x86_64.txt").read_text().splitlines()
    assert all(re.fullmatch(r"[\w.-]+==[\w.!+]+=[\w.]+\[sha256=[0-9a-f]{64}\]", pin) for pin in pins)
    for wanted in re.findall(r"^\w.*", (ROOT / "gazebo" / "requirements.txt").read_text(), re.MULTILINE):
        name, _, version = wanted.partition("=")
        assert any(pin.startswith(f"{name}=={version}") for pin in pins)


def test_a_clone_with_autocrlf_has_the_same_bytes(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    subprocess.run(["git", "clone", "--quiet", "--config", "core.autocrlf=true", ROOT, tmp_path], check=True)
    files = subprocess.check_output(["git", "ls-files", "--eol"], cwd=tmp_path, text=True).splitlines()
    assert [line for line in files if "w/crlf" in line] == []
    subprocess.run(["bash", "-n", tmp_path / "deploy" / "build"], check=True)
