import pytest

from indexer import heal
from mappings import fields
from tests.contract.support import project_number
from tests.harness import session
from tests.indexer.support import LONG, drift, engine, serving, with_stores, with_writer

NAMES = ["no head", "no part", "older", "newer", "extra part", "undeleted", "sound"]


class Damage:
    def __init__(self, project):
        self.installation, self.project = project.installation, project_number(project)

    def send(self, method, number, part, query="", body=None):
        generation = with_stores(self.installation, serving)
        name, routing = f"{self.project}.{number}.{part or 0}", generation.routing(self.project, number)
        path = f"/{generation.name}/_doc/{name}?routing={routing}&refresh=true{query}"
        engine(self.installation, method, path, body)

    def remove(self, number, part=None):
        self.send("DELETE", number, part)

    def put(self, number, part=None, *, sequence, version=None, project=None):
        kind = fields.HEAD_OF if part is None else fields.PART_OF
        body = {kind: str(project or self.project), fields.PART: part or fields.FIRST_PART, fields.SEQUENCE: sequence}
        body |= {fields.NUMBER: number, fields.NUMBER_COLUMN: number}
        self.send("PUT", number, part, f"&version_type=external_gte&version={version or sequence}", body)


@pytest.fixture
def ids(ada):
    ada.publish(*(session(name, "kelp") for name in NAMES))
    ids = ada.publish(*(session(name, "kelp", LONG + "reef" if "part" in name else "reef") for name in NAMES))
    ada.delete(ids[NAMES.index("undeleted")])
    ada.catch_up()
    return dict(zip(NAMES, ids, strict=True))


def test_verify_names_missing_stale_and_stray_documents_and_repair_mends_them(installation, ada, ids):
    sound = ada.search("kelp reef")["snapshot"]
    assert drift(installation) == []
    damage = Damage(ada.project)
    damage.remove(1)
    damage.remove(2, part=fields.FIRST_PART)
    damage.put(3, sequence=1, version=2)
    damage.put(4, sequence=99)
    damage.put(5, part=fields.part_key(77, 0), sequence=2)
    damage.put(6, sequence=2, version=3)
    damage.put(50, sequence=1)
    damage.put(51, sequence=1, project=999_999)

    found = installation.run("verify")
    faults = ["missing", "missing", "stale", "stale", "stray", "stale"]
    expected = [[fault, ada.project.id, ids[name], name] for fault, name in zip(faults, NAMES, strict=False)]
    expected += [["stray", ada.project.id, "-", "-"], ["stray", "-", "-", "-"]]
    assert (found.returncode, [line.split("\t")[:4] for line in found.stdout.splitlines()]) == (1, expected)

    assert installation.run("verify", "--repair").returncode == 0
    clean = installation.run("verify")
    assert (clean.returncode, clean.stdout) == (0, "")
    assert ada.search("kelp reef")["snapshot"] == sound


def test_the_indexers_audit_puts_a_lost_document_back(installation, ada, ids):
    Damage(ada.project).remove(1)
    with_writer(installation, heal.audit)
    assert (ada.search("kelp")["total"], drift(installation)) == (6, [])


def test_lag_is_not_drift(installation, ada, ids):
    with installation.indexer.stopped():
        ada.publish(session("new", "kelp"), session("sound", LONG, from_=3))
        ada.delete(ids["no part"])
        assert drift(installation) == []
