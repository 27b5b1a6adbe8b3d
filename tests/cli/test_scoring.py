from math import log2

import pytest

from backscroll.errors import Problem
from backscroll.evaluation.collection import Collection, read_collection, read_run, write_run
from backscroll.evaluation.scoring import score

FILES = {"sessions.jsonl": b"", "queries.tsv": b"q1\tfirst\n", "qrels.txt": b"q1 0 a 1\n"}


def folder_with(folder, changes):
    for name, content in (FILES | changes).items():
        if content is not None:
            (folder / name).write_bytes(content)
    return folder


def judged(**judgements):
    return Collection(None, {id: id for id in judgements}, judgements)


def test_ordinary_variations_of_the_files_are_read(tmp_path):
    changes = {
        "queries.tsv": "\ufeffq1\t first\tquery \r\n\r\nq2\t東京\u2028駅".encode(),
        "qrels.txt": b"\xef\xbb\xbfq1\tQ0\ta\t2\r\n \r\nq1  0 b -1\r\nq1 0 a 2\r\nunlisted 0 a 1\r\n",
    }
    collection = read_collection(folder_with(tmp_path, changes))
    assert collection.queries == {"q1": "first\tquery", "q2": "東京\u2028駅"}
    assert collection.judgements == {"q1": {"a": 2, "b": -1}}


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"sessions.jsonl": None}, r"sessions\.jsonl or"),
        ({"qrels.txt": None}, r"qrels\.txt: No such file"),
        ({"queries.tsv": b"q1\tfine\n\nq2 has no tab\n"}, r"queries\.tsv:3: expected"),
        ({"queries.tsv": b"q1\tone\nq1\ttwo\n"}, r"queries\.tsv:2: .* twice"),
        ({"queries.tsv": b"q1\tcaf\xe9\n"}, r"queries\.tsv:1: .* UTF-8"),
        ({"queries.tsv": b"q1\t" + b"x" * 9000}, r"queries\.tsv:1: .* 8 KB"),
        ({"qrels.txt": b"q1 0 a high\n"}, r"qrels\.txt:1: expected"),
        ({"qrels.txt": b"q1 0 a 1\nq1 0 a 2\n"}, r"qrels\.txt:2: .* another grade"),
        ({"qrels.txt": b"other 0 a 1\n"}, r"qrels\.txt: it judges none"),
    ],
)
def test_a_bad_collection_is_refused_with_its_file_and_line(tmp_path, changes, complaint):
    with pytest.raises(Problem, match=complaint):
        read_collection(folder_with(tmp_path, changes))


def test_a_run_reads_back_in_its_order(tmp_path):
    write_run(tmp_path / "run", {"q1": ["b", "c", "a"], "q2": ["with blank"]})
    assert read_run(tmp_path / "run") == {"q1": ["b", "c", "a"], "q2": ["with%20blank"]}
    (tmp_path / "run").write_text("q1 Q0 a 1 0.5 other\nq1 Q0 b 1\n")
    with pytest.raises(Problem, match="run:2"):
        read_run(tmp_path / "run")


def test_measures_follow_their_definitions_and_a_query_without_results_counts():
    report = score(judged(found={"a": 2, "b": 1}, empty={"a": 1}), {"found": ["x", "a"], "empty": [], "extra": ["a"]})
    ndcg = (2 / log2(3)) / (2 + 1 / log2(3))
    assert report.metrics == pytest.approx({"nDCG@10": ndcg / 2, "MRR": 0.25, "recall@10": 0.25})
    assert [(result.id, result.rank) for result in report.queries] == [("empty", None), ("found", 2)]


def test_measures_agree_with_trec_eval_past_the_cutoff_and_with_a_negative_grade():
    grades = {f"d{number}": 1 + number % 3 for number in range(12)} | {"bad": -1}
    report = score(judged(q=grades), {"q": ["bad", "x", *(f"d{number}" for number in range(11))]})
    assert report.metrics == pytest.approx({"nDCG@10": 0.4856243123918845, "MRR": 1 / 3, "recall@10": 2 / 3})


def test_a_comparison_tells_a_steady_gain_from_chance():
    collection = judged(**{f"q{number}": {"a": 1} for number in range(12)})
    good, poor = (dict.fromkeys(collection.queries, found) for found in (["a", "x"], ["x", "a"]))
    gain = score(collection, good, poor).comparison
    assert (gain.better, gain.worse, gain.change["MRR"]) == (12, 0, 0.5)
    assert gain.p_value < 0.01
    swap = score(collection, good | {"q0": poor["q0"]}, good | {"q1": poor["q1"]}).comparison
    assert (swap.better, swap.worse, swap.p_value) == (1, 1, 1)
