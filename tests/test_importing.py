import pickle
import subprocess
import sys
from functools import partial

import pytest
import transformers

import voice_disorder  # noqa: F401

ORDERS = {
    "package first": "import voice_disorder; assert 'transformers' not in sys.modules",
    "transformers first": "import transformers, voice_disorder",
    "a class first": "from voice_disorder import VoiceDisorderConfig",
}
# A tiny model stands in for the default one, which takes longer to load.
FIRST_CALL = """
import transformers
from voice_disorder.screening import loading
default = transformers.pipelines.PIPELINE_REGISTRY.supported_tasks["voice-disorder"]["default"]
assert default["model"][0] == str(loading.DEFAULT_MODEL)
loading.DEFAULT_MODEL = sys.argv[1]
default["model"] = (sys.argv[1], "main")
transformers.pipeline("voice-disorder")
"""


@pytest.mark.parametrize("order", ORDERS)
def test_the_task_is_registered_and_loads_in_silence(order, tiny_model):
    registered = "import transformers; transformers.AutoConfig.for_model('voice-disorder')"
    code = "\n".join(["import sys", ORDERS[order], registered, FIRST_CALL])
    done = subprocess.run([sys.executable, "-c", code, tiny_model], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_stock_pipeline_can_still_be_sent_to_another_process():
    loader = pickle.loads(pickle.dumps(partial(transformers.pipeline, "text-classification")))
    assert loader.func is transformers.pipeline


def test_a_peft_without_the_wrapped_method_still_imports(tmp_path):
    (tmp_path / "peft").mkdir()
    (tmp_path / "peft/__init__.py").touch()
    (tmp_path / "peft/peft_model.py").write_text("class PeftModel: pass")
    code = "import voice_disorder, peft.peft_model as m; assert not m.PeftModel.__doc__"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
