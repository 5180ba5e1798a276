"""Regenerates the committed stubs; with --check, fails if they are stale.

Generated code refuses a runtime older than its generator, so the generator is the oldest version
that the SDK claims, and lives in an environment of its own.
"""

import argparse
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

GENERATORS = ["grpcio-tools==1.66.0", "grpcio==1.66.0", "protobuf==5.27.2", "mypy-protobuf==3.6.0"]
PROTOS = Path(__file__).resolve().parent
ENVIRONMENT = PROTOS.parent / ".venv-protoc"


def install_generators() -> Path:
    """Returns the folder of the generators' programs."""
    programs = ENVIRONMENT / "bin"
    stamp = ENVIRONMENT / "-".join(GENERATORS)
    if not stamp.exists():
        venv.create(ENVIRONMENT, with_pip=True, clear=True)
        subprocess.run([programs / "pip", "install", "--quiet", *GENERATORS], check=True)
        stamp.touch()
    return programs


def generate(output: Path) -> None:
    programs = install_generators()
    plugins = ["mypy", "mypy_grpc"]
    command = [str(programs / "python"), "-m", "grpc_tools.protoc", f"--proto_path={PROTOS}"]
    command += [f"--plugin={programs / f'protoc-gen-{name}'}" for name in plugins]
    command += [f"--{name}_out=quiet:{output}" for name in plugins]
    command += [f"--python_out={output}", f"--grpc_python_out={output}"]
    subprocess.run([*command, *map(str, sorted(PROTOS.rglob("*.proto")))], check=True)
    for without_services in output.rglob("storage_pb2_grpc.py*"):
        without_services.unlink()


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
