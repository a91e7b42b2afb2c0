"""What LiteLLM knows of a model is stored. Only a new process reads it, so each look-up here gets one."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def printed_by(code, **variables):
    command = [sys.executable, "-c", f"from paperscope.models.backends.library import facts_of\n{code}"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True).stdout


def test_a_price_that_a_program_registers_does_not_outlast_it():
    price = "print(facts_of('openai/mine').known.get('input_cost_per_token'))"
    entry = {"litellm_provider": "openai", "mode": "chat", "input_cost_per_token": 0.5}
    registering = f"{price}\nimport litellm\nlitellm.register_model({{'openai/mine': {entry}}})\n{price}"
    assert printed_by(registering).split() == ["None", "0.5"]
    assert printed_by(price).split() == ["None"]


def test_a_window_that_litellm_asks_a_server_for_is_asked_for_again(serve):
    server, code = serve(""), "print(facts_of('lemonade/mine').known['max_input_tokens'])"
    for window in (4096, 8192):
        server.pages = {"/v1/models/mine": {"id": "mine", "recipe_options": {"ctx_size": window}}}
        assert int(printed_by(code, LEMONADE_API_BASE=server.url)) == window
