"""Basic strategy, and charts in files."""

import csv
import hashlib
import io
import itertools
import re

import openpyxl
import pytest

import rollbook
from rollbook.experiments.casino_blackjack.basic import basic_chart
from rollbook.experiments.casino_blackjack.chart_text import chart_from_text, chart_to_text
from rollbook.experiments.casino_blackjack.strategies import read_strategy

from support import ROOT, stored_rounds

EXAMPLE = (ROOT / "examples" / "simple-chart.csv").read_text()
HEADER = "hand,2,3,4,5,6,7,8,9,10,A"
TABLE = [line.split(",") for line in EXAMPLE.splitlines()]


def saved(rows, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(rows)
    return out.getvalue()


def relabelled(soft, pair):
    def label(kind, value):
        if kind == "hard":
            return value
        return soft.format(int(value) - 11) if kind == "soft" else pair.format(value)

    return saved([TABLE[0], *([label(*row[0].split()), *row[1:]] for row in TABLE[1:])])


def in_sections():
    rows = []
    for kind, heading in (("pair", "Splits"), ("soft", "Soft totals"), ("hard", "Hard")):
        rows += [[heading, *TABLE[0][1:]]]
        rows += [[row[0].split()[1], *row[1:]] for row in TABLE if row[0].startswith(kind)]
    return saved(rows)


def with_ranges():
    ranges = {"hard 5": "8 or less", "hard 13": "13\u201315", "hard 17": "17+"}
    covered = [f"hard {total}" for total in (6, 7, 8, 14, 15, 18, 19, 20)]
    return saved([ranges.get(row[0], row[0]), *row[1:]] for row in TABLE if row[0] not in covered)


def with_faces(header, entry=lambda row: row[9]):
    rows = ([*row[:10], *[entry(row)] * 3, row[10]] for row in TABLE[1:])
    return saved([header.split(), *rows], delimiter=";")


def without(*labels):
    return saved(row for row in TABLE if row[0] not in labels)


def answering_split():
    def answers(row):
        total = next((r for r in TABLE if r[0] == f"hard {2 * int(row[0][5:])}"), ["H"] * 11)
        return [
            row[0],
            *(
                "Y" if e == "P" else "N" if e == t else e
                for e, t in zip(row[1:], total[1:], strict=True)
            ),
        ]

    return saved(answers(row) if re.match(r"pair \d", row[0]) else row for row in TABLE)


SAME_CHART = {
    "semicolons": saved(TABLE, delimiter=";"),
    "tabs": saved(TABLE, delimiter="\t"),
    "quoted": saved(TABLE, quoting=csv.QUOTE_ALL),
    "old Mac lines": EXAMPLE.replace("\n", "\r"),
    "byte order mark": EXAMPLE.encode("utf-8-sig"),
    "UTF-16": saved(TABLE, delimiter="\t").encode("utf-16"),
    "UTF-16 unmarked": EXAMPLE.encode("utf-16-be"),
    "Windows title": f"Strat\xe9gie, \u20ac5 table;;\n\n{EXAMPLE}".encode("cp1252"),
    "upper case": EXAMPLE.upper(),
    "lower case": EXAMPLE.lower(),
    "padded": EXAMPLE.replace(",", "\xa0, "),
    "blank rows": EXAMPLE.replace("\n", "\n\n,,,,,,,,,,\n"),
    "key below": EXAMPLE + "\nKey\nH,hit\nS,stand\n",
    "blank columns": saved(["", row[0], "", *row[1:], ""] for row in TABLE),
    "row numbers": saved([number or "", *row] for number, row in enumerate(TABLE)),
    "ace first": saved([row[0], row[-1], *row[1:-1]] for row in TABLE),
    "T and 11": EXAMPLE.replace("9,10,A", "9,T,11"),
    "words": EXAMPLE.replace(",H", ",Hit").replace(",P", ",split"),
    "cards with commas": relabelled("A,{}", "{0},{0}"),
    "cards with bare commas": relabelled("A,{}", "P{0},{0}").replace('"', ""),
    "cards run together": relabelled("A{}", "{0}{0}"),
    "cards with dashes": relabelled("A-{}", "{0}-{0}"),
    "sections": in_sections(),
    "ranges": with_ranges(),
    "signs": with_ranges().replace("8 or less", "<=8").replace("17+", "\u226517"),
    "cards as words": with_faces(
        "Player Two Three Four Five Six Seven Eight Nine Ten Jack Queen King Ace"
    ),
    "faces": with_faces("_ 2 3 4 5 6 7 8 9 10 J K Q A"),
    "spare rows": EXAMPLE
    + "".join(f"{hand}{',H' * 10}\n" for hand in ("2", "3", "hard 22", "soft 11", "BJ")),
    "from 8 to 17": without(*(f"hard {total}" for total in (5, 6, 7, 18, 19, 20)), "soft 20"),
    "aces as 11": relabelled("A{}", "{0}{0}").replace("AA", "1111"),
    "kind last": re.sub(r"soft (\d+)", r"\1S", EXAMPLE),
    "ranges of cards": without("soft 20", "pair 3")
    .replace("soft 19", "A8+")
    .replace("pair 2", '"2,2-3,3"'),
    "two moves": EXAMPLE.replace(",Ds", ",double down/stand").replace(",R", ",Sr"),
    "yes or no": answering_split(),
}


@pytest.fixture
def chart(tmp_path):
    path = tmp_path / "chart.csv"
    path.write_text(EXAMPLE)
    return path


def test_a_chart_is_stored_under_its_files_name_with_the_rows_that_it_may_leave_out(chart):
    lines = read_strategy(str(chart)).splitlines()
    usual = ["hard 4" + ",H" * 10, "hard 21" + ",S" * 10, "soft 12" + ",H" * 10]
    assert sorted(lines) == sorted(
        ["chart.csv", *EXAMPLE.splitlines(), *usual, "soft 21" + ",S" * 10]
    )
    assert lines[0] == "chart.csv"
    assert read_strategy("\n".join(lines)) == "\n".join(lines)


@pytest.mark.parametrize("form", SAME_CHART)
def test_a_chart_reads_the_same_however_it_was_saved(chart, form):
    expected, data = read_strategy(str(chart)), SAME_CHART[form]
    chart.write_bytes(data if isinstance(data, bytes) else data.encode())
    assert read_strategy(str(chart)) == expected


def test_a_workbook_may_have_a_sheet_for_each_kind_of_hand(chart):
    book = openpyxl.Workbook()
    for kind in ("Pair", "Hard", "Soft"):
        sheet = book.create_sheet(kind)
        sheet.append([None, *range(2, 12)])
        for label, *entries in (row for row in TABLE if row[0].startswith(kind.lower())):
            sheet.append([int(label[5:].replace("A", "11")), *entries])
    book.save(path := chart.with_suffix(".xlsx"))
    assert read_strategy(str(path)).splitlines()[1:] == read_strategy(str(chart)).splitlines()[1:]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hard 16,S,S,S,S,S,H,H,H,R,H\n", "", "has no row for hard 16"),
        ("H,R,H", "H,,H", "line 13: hard 16 against 10 has no entry"),
        ("H,R,H", "H,R", "line 13: hard 16 against A has no entry"),
        ("H,R,H", "H,X,H", "line 13: hard 16 against 10 cannot be 'X'"),
        ("H,R,H", "H,P,H", "line 13: hard 16 against 10 cannot be 'P'"),
        ("H,R,H", "H,R,H,S", "line 13: hard 16 has more entries"),
        ("hard 16", "hard 61", "line 13: 'hard 61' is not a hand"),
        ("pair 2", "02-Feb", "line 26: '02-Feb' is not a hand"),
        ("soft 13", "A", "line 18: 'A' is not a hand"),
        ("hard 16", "hard 15", "line 13: hard 15 is given again"),
        ("9,10,A", "9,10", "line 1: the header has no column for the dealer's A"),
        ("9,10,A", "9,10,T,A", "more than one column for the dealer's 10"),
        ("9,10,A", "9,10,Bube,A", "'Bube' is not one of the dealer's cards"),
        (
            EXAMPLE,
            with_faces("hand 2 3 4 5 6 7 8 9 10 J Q K A", lambda _: "S"),
            "line 2: hard 5 is S against J, but H against 10",
        ),
        ("hard 19,S,S,S,S,S,S,S,S,S,S\n", "", "has no row for hard 19"),
        ("hand,", "", "no cell above the hands"),
        (HEADER, "", "has no header"),
        (EXAMPLE, "", "has no header"),
        (EXAMPLE, "PK\x03\x04", "Save it again, or as CSV"),
        (HEADER, "x" * 2**20, "over 1 MB"),
    ],
    ids=lambda text: text[:24],
)
def test_a_faulty_chart_is_refused_with_the_place_of_the_fault(lab, chart, old, new, message):
    chart.write_text(EXAMPLE.replace(old, new))
    with pytest.raises(rollbook.InputError, match=message):
        lab.run("casino-blackjack", params={"strategy": chart})
    assert lab.runs().empty


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"strategy": "basci"}, "Did you mean 'basic'"),
        ({"strategy": "gone.csv"}, "no strategy or file 'gone.csv'"),
        ({"strategy": ""}, "no strategy or file ''"),
        ({"strategy": "."}, "cannot read '.'"),
        ({"natural_pays": 1.333}, "cannot be paid exactly"),
        ({"penetration": 75}, "from 0 to 1"),
        ({"decks": 9}, "from 1 to 8"),
    ],
)
def test_a_bad_parameter_is_refused(lab, params, message):
    with pytest.raises(rollbook.InputError, match=message):
        lab.run("casino-blackjack", params=params)


def test_a_run_keeps_its_chart_and_refuses_an_edited_one(lab, chart):
    options = {"params": {"strategy": chart, "decks": 1}, "seed": 1, "jobs": 1, "compile": False}
    whole = stored_rounds(lab.run("casino-blackjack", rounds=20, **options))
    lab.run("casino-blackjack", rounds=10, name="own", **options)
    chart.write_text(EXAMPLE.replace("H,R,H", "H,S,H"))
    with pytest.raises(rollbook.InputError, match="another file as strategy"):
        lab.run("casino-blackjack", rounds=20, name="own", **options)
    chart.unlink()
    run = lab.resume("own", rounds=20, jobs=1, compile=False)
    assert stored_rounds(run) == whole
    assert run.replay(15).attrs["notes"] == ["This matches the stored round."]


def test_two_charts_that_tables_would_show_alike_are_refused(lab, chart):
    other = chart.parent / "other" / chart.name
    other.parent.mkdir()
    other.write_text(EXAMPLE.replace("H,R,H", "H,S,H"))
    with pytest.raises(rollbook.InputError, match=r"two different files called 'chart\.csv'"):
        lab.run("casino-blackjack", sweep={"strategy": [chart, other]})


@pytest.mark.parametrize(
    ("row", "decks", "hit_soft_17", "entries"),
    [
        ("hard 11", 6, False, "D D D D D D D D D H"),
        ("hard 11", 6, True, "D D D D D D D D D D"),
        ("hard 9", 2, False, "D D D D D H H H H H"),
        ("hard 8", 1, False, "H H H D D H H H H H"),
        ("hard 15", 6, True, "S S S S S H H H R R"),
        ("soft 18", 6, True, "Ds Ds Ds Ds Ds S S H H H"),
        ("soft 18", 1, False, "S Ds Ds Ds Ds S S H H S"),
        ("pair 7", 1, True, "P P P P P P Ph H Rs R"),
        ("pair 8", 6, True, "P P P P P P P P P Rp"),
    ],
)
def test_basic_strategy_follows_the_rules(row, decks, hit_soft_17, entries):
    assert basic_chart(decks, hit_soft_17, True, True)[row] == entries.split()


def test_every_basic_chart_is_frozen_and_can_be_read_back():
    tables = itertools.product(range(1, 9), *[(False, True)] * 3)
    charts = [basic_chart(*table) for table in tables]
    texts = list(map(chart_to_text, charts))
    assert [chart_from_text(text, "basic") for text in texts] == charts
    assert hashlib.sha256("".join(texts).encode()).hexdigest()[:16] == "7382595bebf5722f"


def test_a_section_on_surrender_is_not_passed_over():
    text = f"{EXAMPLE}Pairs\nLate surrender,2,3,4,5,6,7,8,9,10,A\n15,,,,,,,,,SUR,"
    with pytest.raises(ValueError, match="'15' has only some entries"):
        chart_from_text(text, "chart")
