import ast
import importlib.util
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from rtfilter.cli.main import main

ROOT = Path(__file__).parents[1]
DOCS = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in DOCS if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    spec = importlib.util.spec_from_file_location("example", tmp_path / "example.py")
    monkeypatch.setitem(sys.modules, "example", importlib.util.module_from_spec(spec))
    spec.loader.exec_module(sys.modules["example"])
    assert any(not name.startswith("_") for name in vars(sys.modules["example"]))


def test_command_examples_use_commands_and_options_that_exist():
    text = "".join(block for page in DOCS for block in blocks(page, "sh|bash|console")).replace("\\\n", " ")
    lines = re.findall(r"(?:^|\| |\$ )rtfilter ([^|#>\n]+)", text, re.MULTILINE)
    assert len(lines) > 10
    for line in lines:
        command, words = main, shlex.split(line)
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.get_command(click.Context(command), words.pop(0))
            assert command, line
        command.make_parser(click.Context(command)).parse_args(words)


def test_generated_pages_are_current(tmp_path):
    subprocess.run([sys.executable, shutil.copy(ROOT / "docs/write_reference.py", tmp_path)], check=True)
    for file in "stages.md", "cli.md":
        assert (tmp_path / file).read_text("utf-8") == (ROOT / "docs" / file).read_text("utf-8"), "write it anew"


def test_links_lead_somewhere():
    for page in DOCS:
        for target in re.findall(r"\]\((?!https?:)([^)#]+\.(?:md|png))", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_imports_point_one_way():
    forbidden = {
        "rtfilter/engine": r"rtfilter\.(?!engine|errors)",
        "rtfilter/stages": r"rtfilter\.(io|lab|training|cli|ui)",
        **{f"rtfilter/{layer}": r"rtfilter\.(cli|ui)" for layer in ("io", "lab", "training")},
        "rtfilter": r"PyQt|pyqtgraph",
        "ui": r"rtfilter\.(cli|engine|stages)|numba",
    }
    for folder, pattern in forbidden.items():
        for file in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_text("utf-8"))):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    module = getattr(node, "module", None) or node.names[0].name
                    assert not re.match(pattern, module), f"{file} imports {module}"
