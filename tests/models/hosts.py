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
EMBEDDING_WEIGHTS = "sentence-transformers/all-MiniLM-L6-v2"
EMBEDDING_MODEL = "minilm"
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


def weights(repository):
    folder, venv = CACHE / "downloads" / repository, CACHE / "hub"
    files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    if not all((folder / name).exists() for name in files):
        run(sys.executable, "-m", "venv", venv)
        run(venv / "bin" / "pip", "install", "-q", "huggingface_hub")
        run(venv / "bin" / "hf", "download", repository, *files, "--local-dir", folder)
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
def bare_ollama():
    """Yields the base URL, and a function that creates a model from the text of a Modelfile."""
    program, address, home = installed("ollama", "ollama"), free_address(), CACHE / "ollama-home"
    home.mkdir(exist_ok=True)
    env = os.environ | {"HOME": str(home), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}

    def create(name, modelfile, *options):
        (CACHE / "Modelfile").write_text(modelfile)
        run(program, "create", name, *options, "-f", CACHE / "Modelfile", env=env)

    with serving([program, "serve"], f"http://{address}/api/version", env):
        yield f"http://{address}", create


@contextmanager
def ollama():
    """Yields the base URL. Ollama imports the weights itself, and writes a GGUF file."""
    with bare_ollama() as (url, create):
        if not gguf():
            create("weights", f"FROM {weights(WEIGHTS)}\n", "-q", "q8_0")
        create(MODEL, f"FROM weights\n{(HERE / 'ollama.modelfile').read_text()}")
        yield url


@contextmanager
def ollama_embeddings():
    """Yields the base URL, without `/v1`."""
    folder = weights(EMBEDDING_WEIGHTS)
    # The model's own modules.json keeps this in a subfolder, which Ollama does not import.
    pooling = {"type": "sentence_transformers.models.Pooling", "path": "."}
    (folder / "modules.json").write_text(json.dumps([pooling]))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"pooling_mode_mean_tokens": True}))
    with bare_ollama() as (url, create):
        create(EMBEDDING_MODEL, f"FROM {folder}\nPARAMETER num_thread 1\n")
        yield url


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
