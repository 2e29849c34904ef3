import pytest
from huggingface_hub import constants

from voice_disorder.screening.loading import load_model


@pytest.fixture(scope="module")
def model(tiny_model):
    return load_model(tiny_model)


def message_of(model, name="org/name", **options):
    with pytest.raises((OSError, ValueError)) as raised:
        model.push_to_hub(name, **options)
    assert "\n" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(("asked", "private"), [(True, True), (None, True), (False, False)])
def test_only_an_explicit_request_makes_a_repo_public(hub, model, asked, private):
    model.push_to_hub("org/name", private=asked)
    assert hub.repos["model", "org/name"].private is private


@pytest.mark.parametrize("name", ["me/name", "name"])
def test_a_public_repo_is_not_pushed_to_unasked(hub, model, tiny_backbone, name):
    commit = hub.serve("me/name", tiny_backbone)
    assert "is public" in message_of(model, name)
    assert hub.repos["model", "me/name"].head == commit
    assert not hub.large_files
    model.push_to_hub(name, private=False)
    assert "pipeline.py" in hub.files("me/name")


def test_a_private_repo_stays_private_and_says_so(hub, model, caplog):
    model.push_to_hub("org/name")
    model.push_to_hub("org/name", private=False)
    assert hub.repos["model", "org/name"].private
    assert "stays so" in caplog.text


def test_an_earlier_push_is_replaced_and_the_owners_files_stay(hub, model):
    model.push_to_hub("org/name")
    repo, current = hub.repos["model", "org/name"], set(hub.files("org/name"))
    stale, theirs = {"old.py", "model-00001-of-00002.safetensors"}, {"LICENSE", "examples/demo.py"}
    repo.commit(repo.files | dict.fromkeys(stale | theirs, b"x"))
    model.push_to_hub("org/name")
    assert set(repo.files) == current | theirs


def test_without_a_token_nothing_is_sent(hub, model, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    assert "hf auth login" in message_of(model)
    assert hub.requests == []


def test_a_wrong_token_or_name_is_named(hub, model):
    assert "401: Invalid credentials" in message_of(model, token="hf_wrong")
    assert "not a Hub name" in message_of(model, "my clinic/a/b")
    assert not hub.repos


def test_no_network_is_named(hub, model, monkeypatch):
    hub.down = True
    assert "cannot be reached" in message_of(model)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE" in message_of(model)


@pytest.mark.parametrize(
    ("route", "status"),
    [("info", 503), ("validate", 400), ("preupload", 403), ("upload", 413), ("commit", 500)],
)
def test_a_refused_upload_leaves_the_repo_as_it_was(hub, model, route, status):
    model.push_to_hub("org/name")
    before = hub.repos["model", "org/name"].head
    hub.refuse[route] = (status, "Over quota")
    message = message_of(model)
    assert message.startswith("Could not push to org/name: ") and "Over quota" in message
    assert hub.repos["model", "org/name"].head == before
