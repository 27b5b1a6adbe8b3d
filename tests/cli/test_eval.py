import gzip
import json

import pytest

from tests.cli.shell import Shell


@pytest.fixture
def shell(installation):
    return Shell(**installation.env | {"BACKSCROLL_URL": installation.url})


@pytest.fixture
def collection(tmp_path):
    sessions = [
        {"id": "a", "messages": [{"role": "user", "content": "walrus"}], "owner": "someone", "status": "archived"},
        {"id": "b", "messages": [{"role": "user", "content": "narwhal"}]},
    ]
    (tmp_path / "sessions.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, sessions)).encode()))
    (tmp_path / "queries.tsv").write_text("hit\twalrus\nmiss\tnarwhal\n")
    (tmp_path / "qrels.txt").write_text("hit 0 a 1\nmiss 0 a 1\n")
    return tmp_path


def scratch_projects(installation):
    return installation.sql("SELECT count(*) FROM projects WHERE id LIKE 'eval-%'")[0][0]


def test_eval_scores_a_collection_and_leaves_no_project(installation, shell, collection):
    run = collection / "run.trec"
    report = shell.json("eval", collection, "--run", run)
    assert report["metrics"] == {"nDCG@10": 0.5, "MRR": 0.5, "recall@10": 0.5}
    assert [query["id"] for query in report["queries"]] == ["miss", "hit"]
    assert run.read_text() == "hit Q0 a 1 1 backscroll\nmiss Q0 b 1 1 backscroll\n"
    assert scratch_projects(installation) == 0


def test_a_comparison_names_what_got_worse(shell, collection):
    (collection / "earlier").write_text("hit Q0 a 1 3.5 other\nmiss Q0 a 1 2.5 other\n")
    printed = shell.run("eval", collection, "--compare", collection / "earlier").stdout
    assert "nDCG@10 0.5000 1.0000 -0.5000" in " ".join(printed.split())
    assert "0 better and 1 worse" in printed
    assert "narwhal" in printed.partition("Largest losses")[2]


def test_a_broken_session_stops_eval_and_leaves_no_project(installation, shell, collection):
    (collection / "sessions.jsonl.gz").write_bytes(gzip.compress(b'{"id": "a", "messages": []}\n{"id": \n'))
    assert "sessions.jsonl.gz:2" in shell.run("eval", collection, code=2).stderr
    assert scratch_projects(installation) == 0
