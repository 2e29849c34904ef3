import gc

import pytest

from voice_disorder import load_corpus


@pytest.fixture(autouse=True)
def quick_collections():
    """Each `Trainer` collects garbage, which is slow among all that the suite has imported."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="session")
def corpus(clinic):
    return load_corpus(clinic)


@pytest.fixture(scope="session")
def quick(tiny_backbone):
    """The default recipe at the size of a test."""
    expert = {"backbone": str(tiny_backbone), "layers": [0, 2], "steps": 25}
    return {"folds": 2, "augmentation": None, "expert": expert}
