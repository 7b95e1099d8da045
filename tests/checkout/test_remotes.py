import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorebus.checkout.remotes import normalise_remote

CASES = [
    json.loads(line)
    for line in (Path(__file__).parent / "cases/remotes.jsonl").read_text("utf-8").splitlines()
]


def cases(kind):
    return [pytest.param(case[kind], id=case["why"]) for case in CASES if kind in case]


@pytest.mark.parametrize("addresses", cases("same"))
def test_spellings_of_one_repository_share_a_name(addresses):
    assert len(set(map(normalise_remote, addresses))) == 1


@pytest.mark.parametrize("addresses", cases("different"))
def test_different_repositories_never_share_a_name(addresses):
    assert len(set(map(normalise_remote, addresses))) == len(addresses)


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("git@github.com:Acme/Shop.git", "github.com/acme/shop"),
        ("github.com/Acme/Shop", "github.com/acme/shop"),
        ("https://github.com/acme/shop.git?token=abc#main", "github.com/acme/shop"),
        ("https://github.com?token=a@b", "github.com"),
        ("ssh://git@github.com:acme/shop.git", "github.com/acme/shop"),
        ("gcrypt::git@github.com:acme/shop.git", "github.com/acme/shop"),
        ("https://Git.Example.com/Team/App.git", "git.example.com/Team/App"),
        ("https://git.example.com/team/app@v2", "git.example.com/team/app@v2"),
        ("git.example.com:team/app@v2", "git.example.com/team/app@v2"),
        ("https://git.example.com/scm/OPS/app.git", "git.example.com/ops/app"),
        ("ssh://git@git.example.com:7999/ops/app.git", "git.example.com/ops/app"),
        ("ssh://git@[::1]:2222/team/app.git", "[::1]/team/app"),
        ("https://dev.azure.com/acme/_git/Shop", "dev.azure.com/acme/shop/shop"),
        (
            "codecommit::eu-west-1://pat@shop",
            "git-codecommit.eu-west-1.amazonaws.com/v1/repos/shop",
        ),
        ("file://localhost/srv/my%20git/shop.git", "/srv/my git/shop.git"),
        ("/srv/git/../work/shop/.git", "/srv/work/shop"),
        ("c:\\git\\shop.git", "C:/git/shop.git"),
        ("\\\\files\\git\\shop.git", "//files/git/shop.git"),
    ],
)
def test_a_name_is_the_host_and_the_path(address, name):
    assert normalise_remote(address) == name


def test_two_users_of_one_server_keep_their_home_folders_apart():
    assert normalise_remote("ana@box.example.com:~/shop.git") == "box.example.com/~ana/shop"
    assert normalise_remote("ssh://bo@box.example.com/~/shop.git") == "box.example.com/~bo/shop"


@settings(derandomize=True)
@given(st.text("abc/#?:@%+=!", min_size=1, max_size=12))
def test_no_password_reaches_the_name_however_badly_it_is_escaped(password):
    address = f"https://pat:p{password}@git.example.com/team/app.git"
    assert normalise_remote(address) == "git.example.com/team/app"


@settings(derandomize=True)
@given(st.text("ab.:/@\\[]?#%~ ", max_size=30))
def test_any_text_gets_a_name(address):
    assert isinstance(normalise_remote(address), str)
