"""A table model's document of format version 1, as one of version 2 that gives the same answers."""

from deltaprop.documents import Document

# Version 1 took CST for Chicago's, and a time in a zone that it did not know as it stood.
UNKNOWN_ZONES = "acdt acst adt ast awst brst clst fet get idt ist met mest ndt nst pet sast sst vet"
ZONES = {"cst": -6} | dict.fromkeys(UNKNOWN_ZONES.split())


def migrate(document: Document) -> Document:
    encoder, scale = document["encoder"], document["scale"]
    columns = [{"name": each["name"]} | _column(each) for each in encoder["columns"]]
    # One lookup held both the spellings that were seen, and the keys of their twins.
    categories = {n: {"codes": codes, "twins": codes} for n, codes in encoder["categories"].items()}
    inputs = [
        {"column": e["column"], "feature": e["side"], "curve": e["curve"], "cells": e["cells"]}
        for e in encoder["inputs"]
    ]
    return document | {
        "scale": scale and {name: scale[name] for name in ("mean", "spread", "signed")},
        "mixture": [],
        "intervals": None,
        "target_column": _column(document["spelling"]),
        "encoder": encoder | {"columns": columns, "categories": categories, "inputs": inputs},
    }


def _column(old: Document) -> Document:
    if old["kind"] == "date":
        years = old["first_year"] and [old["first_year"], old["first_year"] + 99]
        format = {"order": old["date_order"], "years": years, "zones": ZONES}
        format |= {"dated": old["dated"], "zoned": old["zoned"]}
    else:
        format = {name: old[name] for name in ("decimal", "unit", "largest")} | {"any_case": True}
    return {"kind": old["kind"], "reason": old["reason"], "format": format, "filled": 0.0}
