import pytest

from tests.support.repos import CART, Repo


@pytest.fixture
def repos_for(tmp_path, own_home):
    """Make a repository for each case, all on one node, since a restart costs more than a case."""
    made = []

    def make(*cases):
        for number in range(len(cases)):
            made.append(Repo.create(tmp_path / f"shop-{number}", own_home))
            made[-1].commit({"src/cart.py": CART})
        return dict(zip(cases, made, strict=True))

    yield make
    for repo in made:
        repo.close()
