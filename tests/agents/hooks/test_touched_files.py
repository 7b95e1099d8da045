import pytest

from lorebus_services.agents.hooks.payloads import touched_files


@pytest.mark.parametrize(
    ("tool", "arguments", "paths", "are_edits"),
    [
        (
            "Bash",
            {"command": "cat a.py 'b c.py' missing.py 2>/dev/null"},
            ["a.py", "b c.py"],
            False,
        ),
        ("shell", {"command": ["bash", "-lc", "nl a.py|head"]}, ["a.py"], False),
        ("Bash", {"command": "grep -n '->' a.py 2>&1; echo 'open"}, ["a.py"], False),
        ("Bash", {"command": "cat >x <<END\nit's done\nEND\ncat a.py"}, ["a.py"], False),
        ("run_shell_command", {"command": "echo x >> a.py"}, ["a.py"], False),
        ("Bash", {"command": "cd gone && cat a.py"}, ["a.py"], False),
        ("apply_patch", "*** Update File: a.py\r\n*** Move to: d/e.py\n", ["a.py", "d/e.py"], True),
        ("edit", '{"path": "a.py"}', ["a.py"], True),
        ("str_replace_editor", {"command": "view", "path": "a.py"}, ["a.py"], False),
        ("multi_replace_string_in_file", {"replacements": [{"filePath": "a.py"}]}, ["a.py"], True),
        ("read_many_files", {"paths": ["a.py", 3, "x\0"]}, ["a.py"], False),
        ("NotebookEdit", {"notebook_path": "n.ipynb"}, ["n.ipynb"], True),
        ("Grep", {"path": "a.py"}, [], False),
    ],
)
def test_the_files_of_a_tool_call_are_found(tmp_path, tool, arguments, paths, are_edits):
    for name in ("a.py", "b c.py"):
        (tmp_path / name).touch()
    expected = tuple(tmp_path / each for each in paths)
    assert touched_files(tool, arguments, tmp_path)[:2] == (expected, are_edits)


@pytest.mark.parametrize(
    ("arguments", "paths"),
    [
        ({"command": "cd sub && cat a.py"}, ["sub/a.py"]),
        ({"command": "cat a.py", "workdir": "sub"}, ["sub/a.py"]),
        ({"command": "cat a.py", "cwd": 3, "dir_path": "sub"}, ["sub/a.py"]),
        ({"command": "git -C sub stash; cat a.py"}, ["a.py"]),
    ],
)
def test_a_command_is_followed_into_its_folder(tmp_path, arguments, paths):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a.py").touch(), (tmp_path / "sub/a.py").touch()
    touches = touched_files("bash", arguments, tmp_path)
    assert touches.paths == tuple(tmp_path / each for each in paths)
    assert tmp_path / "sub" in touches.folders
