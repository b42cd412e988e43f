import json
import re
from pathlib import Path

import jsonschema
from ruamel.yaml import YAML

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_schema_is_the_generated_one_and_the_manual_s_settings_load(world):
    schema = json.loads((ROOT / "docs/config.schema.json").read_text())
    assert schema == json.loads(world.cli("config", "--schema").stdout), (
        "run: musepi config --schema"
    )
    examples = [
        x for page in PAGES for x in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    examples = [example for example in examples if not example.startswith("providers:")]
    for example in examples:
        jsonschema.validate(YAML(typ="safe").load(example), schema)
    world.config(examples[0])
    overlays = [world.file(f"{n}.yml", example) for n, example in enumerate(examples)]
    done = world.cli("config", *(word for file in overlays for word in ("--config", file)))
    assert done.returncode == 0, done.stderr


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
                assert anchor in [
                    re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
                ], (page.name, anchor)
