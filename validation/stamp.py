"""Committed results, and the stamp that ties them to the source that made them."""

import ast
import hashlib
import json
from pathlib import Path

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "validation/results"
SHIPPED = ROOT / "zoomies/calibrations"
_FITTING = "age_density smoothing model/labels model/spline"
_DISC = f"{_FITTING} model/basis model/disc model/disc_fit model/volume"
_POPULATION = f"{_DISC} population/likelihood population/inference"
_CHEMISTRY = " ".join(f"chemistry/{p.stem}" for p in sorted(ROOT.glob("zoomies/chemistry/[a-z]*.py")))
DEPENDS = {  # each result's modules, and its fitted files
    "disc": (f"{_DISC} scores", []),
    "spline": (f"{_FITTING} model/spline_fit", []),
    "footprints": (_POPULATION, [SHIPPED / "disc.nc"]),
    "population": (_POPULATION, [SHIPPED / "disc.nc"]),
    "chemistry": (_CHEMISTRY, [SHIPPED / "chem_apokasc2.npz", RESULTS / "disc_without_kepler.nc"]),
}


def source_hash(*paths: str) -> str:
    """A hash of Python files, named from the project's root. Comments, docstrings and layout do not count."""
    digest = hashlib.sha256()
    for path in paths:
        tree = ast.parse((ROOT / path).read_text(encoding="utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
                node.body = node.body[1:] or [ast.Pass()]
        digest.update(ast.unparse(tree).encode())
    return digest.hexdigest()[:16]


def stamp(name: str) -> dict[str, str]:
    """What a result depends on."""
    modules, fitted = DEPENDS[name]
    source = source_hash(*(f"zoomies/{module}.py" for module in modules.split()), f"validation/{name}.py")
    return {"source": source} | {p.name: hashlib.sha256(p.read_bytes()).hexdigest()[:16] for p in fitted}


def write_results(name: str, results: dict) -> None:
    """Save what `validation/<name>.py` measured."""
    text = json.dumps(results, default=lambda array: array.tolist())
    rounded = json.loads(text, parse_float=lambda number: round(float(number), 4))
    (RESULTS / f"{name}.json").write_text(json.dumps({"stamp": stamp(name)} | rounded, indent=1) + "\n")


def read_results(name: str) -> dict:
    """The same, unless the source has changed since."""
    results = json.loads((RESULTS / f"{name}.json").read_text())
    assert results.pop("stamp") == stamp(name), f"The results are stale: run python validation/{name}.py"
    return results
