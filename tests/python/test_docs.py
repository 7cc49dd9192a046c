"""The commands shown in the README and the manual give the output shown, and links resolve.

A `console` block has lines `$ command`, each followed by all that it writes to stdout and stderr.
A page's commands run in order in one bash, in an empty folder, with `nigh` on PATH. A line that
ends in a backslash or a bar goes on below.

A `redis` block has lines `> COMMAND`, each followed by what `redis-cli --no-raw` prints. A page's
commands run in order on one connection to a fresh `nigh serve`.
"""

import doctest
import os
import re
import runpy
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from servers import ROOT, built, nigh_server, program

PATTERNS = ["*.md", "docs/**/*.md", "examples/*.md", "conformance/*.md", "crates/*/*.md"]
PAGES = sorted(page for pattern in PATTERNS for page in ROOT.glob(pattern))
FENCED = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```$", re.MULTILINE | re.DOTALL)
END = "end-of-one-command"


def steps(page, language, prompt):
    """Gives each command of the page's blocks in that language, with its output."""
    step = re.compile(rf"((?:.*[\\|]\n)*.*)\n((?:(?!{re.escape(prompt)}).*\n)*)")
    found = []
    for name, block in FENCED.findall(page.read_text()):
        while name == language and block:
            assert block.startswith(prompt), f"{page}: a {language} block starts with {prompt!r}"
            match = step.match(block, len(prompt))
            found.append(match.groups())
            block = block[match.end() :]
    return found


def pages_with(language):
    return [page for page in PAGES if f"```{language}\n" in page.read_text()]


def relative(page):
    return str(page.relative_to(ROOT))


def assert_outputs(shown, command, script, **options):
    done = subprocess.run(
        command,
        input=script,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
        **options,
    )
    *outputs, rest = re.split(rf'"?{END}"?\n', done.stdout)
    assert (len(outputs), rest) == (len(shown), ""), done.stdout
    assert "".join(f"{command}\n{output}" for command, output in shown) == "".join(
        f"{command}\n{output}" for (command, _), output in zip(shown, outputs, strict=True)
    )


def check_console(page, folder):
    shown = steps(page, "console", "$ ")
    # The marker keeps the exit status, so that a page can go on with `echo $?`.
    marker = f"marker() {{ local status=$?; echo {END}; return $status; }}\n"
    script = marker + "".join(f"{{ {command}\n}} </dev/null\nmarker\n" for command, _ in shown)
    programs, work = folder / "bin", folder / "work"
    programs.mkdir()
    work.mkdir()
    (programs / "nigh").symlink_to(Path(built("NIGH_BIN")).resolve())
    variables = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "LC_ALL": "C"}
    assert_outputs(shown, [program("bash")], script, cwd=work, env=os.environ | variables)


def check_redis(page):
    shown = steps(page, "redis", "> ")
    script = "".join(f"{command}\nECHO {END}\n" for command, _ in shown)
    with nigh_server() as port:
        assert_outputs(shown, [program("redis-cli"), "--no-raw", "-p", str(port)], script)


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ +(.*)$", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text()))
    for target in re.findall(r'(?:\]\(|^\[[^\]]+\]: +|src=")([^\s)"]+)', prose, re.MULTILINE):
        link = urlsplit(target)
        path = page.resolve().parent / unquote(link.path) if link.path else page
        exists = link.scheme or path.exists()
        has_section = link.fragment and path.suffix == ".md" and not link.scheme
        if not exists or (has_section and link.fragment not in anchors(path)):
            yield target


@pytest.mark.parametrize("page", pages_with("console"), ids=relative)
def test_console_blocks(page, tmp_path):
    check_console(page, tmp_path)


@pytest.mark.parametrize("page", pages_with("redis"), ids=relative)
def test_redis_blocks(page):
    check_redis(page)


@pytest.mark.parametrize("page", PAGES, ids=relative)
def test_links_resolve(page):
    assert list(broken_links(page)) == []


def first_block(page, language):
    return next(block for name, block in FENCED.findall(page.read_text()) if name == language)


def test_the_handlers_of_the_service_guide_share_their_keys(tmp_path):
    page = ROOT / "docs/service.md"
    with nigh_server() as port:
        source = tmp_path / "handler.py"
        source.write_text(first_block(page, "python").replace("6379", str(port)))
        handlers = runpy.run_path(source)
        with handlers["client"] as client:
            for command, _ in steps(page, "redis", "> "):
                client.execute_command(*command.split())
            assert handlers["handle"]("ann", "1", "/sale", "cart", 12) == "counted"

            script = first_block(page, "js").replace("6379", str(port)) + (
                'for (const id of "12") console.log(await handle("ann", id, "/sale", "cart", 80));'
                "client.destroy();"
            )
            printed = subprocess.check_output(
                [program("node"), "--input-type=module", "--eval", script],
                cwd=Path(built("NIGH_NODE_PACKAGE")).parent,
                text=True,
                timeout=60,
            )
            assert printed.split() == ["duplicate", "counted"]
            assert handlers["handle"]("ann", "2", "/sale", "cart", 12) == "duplicate"
            assert client.topk().list("pages:1h", withcount=True) == ["/sale", 2]
            assert client.tdigest().quantile("latency:5m:cart", 0.99) == [80]


def test_the_guide_to_cubes_leads_from_events_to_a_key(client, port, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs/cubes.md").read_text().replace("6379", str(port))
    text = text.replace("target/release/nigh.duckdb_extension", built("NIGH_DUCKDB"))
    as_script = {"pycon": doctest.script_from_examples, "python": str}
    steps = [as_script[language](block) for language, block in FENCED.findall(text)]
    (tmp_path / "guide.py").write_text("".join(steps))
    runpy.run_path("guide.py")["client"].close()
    assert [client.execute_command("DISTINCT.COUNT", f"users:{it}") for it in ("DE", "NG")] == [
        3,
        1,
    ]


def test_a_wrong_page_is_caught(tmp_path):
    page = tmp_path / "page.md"
    right = (
        "# A `title`\n[up](#a-title) [out](https://example.org/x.md#y)\n"
        "```console\n$ seq 3 |\n  tail -1; false\n3\n$ echo $?\n1\n```\n"
        "```redis\n> PFADD k a\n(integer) 1\n```\n"
    )
    page.write_text(right)
    check_console(page, tmp_path)
    check_redis(page)
    assert list(broken_links(page)) == []

    page.write_text(right.replace("1\n```", "2\n```") + "[a](gone.md) [b](page.md#gone)\n")
    (again := tmp_path / "again").mkdir()
    with pytest.raises(AssertionError):
        check_console(page, again)
    with pytest.raises(AssertionError):
        check_redis(page)
    assert list(broken_links(page)) == ["gone.md", "page.md#gone"]
