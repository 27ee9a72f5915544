"""`--keep summaries`: no rounds are stored, and nothing that can be asked changes."""

import pytest

import rollbook

from support import digest, execute_sql, quietly

OWN = """
    def own(rng, scale=1.0):
        x = rng.normal(0, scale)
        if x > 2:
            raise ValueError("large")
        return {"x": x, "sign": "plus" if x > 0 else "minus"}
"""


def test_a_game_answers_as_a_full_run_does_and_can_be_filled_in(cli, lab):
    study = {"rounds": 30_000, "seed": 1, "chunk_size": 7000}
    full = lab.run("craps", name="full", **study)
    light = lab.run("craps", name="light", keep="summaries", **study)
    assert light.info()["bytes"] == 0
    for table in ("wins", "lengths", "estimates", "tally", "quantiles"):
        assert light.table(table).equals(full.table(table))
    assert lab["light"].table(rebuild=True).equals(full.table())
    assert lab["light"].rounds(6990, 7010).equals(full.rounds(6990, 7010))
    twice = "SELECT sum(a.rolls) AS n FROM rounds a JOIN rounds b USING (round)"
    assert lab["light"].sql(twice).equals(full.sql(twice))
    assert "matches the stored round" in cli("replay light 29999").stderr
    assert lab.verify("light", replay=1)["digest"][0] == digest(lab, "full")

    lab.resume("light", rounds=40_000)
    lab.resume("full", rounds=40_000)
    assert "Stored 40,000 rounds" in cli("resume light --keep rounds").stderr
    assert digest(lab, "light") == digest(lab, "full")
    assert execute_sql(lab.path, "SELECT count(*) FROM chunks WHERE data = x''") == [(0,)]


def test_a_user_s_rounds_need_their_code_and_are_checked_against_the_digest(cli, lab):
    cli.write("own.py", OWN)
    words = "run own.py:own scale=1,2 --rounds 500 --seed 1 --on-error record --chunk-size 200"
    assert cli.json(f"{words} --name light --keep summaries") == cli.json(f"{words} --name full")
    assert "--code file.py:function" in cli("rounds light", code=2).stderr
    for asked in ("rounds {}", "query {} errors", "query {} quantiles"):
        assert cli.json(asked.format("light --code own.py:own")) == cli.json(asked.format("full"))

    cli.write("own.py", OWN.replace("x > 0", "x > 0.1"))
    assert "comes out otherwise" in cli("rounds light --code own.py:own", code=1).stderr
    assert not quietly(lab.verify, "light", replay=1)["ok"][0]
    cli("resume light --keep rounds --accept-change", code=1)
    assert lab["light"].info()["bytes"] == 0


def test_rounds_that_cannot_be_played_again_must_be_kept(lab):
    with pytest.raises(rollbook.InputError, match="does not go with --unrepeatable"):
        lab.run(lambda rng: 0, keep="summaries", unrepeatable=True)


def test_summaries_of_a_method_that_is_gone_cannot_be_played_again(cli):
    text = "import rollbook\n@rollbook.experiment\ndef f(rng): return 1\n"
    text += "@f.method\ndef one(x): return x\n"
    cli.write("own.py", text + "@f.method\ndef other(x): return -x")
    cli("run own.py:f --rounds 3 --jobs 1 --keep summaries --name s")
    cli.write("own.py", text)
    for words in ("rounds s --code own.py:f", "resume s --keep rounds"):
        said = cli(words, code=2).stderr
        assert "method=other" in said and "no longer has" in said
