import json
import sys
import tarfile
from pathlib import Path

import pytest
import scenario
from releases import FIRST_RELEASE, HERE, PARSER_VERSIONS, RAISED_SINCE, RELEASES

from paperscope.models.backends.library import load_litellm


@pytest.fixture(params=RELEASES)
def expected(request, tmp_path, monkeypatch):
    """Unpacks a release's home, results and user's files into the working folder."""
    with tarfile.open(HERE / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for path in tmp_path.rglob("*.json"):
        if scenario.FOLDER in (text := path.read_text()):
            path.write_text(text.replace(scenario.FOLDER, tmp_path.as_posix()))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "helper", raising=False)
    steps = json.loads(Path("expected.json").read_text())
    if request.param == FIRST_RELEASE:  # its simulations have other prompts, so they are analysed but not continued
        for state in ("finished", "interrupted"):
            steps[state] = [step for step in steps[state] if not step["command"].startswith("review simulate")]
    else:
        # A new parser starts new runs, as the first release's tests show. So does a raised version.
        # Nothing else may, so these are held still here.
        monkeypatch.setattr("paperscope.parse.document.PARSER_VERSION", PARSER_VERSIONS[request.param])
        for name, version in RAISED_SINCE.get(request.param, {}).items():
            monkeypatch.setattr(name, version)
    return steps | {"release": request.param}


@pytest.fixture
def server(serve, monkeypatch):
    """Takes the calls to the fixture's address."""
    server, litellm = serve(scenario.model), load_litellm()
    complete = litellm.acompletion
    monkeypatch.setattr(
        litellm, "acompletion", lambda *given, **rest: complete(*given, **rest | {"api_base": server.url})
    )
    return server
