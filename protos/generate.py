"""Regenerates the committed stubs; with --check, fails if they are stale.

Generated code refuses a runtime older than its generator, though it needs nothing newer than the
SDK asks for. The versions that it checks are therefore lowered to those in client/pyproject.toml.
"""

import argparse
import re
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from pathlib import Path

PROTOS = Path(__file__).resolve().parent


def oldest_version(package: str) -> list[str]:
    """The major, minor and patch numbers of the oldest release that the SDK accepts."""
    sdk = tomllib.loads((PROTOS.parent / "client" / "pyproject.toml").read_text())["project"]
    versions = dict(requirement.split(">=") for requirement in sdk["dependencies"])
    return [*versions[package].split("."), "0"][:3]


def lower_version_checks(stub: Path) -> None:
    protobuf, grpc = oldest_version("protobuf"), oldest_version("grpcio")
    text = stub.read_text()
    for pattern, version in (
        (r"(?<=Domain\.PUBLIC,\n    )\d+,\s+\d+,\s+\d+", ",\n    ".join(protobuf)),
        (r"(?<=GRPC_GENERATED_VERSION = ')[^']+", ".".join(grpc)),
    ):
        text = re.sub(pattern, version, text)
    stub.write_text(text)


def generate(output: Path) -> None:
    programs = Path(sysconfig.get_path("scripts"))
    plugins = ["mypy", "mypy_grpc"]
    command = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={PROTOS}"]
    command += [f"--plugin={programs / f'protoc-gen-{name}'}" for name in plugins]
    command += [f"--{name}_out=quiet:{output}" for name in plugins]
    command += [f"--python_out={output}", f"--grpc_python_out={output}"]
    subprocess.run([*command, *map(str, sorted(PROTOS.rglob("*.proto")))], check=True)
    for without_services in ("storage", "relay"):
        for empty in output.rglob(f"{without_services}_pb2_grpc.py*"):
            empty.unlink()
    for stub in output.rglob("*_pb2*.py"):
        lower_version_checks(stub)


def stale_stubs() -> list[Path]:
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder))
        pairs = [(new, PROTOS / new.relative_to(folder)) for new in Path(folder).rglob("*.py*")]
        return [old for new, old in pairs if not old.exists() or old.read_text() != new.read_text()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="compare and change nothing")
    if not parser.parse_args().check:
        generate(PROTOS)
    elif stale := stale_stubs():
        sys.exit(f"stale: {', '.join(path.name for path in stale)}; run python protos/generate.py")


if __name__ == "__main__":
    main()
