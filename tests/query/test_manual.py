"""The pages on tables print what they say that they print."""

import re

from support import ROOT


def page(name, start=""):
    text = (ROOT / "docs" / name).read_text()
    return text[text.index(start) :]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(text):
    return re.findall(r"^rollbook (.*)", "".join(blocks(text, "sh")), re.MULTILINE)


def test_the_examples_of_tables(cli):
    for example in "".join(blocks(page("tables.md"), "console")).split("$ rollbook ")[1:]:
        words, _, shown = example.partition("\n")
        printed = cli(words).stdout
        assert printed == shown or words.startswith("run ")


def test_the_second_part_of_the_tutorial(cli):
    text = page("tutorial.md", "## Part 2")
    cli.write("intervals.py", *blocks(text, "python"))
    run, table, comparison, *pictures = commands(text)
    cli(f"{run} --jobs 1")
    assert cli(table).stdout in text and cli(comparison).stdout in text
    cli(pictures[0])  # the others take longer, and have tests of their own
    assert (cli.folder / "lollipop.png").stat().st_size > 5000


def test_the_page_on_a_user_s_own_tables(cli, capsys, monkeypatch):
    text = page("own-tables.md")
    experiment, script = blocks(text, "python")
    cli.write("claims.py", experiment)
    usual, high = (cli.json(words)[1]["premium"] for words in commands(text))
    assert 0 < high < usual
    monkeypatch.chdir(cli.folder)
    exec(script)
    assert capsys.readouterr().out.count("{'rate': ") == 2
