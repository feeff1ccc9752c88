"""Writes asz_proto from the .proto files. With --check, fails if what is there is out of date."""

import sys
import tempfile
from importlib.resources import files
from pathlib import Path

from grpc_tools import protoc

HERE = Path(__file__).parent


def generate() -> dict[str, str]:
    protos = sorted(str(path) for path in HERE.glob("asz/v1/*.proto"))
    with tempfile.TemporaryDirectory() as out:
        includes = [f"-I{HERE}", f"-I{files('grpc_tools') / '_proto'}"]
        common = ["protoc", *includes]
        if protoc.main([*common, f"--python_out={out}", f"--pyi_out={out}", *protos]) or protoc.main(
            [*common, f"--grpc_python_out={out}", str(HERE / "asz/v1/ingest.proto")]
        ):
            sys.exit("protoc failed")
        # protoc names Python modules after the proto path, and the package is called asz_proto.
        return {
            path.name: path.read_text().replace("from asz.v1 import", "from asz_proto import")
            for path in Path(out, "asz/v1").iterdir()
        }


def main() -> None:
    for name, text in generate().items():
        target = HERE / "asz_proto" / name
        if "--check" not in sys.argv:
            target.write_text(text)
        elif not target.exists() or target.read_text() != text:
            sys.exit(f"{target} is out of date: run make proto")


if __name__ == "__main__":
    main()
