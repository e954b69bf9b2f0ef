"""The package as a user gets it: built from the tracked files alone, and installed where the checkout is not."""

import shutil
import sys

import pytest

from tests.release.installation import CHECKOUT, Installation, output_of


@pytest.fixture(scope="session")
def tracked():
    listed = output_of("git", "ls-files", "-z", cwd=CHECKOUT).split("\0")
    return [name for name in listed if (CHECKOUT / name).is_file()]


@pytest.fixture(scope="session")
def repository(tracked, tmp_path_factory):
    """The tracked files as they are now, committed or not, in a repository of their own."""
    copy = tmp_path_factory.mktemp("repository")
    for name in tracked:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, copy / name)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for arguments in (["init"], ["add", "--force", "."], [*author, "commit", "--no-gpg-sign", "--message=Copy"]):
        output_of("git", *arguments, cwd=copy)
    return copy


@pytest.fixture(scope="session")
def wheel(repository, tmp_path_factory):
    """`build` makes the sdist, and the wheel from the sdist, so this checks both."""
    built = tmp_path_factory.mktemp("dist")
    output_of(sys.executable, "-m", "build", "--outdir", built, repository, cwd=built)
    (wheel,) = built.glob("*.whl")
    return wheel


@pytest.fixture(scope="session")
def installation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    yield Installation.create(folder)
    # pytest keeps its last three temporary folders, and this one takes gigabytes.
    shutil.rmtree(folder)
