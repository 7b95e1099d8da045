"""The commands that need a node or a team's bus print the fields that were released."""

from tests.contract import printed
from tests.contract.snapshots import assert_kept


def test_json_fields_are_kept(tmp_path, nats_program):
    assert_kept("json_with_node.txt", printed.with_a_node(tmp_path))
