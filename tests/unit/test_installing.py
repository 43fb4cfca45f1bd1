"""What `make test` does on a machine that lacks the tests' programs. Stand-ins play the system's own."""

import os
import shutil
import subprocess

import pytest

from helpers import ROOT, write

PRESENT = {"chromium-browser": "", "msgfmt": "", "fc-list": "echo Noto Sans Mongolian"}


@pytest.fixture
def install(tmp_path):
    def install(programs):
        for name in ("bash", "env"):
            (tmp_path / name).symlink_to(shutil.which(name))
        for name, body in programs.items():
            write(tmp_path / name, ["#!/bin/sh", body]).chmod(0o755)
        script = ROOT / "scripts/install_test_programs.sh"
        return subprocess.run([script], env=os.environ | {"PATH": str(tmp_path)}, capture_output=True, text=True)

    return install


def test_a_machine_that_has_everything_needs_no_package_manager(install):
    done = install(PRESENT)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_only_what_is_missing_is_installed(install):
    done = install({"msgfmt": "", "apt-get": 'echo "$@"', "sudo": '"$@"'})
    assert done.returncode == 0
    assert done.stdout.endswith("--no-install-recommends chromium fontconfig fonts-noto-core\n")


@pytest.mark.parametrize(
    ("programs", "cause"), [({}, "has no apt-get"), ({"apt-get": "exit 100", "sudo": '"$@"'}, "update failed")]
)
def test_where_it_cannot_install_it_names_the_packages(install, programs, cause):
    done = install(programs)
    assert done.returncode == 1
    assert "the tests need chromium gettext" in done.stderr and cause in done.stderr
