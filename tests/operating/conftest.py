from tests.team.conftest import make_server, members, server

__all__ = ["make_server", "members", "server"]
