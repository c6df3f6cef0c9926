"""Build step: compiles kernels.cu to PTX with NVRTC and writes it as a C++ header.

Usage: embed_ptx.py HEADER [NVRTC option ...]
"""

import ctypes
import importlib.metadata
import sys
from pathlib import Path

SOURCE = Path(__file__).with_name("kernels.cu")
# The driver compiles PTX for any newer card. 8.0 adds one-instruction warp reductions.
CAPABILITIES = (60, 80)


def load_nvrtc() -> ctypes.CDLL:
    """NVRTC from its wheel, which the build requires on Linux."""
    files = importlib.metadata.files("nvidia-cuda-nvrtc-cu12") or []
    paths = {file.name: str(file.locate()) for file in files}
    # NVRTC opens its built-ins by name, which finds them only if they are already loaded.
    ctypes.CDLL(
        next(path for name, path in paths.items() if name.startswith("libnvrtc-builtins.so"))
    )
    return ctypes.CDLL(paths["libnvrtc.so.12"])


def compile_ptx(nvrtc: ctypes.CDLL, capability: int, extra_options: list[str]) -> bytes:
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), SOURCE.read_bytes(), b"kernels.cu", 0, None, None
    )

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value

    options = [f"-arch=compute_{capability}", "-std=c++17", "-default-device", f"-I{SOURCE.parent}"]
    options += extra_options
    encoded = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    if nvrtc.nvrtcCompileProgram(program, len(options), encoded):
        raise SystemExit(fetch("ProgramLog").decode())
    return fetch("PTX")


def header_text(ptx_by_capability: dict[int, bytes]) -> str:
    targets = " ".join(str(capability / 10) for capability in ptx_by_capability)
    choices = "".join(
        f'  if (capability >= {capability}) return R"ptx({ptx.decode()})ptx";\n'
        for capability, ptx in sorted(ptx_by_capability.items(), reverse=True)
    )
    return (
        f'constexpr char kPtxTargets[] = "{targets}";\n'
        f"static const char* PtxFor([[maybe_unused]] int capability) {{\n"
        f"{choices}  return nullptr;\n}}\n"
    )


def main(header: str, *options: str) -> None:
    compiled = {}
    if sys.platform == "linux":
        nvrtc = load_nvrtc()
        compiled = {each: compile_ptx(nvrtc, each, list(options)) for each in CAPABILITIES}
    Path(header).write_text(header_text(compiled))


if __name__ == "__main__":
    main(*sys.argv[1:])
