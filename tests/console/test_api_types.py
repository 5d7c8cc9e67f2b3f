"""The console's types are those of the API. test_demo.py holds real replies against them."""

import re
from collections import Counter

from api_types import TYPES, generate
from collector_process import ROOT

# A type that derives `ToSchema`, with its attributes, or a `named_enum!`.
DECLARATION = re.compile(
    r"(?:ToSchema[^)]*\)\]|named_enum! \{)((?:\s*(?:#\[.*|///.*))*)"
    r"\s*(?:(?:pub\S* )?(?:struct|enum) )?([A-Z]\w*)"
)


def test_the_committed_types_are_those_of_the_document(collector):
    is_fresh = TYPES.read_text() == generate(collector)
    assert is_fresh, f"{TYPES.name} is stale: run `scripts/suites/console types`"


def test_no_two_rust_types_are_one_schema(collector):
    """utoipa keeps one of them and says nothing. Give the other `#[schema(as = OtherName)]`."""
    names = Counter()
    for source in (ROOT / "collector").rglob("*.rs"):
        for attributes, name in DECLARATION.findall(source.read_text()):
            alias = re.search(r"schema\(as = (\w+)", attributes)
            names[alias[1] if alias else name] += 1
    schemas = collector.get("/api/v1/openapi.json")["components"]["schemas"]
    assert {"Run", "Severity", "Time"} <= names.keys() & schemas.keys()
    assert [name for name in schemas if names[name] > 1] == []
