import pytest

from acp_server.config.models import Catalogue

ELSEWHERE = "http://127.0.0.1:9/v1"


@pytest.mark.parametrize(
    ("entry", "variable", "api"),
    [
        ("", "", "openai-responses"),
        ("baseUrl: 'https://api.openai.com/v1/'", "", "openai-responses"),
        ("", ELSEWHERE, "openai-completions"),
        (f"baseUrl: '{ELSEWHERE}'", "", "openai-completions"),
        ("api: openai-completions", "", "openai-completions"),
        ("api: openai-responses", ELSEWHERE, "openai-responses"),
    ],
)
def test_openai_speaks_responses_at_its_own_address(tmp_path, monkeypatch, entry, variable, api):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    monkeypatch.setenv("OPENAI_BASE_URL", variable)
    (tmp_path / "models.yml").write_text(f"providers:\n  openai: {{{entry}}}")
    assert Catalogue(str(tmp_path / "models.yml")).resolve("openai/gpt-5.5").api == api
