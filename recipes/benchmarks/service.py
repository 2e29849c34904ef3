"""Start-up, and the service's size, speed and memory, beside the stock pipeline. For Linux.

python recipes/benchmarks/service.py CORPUS [--model M] [--requests N] [--sessions N]

Run it from the repository's root. It installs the service in a scratch environment as the
Dockerfile does, so it needs a package index.
"""

import argparse
import http.client
import io
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import transformers
from speed import STOCK_MODEL, paired_sessions, seconds

from voice_disorder.audio.loading import SAMPLING_RATE, load_recording

CLIENTS = 16
PHONE_RATE, PHONE_BITS_PER_S = 44_100, 96_000
COLD_ROUNDS = 3
BOUNDARY = "benchmark-of-the-service"
# The scratch environment must find nothing of this one's.
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}


def as_m4a(audio):
    samples, file = load_recording(audio, sampling_rate=PHONE_RATE).samples, io.BytesIO()
    with av.open(file, "w", "ipod") as container:
        stream = container.add_stream("aac", PHONE_RATE, layout="mono", bit_rate=PHONE_BITS_PER_S)
        frame = av.AudioFrame.from_ndarray(samples[None].copy(), "fltp", "mono")
        frame.sample_rate = PHONE_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def as_form(session):
    head = '--{}\r\nContent-Disposition: form-data; name="{}"; filename="voice.m4a"\r\n\r\n'
    parts = [head.format(BOUNDARY, kind).encode() + file for kind, file in session.items()]
    return b"\r\n".join([*parts, f"--{BOUNDARY}--\r\n".encode()])


def run(*command, env=None):
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=env)


def install(scratch):
    """The Dockerfile's steps. The sources are copied, since a build leaves files among them."""
    source, environment = scratch / "source", scratch / "service"
    for folder in ("src", "recipes", "hub_cards"):
        shutil.copytree(folder, source / folder, ignore=shutil.ignore_patterns("*.egg-info"))
    for file in ("LICENSE", "README.md", "pyproject.toml", "setup.cfg"):
        shutil.copy(file, source)
    run(sys.executable, "-m", "venv", environment)
    pip = [environment / "bin/pip", "install", "--quiet", "--disable-pip-version-check"]
    run(*pip, "-r", "requirements-service.txt", env=CLEAN)
    run(*pip, "--no-deps", source, env=CLEAN)
    return environment


def megabytes(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and not file.is_symlink())
    return sum(file.stat().st_size for file in files) / 1e6


def cold_starts(session, scratch, model, slim, exported):
    files = []
    for kind, content in session.items():
        (scratch / f"{kind}.m4a").write_bytes(content)
        files += [f"--{kind}", scratch / f"{kind}.m4a"]
    python = sys.executable
    ways = {
        "import voice_disorder": lambda: run(python, "-c", "import voice_disorder"),
        "import transformers' pipeline": lambda: run(
            python, "-c", "from transformers import pipeline"
        ),
        "predict": lambda: run(python, "-m", "voice_disorder", "predict", *files, *model),
        "predict, exported": lambda: run(slim, "predict", *files, "--model", exported, env=CLEAN),
    }
    rounds = [{name: seconds(work) for name, work in ways.items()} for _ in range(COLD_ROUNDS)]
    for name in ways:
        print(f"cold {name}: {statistics.median(each[name] for each in rounds):.2f} s")


def stock_rate(sessions):
    stock = transformers.pipeline("audio-classification", STOCK_MODEL, device="cpu")

    def score(chosen):
        # Our decoder stands in for its own, which starts an FFmpeg process for each file.
        for file in (file for session in chosen for file in session.values()):
            stock(load_recording(file, sampling_rate=SAMPLING_RATE).samples)

    score(sessions[:1])
    return len(sessions) / seconds(score, sessions)


def load(port, forms, requests):
    """How often each status came. Each client sends one request after another."""

    def client(number):
        connection, statuses = http.client.HTTPConnection("127.0.0.1", port), Counter()
        headers = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
        for turn in range(number, requests, CLIENTS):
            connection.request("POST", "/v1/screen", forms[turn % len(forms)], headers)
            response = connection.getresponse()
            response.read()
            statuses[response.status] += 1
        connection.close()
        return statuses

    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(client, range(CLIENTS)), Counter())


def memory_mb(process, field):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6


def service_rate(slim, exported, forms, requests):
    command = [slim, "serve", "--model", exported, "--port", "0"]
    environment = CLEAN | {"VOICE_DISORDER_TOKEN": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as service:
        try:
            port = int(re.search(r":(\d+)/", service.stdout.readline())[1])
            load(port, forms, len(forms))
            statuses, memory, start = Counter(), [], time.perf_counter()
            for _ in range(5):
                statuses += load(port, forms, requests // 5)
                memory.append(f"{memory_mb(service, 'VmRSS'):.0f}")
            rate = statuses[200] / (time.perf_counter() - start)
            print(f"statuses: {dict(statuses)}")
            print(f"memory after each fifth of the requests: {', '.join(memory)} MB")
            print(f"peak memory: {memory_mb(service, 'VmHWM'):.0f} MB")
        finally:
            service.terminate()
    return rate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--model")
    parser.add_argument("--requests", type=int, default=5000)
    parser.add_argument("--sessions", type=int, default=24)
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = ["--model", arguments.model] if arguments.model else []
    sessions = [
        {kind: as_m4a(audio) for kind, audio in session.items()}
        for session in paired_sessions(arguments.corpus, arguments.sessions)
    ]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        exported = scratch / "exported"
        run(sys.executable, "-m", "voice_disorder", "export", "--output", exported, *model)
        environment = install(scratch)
        slim = environment / "bin/voice-disorder"
        print(f"install: {megabytes(environment):.0f} MB; model: {megabytes(exported):.0f} MB")
        cold_starts(sessions[0], scratch, model, slim, exported)
        ours = service_rate(slim, exported, list(map(as_form, sessions)), arguments.requests)
    stock = stock_rate(sessions)
    print(f"stock pipeline: {stock:.2f} sessions a second")
    print(f"service with {CLIENTS} clients: {ours:.1f} sessions a second, {ours / stock:.1f}x")


if __name__ == "__main__":
    main()
