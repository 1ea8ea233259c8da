"""Checks the daemon against its OpenAPI file.

Usage: openapi.py routes < ANSWER_OF_/api   the calls, their arguments and their audiences are the same
       openapi.py answers < LOG             each exchange that http.bash logged is as described
       openapi.py coverage < LOG            and every call has succeeded once
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jsonschema
import yaml

Node = dict[str, Any]
SPEC = yaml.safe_load((Path(__file__).parents[2] / "gpuresvd/web/openapi.yaml").read_text())
OPERATIONS = {(method.upper(), path): body for path, item in SPEC["paths"].items() for method, body in item.items()}
SECURITY: Node = {
    "anyone": [],
    "user": SPEC["security"],
    "shell_user": [{"munge": []}],
    "shell_administrator": [{"munge": []}],
    "reading_key": [{"key": []}],
    "writing_key": [{"key": ["read_write"]}],
}


def flat(node: Node) -> Node:
    """The node with what its $ref names merged in."""
    if "$ref" not in node:
        return node
    base = SPEC
    for part in node["$ref"].split("/")[1:]:
        base = base[part]
    base = flat(base)
    merged = {**base, **node}
    del merged["$ref"]
    if "properties" in base:
        merged["properties"] = {**base["properties"], **node.get("properties", {})}
        merged["required"] = base.get("required", []) + node.get("required", [])
    return merged


def closed(schema: Node) -> Node:
    """The schema without references, and refusing the members that it does not describe."""
    schema = dict(flat(schema))
    if "properties" in schema:
        schema["properties"] = {name: closed(member) for name, member in schema["properties"].items()}
        schema["additionalProperties"] = False
    if "items" in schema:
        schema["items"] = closed(schema["items"])
    if "oneOf" in schema:
        schema["oneOf"] = [closed(choice) for choice in schema["oneOf"]]
    return schema


def arguments_of(operation: Node) -> set[str]:
    names = {flat(one)["name"] for one in operation.get("parameters", []) if flat(one)["in"] == "query"}
    body = flat(operation.get("requestBody", {})).get("content", {}).get("application/json")
    return names | set(flat(body["schema"])["properties"] if body else [])


def check_routes() -> Iterator[str]:
    routes = {(route["method"], route["path"]): route for route in json.load(sys.stdin)}
    yield from (f"{call} is only in one of the two" for call in routes.keys() ^ OPERATIONS.keys())
    for call in routes.keys() & OPERATIONS.keys():
        route, operation = routes[call], OPERATIONS[call]
        if route["arguments"] is not None and (odd := set(route["arguments"]) ^ arguments_of(operation)):
            yield f"{call}: only one of the two has {odd}"
        if operation.get("security", SPEC["security"]) != SECURITY[route["audience"]]:
            yield f"{call} is for {route['audience']}"


def call_of(exchange: Node) -> tuple[str, str] | None:
    path = exchange["target"].split("?")[0]
    for method, pattern in sorted(OPERATIONS, key=lambda call: "{" in call[1]):
        if method == exchange["method"] and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", pattern), path):
            return method, pattern
    return None


def check_answers(all_calls: bool) -> Iterator[str]:
    unseen = set(OPERATIONS) if all_calls else set()
    exchanges = [json.loads(line) for line in sys.stdin]
    if not exchanges:
        yield "the log is empty"
    for exchange in exchanges:
        call, status, kind = call_of(exchange), exchange["status"], exchange["type"].split(";")[0]
        responses = OPERATIONS[call]["responses"] if call else {}
        described = responses.get(status) if status < "300" else responses.get(status, SPEC["components"]["responses"]["Refusal"])
        if not described or kind not in flat(described)["content"]:
            yield f"{call} may not answer {status} with {kind}"
            continue
        if call and status < "300":
            unseen.discard(call)
        if schema := flat(described)["content"][kind].get("schema"):
            for error in jsonschema.Draft202012Validator(closed(schema)).iter_errors(json.loads(exchange["body"])):
                yield f"{call} {status} at {list(error.path)}: {error.message}"
    yield from (f"{call} never succeeded" for call in unseen)


faults = list(check_routes() if sys.argv[1] == "routes" else check_answers(sys.argv[1] == "coverage"))
sys.exit("\n".join(faults) or None)
