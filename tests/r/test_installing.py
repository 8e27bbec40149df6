"""A checkout without symbolic links, as Git makes on Windows, must still give a package with its core."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
QUICKLY = ["--no-docs", "--no-byte-compile", "--no-test-load"]


def run(*command, cwd, check=True):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def files_in(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def checkout(r, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("python", "r-package", "vignettes"):
        shutil.copytree(ROOT / name, folder / name, symlinks=True)
    for link in [path for path in folder.rglob("*") if path.is_symlink()]:
        target = os.readlink(link)
        link.unlink()
        link.write_text(target)
    run("git", "init", cwd=folder)
    run("git", "add", "--all", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "All", cwd=folder)
    return folder


def assert_has_core(library):
    assert files_in(library / "survdiff/python/survdiff") == files_in(ROOT / "python/survdiff")


def test_r_cmd_install(checkout, tmp_path):
    run("R", "CMD", "INSTALL", *QUICKLY, f"--library={tmp_path}", "r-package", cwd=checkout)
    assert_has_core(tmp_path)
    assert not run("git", "status", "--short", cwd=checkout).stdout


def test_remotes_which_builds_a_source_archive_first(checkout, tmp_path):
    install = (
        f"remotes::install_git('{checkout.as_uri()}', subdir = 'r-package', lib = '.', dependencies = FALSE, "
        f"repos = NULL, force = TRUE, INSTALL_opts = '{' '.join(QUICKLY)}')"
    )
    run("Rscript", "-e", install, cwd=tmp_path)
    assert_has_core(tmp_path)


def test_a_package_that_was_parted_from_its_core_refuses_to_install(checkout, tmp_path):
    shutil.copytree(checkout / "r-package", tmp_path / "alone")
    done = run("R", "CMD", "INSTALL", *QUICKLY, f"--library={tmp_path}", "alone", cwd=tmp_path, check=False)
    assert "lacks its Python core" in done.stdout + done.stderr
    assert not (tmp_path / "survdiff").exists()
