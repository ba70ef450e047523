"""The stamp that ties committed results to the source that made them."""

import ast
import hashlib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def source_hash(*paths: str | Path) -> str:
    """A hash of Python files, named from the project's root. Comments, docstrings and layout do not count."""
    digest = hashlib.sha256()
    for path in paths:
        tree = ast.parse((ROOT / path).read_text(encoding="utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
                node.body = node.body[1:] or [ast.Pass()]
        digest.update(ast.unparse(tree).encode())
    return digest.hexdigest()[:16]
