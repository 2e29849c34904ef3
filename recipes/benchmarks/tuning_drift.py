"""How far dropout and one step of fine-tuning move a backbone's last pooled state.

python recipes/benchmarks/tuning_drift.py CORPUS [--backbone NAME]

Distances are root mean squares over features, as a multiple of the spread between recordings.
"""

import argparse
import copy

import torch

from voice_disorder import VoiceDisorderFeatureExtractor, load_corpus
from voice_disorder.model.checkpoints import build_backbone, describe_backbone, load_pretrained

RECORDINGS, BATCH = 16, 8


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--backbone", default="facebook/wav2vec2-base-960h")
    arguments = parser.parse_args()
    torch.manual_seed(0)

    corpus = load_corpus(arguments.corpus)
    sentences = corpus.filter(lambda kind: kind == "sentence", input_columns="recording_type")
    rows = sentences.shuffle(seed=0).select(range(RECORDINGS + BATCH))
    extractor = VoiceDisorderFeatureExtractor(sentence_window_s=1)
    windows = [extractor({"sentence": row["audio"]})["windows"][0] for row in rows]
    probes, batch = windows[:RECORDINGS], windows[RECORDINGS:]
    labels = torch.tensor([int(status != "healthy") for status in rows["status"][RECORDINGS:]])

    entry = describe_backbone(arguments.backbone)
    backbone = build_backbone(entry)
    load_pretrained(backbone, arguments.backbone, entry["revision"])

    def pooled(network, windows):
        return torch.cat([network([each], entry["num_layers"])[0][-1].mean(1) for each in windows])

    with torch.no_grad():
        before = pooled(backbone.eval(), probes)
    spread = before.var(dim=0).mean().sqrt()

    @torch.no_grad()
    def report(cause, network):
        distance = (pooled(network, probes) - before).square().mean().sqrt()
        print(f"{cause}: {distance / spread:.2f}")

    report("Dropout", backbone.train())
    head = torch.nn.Linear(backbone.width, 2)
    for rate in (1e-4, 3e-5):
        tuned = copy.deepcopy(backbone).eval()
        tuned.unfreeze()
        logits = head((pooled(tuned, batch) - before.mean(dim=0)) / spread)
        torch.nn.functional.cross_entropy(logits, labels).backward()
        torch.optim.AdamW(tuned.parameters(), rate).step()
        report(f"One step at {rate:g} under a random head", tuned)


if __name__ == "__main__":
    main()
