"""Show a notebook cell in a browser page, through Voila on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest


@contextmanager
def served(page, code, folder):
    pytest.importorskip("voila")
    from nbformat import v4, write

    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    write(
        v4.new_notebook(cells=[v4.new_code_cell(code)], metadata={"kernelspec": kernel}),
        folder / "cell.ipynb",
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, log = f"http://127.0.0.1:{port}/", folder / "voila.log"
    options = [
        "--no-browser",
        "--Voila.ip=127.0.0.1",
        f"--port={port}",
        "--Voila.port_retries=0",
        "--show_tracebacks=True",
    ]
    # The kernel must be this Python's, whatever kernels the user has installed.
    own = {
        name: str(folder / ".jupyter") for name in ("JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "IPYTHONDIR")
    }
    with log.open("w") as output:
        command = [sys.executable, "-m", "voila", "cell.ipynb", *options]
        server = subprocess.Popen(command, cwd=folder, env=os.environ | own, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while "is running" not in log.read_text(errors="replace"):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text(errors="replace")
            time.sleep(0.1)
        page.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.goto(address, timeout=120_000)
        page.locator(".ec-builder, [data-mime-type*='stderr']").first.wait_for(timeout=120_000)
        assert page.locator(".ec-builder").count(), page.inner_text("body")
        yield
    finally:
        server.terminate()
        server.wait(30)
