import subprocess
import sys

import pytest

ORDERS = {
    "package first": "import voice_disorder; assert 'transformers' not in sys.modules",
    "transformers first": "import transformers, voice_disorder",
    "a class first": "from voice_disorder import VoiceDisorderConfig",
}
# The default model's own backbone would be downloaded, so a tiny one stands in its folder's place.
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
