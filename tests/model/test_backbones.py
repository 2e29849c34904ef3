import pytest
import torch
import transformers
from tiny import save_tiny_backbone

from voice_disorder.audio.examples import synthetic_sentence
from voice_disorder.model.checkpoints import build_backbone, describe_backbone, load_pretrained

KINDS = ["wav2vec2", "hubert", "wavlm", "whisper"]


def loaded(folder, num_layers=None):
    backbone = build_backbone(describe_backbone(str(folder), num_layers=num_layers))
    load_pretrained(backbone, str(folder), None)
    return backbone.eval()


def window(seconds):
    return torch.from_numpy(synthetic_sentence(seconds=seconds))


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("kind", KINDS[:3])
def test_hidden_states_are_the_librarys(tmp_path, kind, stable):
    save_tiny_backbone(tmp_path, kind, do_stable_layer_norm=stable)
    samples = window(1)
    reference = transformers.AutoModel.from_pretrained(tmp_path)
    standard = (samples - samples.mean()) / samples.std()
    expected = reference(standard[None], output_hidden_states=True).hidden_states
    states, _ = loaded(tmp_path, num_layers=1)([samples], 1)
    torch.testing.assert_close(states[1], expected[1], atol=2e-3, rtol=0)


def test_whisper_matches_the_library_on_its_30_seconds(tiny_backbone):
    samples = window(2).repeat(16)[: 30 * 16_000]
    features = transformers.WhisperFeatureExtractor()(
        samples.numpy(), sampling_rate=16_000, return_tensors="pt"
    ).input_features
    encoder = transformers.AutoModel.from_pretrained(tiny_backbone).encoder
    expected = encoder(features, output_hidden_states=True).hidden_states[1]
    states, _ = loaded(tiny_backbone)([samples[:-1]], 1)
    torch.testing.assert_close(states[1][:, :-2], expected[:, :-2], atol=1e-3, rtol=0)


@pytest.mark.parametrize("kind", [*KINDS, "cnn-1d", "cnn-2d"])
def test_padding_changes_nothing(tmp_path, kind):
    if kind in KINDS:
        backbone, depth = loaded(save_tiny_backbone(tmp_path, kind)), 2
    else:
        backbone, depth = build_backbone(describe_backbone(kind)).eval(), 0
    alone, _ = backbone([window(0.5)], depth)
    together, mask = backbone([window(2), window(0.5)], depth)
    assert alone[-1].shape[-1] == backbone.width
    torch.testing.assert_close(together[-1][1][mask[1]], alone[-1][0], atol=1e-5, rtol=0)


def test_a_backbone_cannot_be_cut_to_more_layers_than_it_has(tiny_backbone):
    with pytest.raises(ValueError, match="has 2 layers, not 5"):
        describe_backbone(str(tiny_backbone), num_layers=5)


def test_a_model_that_is_no_speech_encoder_is_refused(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="of type bert"):
        describe_backbone(str(tmp_path))
