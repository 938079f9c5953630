"""Scratch repositories."""

from support.building import run


def commit_all(folder):
    """Makes `folder` a repository, with one commit of all that it holds."""
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run("git", *identity, *command, cwd=folder)
