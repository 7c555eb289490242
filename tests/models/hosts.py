"""Installs and runs llama.cpp and Ollama with a small real model, all under `.cache/models`."""

import json
import os
import shutil
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from tests.kit import ROOT, free_port

HERE = Path(__file__).parent
CACHE = ROOT / ".cache" / "models"
WEIGHTS = "HuggingFaceTB/SmolLM2-360M-Instruct"
MODEL = "smollm2"
PACKAGES = {"llama.cpp": "llama.cpp=9222=cpu*", "ollama": "ollama=0.24.0=cpu*"}


def run(*command, env=None):
    done = subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}\n{done.stderr}")
    return done.stdout


def installed(package, program):
    path = CACHE / package / "bin" / program
    if not path.exists():
        if not shutil.which("micromamba"):
            raise RuntimeError("These tests install their servers with micromamba. Put it on PATH.")
        prefix = CACHE / package
        run("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", PACKAGES[package])
    return path


def weights():
    folder, venv = CACHE / "weights", CACHE / "hub"
    files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    if not all((folder / name).exists() for name in files):
        run(sys.executable, "-m", "venv", venv)
        run(venv / "bin" / "pip", "install", "-q", "huggingface_hub")
        run(venv / "bin" / "hf", "download", WEIGHTS, *files, "--local-dir", folder)
    return folder


def free_address():
    return f"127.0.0.1:{free_port()}"


@contextmanager
def serving(command, health_url, env=None):
    log = CACHE / f"{Path(command[0]).name}.log"
    with log.open("w") as out, subprocess.Popen(command, env=env, stdout=out, stderr=out) as server:
        try:
            deadline = time.monotonic() + 120
            while not answers(health_url):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start. See {log}.")
                time.sleep(0.1)
            yield
        finally:
            server.terminate()


def answers(url):
    try:
        urllib.request.urlopen(url, timeout=2).close()
    except OSError:
        return False
    return True


@contextmanager
def ollama():
    """Yields the base URL. Ollama imports the weights itself, and writes a GGUF file."""
    program, address, home = installed("ollama", "ollama"), free_address(), CACHE / "ollama-home"
    home.mkdir(exist_ok=True)
    env = os.environ | {"HOME": str(home), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    with serving([program, "serve"], f"http://{address}/api/version", env):
        modelfile = CACHE / "Modelfile"
        if not gguf():
            modelfile.write_text(f"FROM {weights()}\n")
            run(program, "create", "weights", "-q", "q8_0", "-f", modelfile, env=env)
        modelfile.write_text(f"FROM weights\n{(HERE / 'ollama.modelfile').read_text()}")
        run(program, "create", MODEL, "-f", modelfile, env=env)
        yield f"http://{address}"


def gguf():
    models = CACHE / "ollama-home" / ".ollama" / "models"
    for manifest in models.glob("manifests/**/weights/latest"):
        layers = json.loads(manifest.read_text())["layers"]
        digest = next(layer["digest"] for layer in layers if layer["mediaType"].endswith(".model"))
        return models / "blobs" / digest.replace(":", "-")
    return None


@contextmanager
def llama_cpp():
    """Yields the base URL, without `/v1`."""
    if not gguf():
        with ollama():
            pass
    address = free_address()
    host, port = address.split(":")
    command = [installed("llama.cpp", "llama-server"), "--model", gguf(), "--offline", "--no-webui"]
    command += ["--host", host, "--port", port, "--threads", "1", "--parallel", "1"]
    command += ["--ctx-size", "4096", "--temp", "0", "--predict", "96"]
    command += ["--override-kv", "tokenizer.ggml.pre=str:smollm"]
    command += ["--jinja", "--chat-template-file", HERE / "chat.jinja"]
    with serving(command, f"http://{address}/health"):
        yield f"http://{address}"
